"""The form that builds a study of any kind, and shows its cost and its first prompt."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.screens.form import FormDialog
from llm_lattice_tui.app.screens.picker import Picker
from llm_lattice_tui.app.shared import Shared, in_background
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.app.widgets.form import first_rows
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.base.paths import shown_path
from llm_lattice_tui.base.text import counted, printable, shortened
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.jobs.fields import FieldError, Texts, names_a_key_of
from llm_lattice_tui.jobs.form import ON_SCREEN, Draft, fields_of
from llm_lattice_tui.jobs.outlook import Outlook, outlook_of, picked_file, starting_point
from llm_lattice_tui.jobs.tasks import enqueue
from llm_lattice_tui.llm.model import model_names
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import catalogue
from llm_lattice_tui.study.form import FORMS, Field

KEYS = "↑↓ field · space list · ctrl+o watch · enter queue"
FIRST_TEXTS = {"kind": "lattice", "preset": "quick"}
# The field that is emptied when another is picked.
RIVALS = {"kind": "preset", "models": "agent.rule", "agent.rule": "models"}
# A group's prompt can list thousands of agents.
MAX_PROMPT = 20_000
WAITING = "This follows once the fields are right."
CHANGED = "A file has changed since the cost was shown. Look again, and press enter."
UNSEEN_COST = "These calls cost money. Look at the cost, and press enter again to queue them."


class Builder(FormDialog[None, Outlook]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+o", "watch", "Watch it on the Live screen", id="watch"),
    ]

    def __init__(
        self, shared: Shared, texts: Texts = FIRST_TEXTS, shown: Preset | None = None
    ) -> None:
        """With `shown`, the study starts from what the Live screen shows, and one stays there."""
        start = {"models": shared.model or "", "agent.api": shared.api}
        if shown:
            start = {"kind": shown.kind, "preset": ON_SCREEN, "agent.api": shared.api}
        super().__init__("New study", KEYS, start | dict(texts), "models")
        self._shared, self._shown = shared, shown

    def _draft(self, texts: Texts) -> Draft:
        return Draft(dict(texts), self._shown)

    def fields(self) -> Sequence[Field]:
        return fields_of(self.texts["kind"])

    def panes(self) -> ComposeResult:
        for name, title in (("cost", "Cost"), ("prompt", "First prompt"), ("rows", "First rows")):
            yield (pane := TextPane(id=name))
            pane.border_title = title

    def file(self, texts: Texts) -> Path | None:
        file = FORMS[texts["kind"]].file
        return Path(texts[file.field.key]) if file and texts.get(file.field.key) else None

    def check(self, texts: Texts) -> Outlook:
        return outlook_of(self._draft(texts), self._shared.hosts)

    def show(self, outcome: Outlook | None) -> None:
        cost, prompt = (self.query_one(name, TextPane) for name in ("#cost", "#prompt"))
        cost.write(_cost(outcome) if outcome else Content.styled(WAITING, "dim"))
        prompt.write(_prompt(outcome) if outcome else Content())
        understood = outcome and outcome.understood
        self.set_class(bool(understood), "-with-rows")
        if understood:
            self.query_one("#rows Static", Static).update(first_rows(understood))
        self.lines["out"].show_default(shown_path(outcome.folder) if outcome else "")
        self._show_defaults(self._draft(self.texts))

    @work(exclusive=True, group="defaults")
    async def _show_defaults(self, draft: Draft) -> None:
        for key, text in (await in_background(draft.defaults)).items():
            if key in self.lines and key != "out":
                self.lines[key].show_default(text)

    def blame(self, error: LatticeError) -> str:
        """Return the field in which a named key was typed, or else that of a faulty file."""
        message, key = str(error), super().blame(error)
        if not isinstance(error, FieldError):
            for name in ("set", "vary"):
                if names_a_key_of(self.texts.get(name, ""), message):
                    return name
            file, path = FORMS[self.texts["kind"]].file, self.file(self.texts)
            if file and path and message.startswith(str(path)) and key == self._last_changed:
                return key if key in [field.key for field in file.reading] else file.field.key
        return key

    def worded(self, error: LatticeError, key: str) -> str:
        # Where the viewer typed a key, the message keeps calling it so.
        message = str(error) if key in ("set", "vary") else super().worded(error, key)
        return message.removeprefix("--set: ").removeprefix("preset: ")

    def choices(self, field: Field, texts: Texts) -> list[str]:
        if field.holds == "models":
            return model_names(self._draft(texts).api(), self._shared.hosts)
        if field.holds == "preset":
            own = [ON_SCREEN] if self._shown and self._shown.kind == texts["kind"] else []
            bundled = (e for e in catalogue() if e.kind == texts["kind"] and e.agent != "lesson")
            return ["", *own, *(entry.name for entry in bundled)]
        return super().choices(field, texts)

    async def offer(self, field: Field, step: int, typed: str) -> None:
        if field.holds == "file" or (field.holds == "preset" and not step):
            is_preset = field.holds == "preset"
            read = partial(starting_point if is_preset else picked_file, self.texts["kind"])
            recent = self._shared.settings.recent
            picker = Picker(field.label, read, recent, presets=is_preset, typed=typed)
            self.app.push_screen(picker, self._take)
        else:
            await super().offer(field, step, typed)

    async def _take(self, changes: Texts | None) -> None:
        if changes:
            await self.fill(changes)

    async def picked(self, field: Field, value: str) -> None:
        if field.key == "kind" and value in ("", self.texts["kind"]):
            return
        rival = RIVALS.get(field.key)
        await self.fill({field.key: value} | ({rival: ""} if rival and value else {}))

    async def accept(self, outcome: Outlook, seen: Outlook | None) -> None:
        if seen and seen.studies != outcome.studies:
            raise FieldError("preset", CHANGED)
        if outcome.costs_money and not seen:
            raise FieldError("models", UNSEEN_COST)
        queue, shared = self._shared.queue, self._shared
        added = await in_background(lambda: enqueue(outcome.plans, queue))
        shared.poll()  # in the place of a look that began before these jobs were there
        shared.jobs, shared.new_job = await in_background(queue.jobs), added[0].id
        self.notify(f"Queued {counted(len(added), 'job')}. It goes on if you quit.", timeout=3)
        if self._shown:
            self.dismiss()
        else:
            self.leave_for(shared.show_sweeps)

    def action_watch(self) -> None:
        keys_wait_for(self.go_ahead(self._watch))

    async def _watch(self, outcome: Outlook, seen: Outlook | None) -> None:
        if len(outcome.plans) > 1:
            raise InputError("The Live screen shows one study, and these fields make several.")
        draft, hosts = self._draft(self.texts), self._shared.hosts
        session = await in_background(
            lambda: open_session(next(iter(draft.variants().presets.values())), hosts)
        )
        self.leave_for(partial(self._shared.show_live, session))


def _cost(outlook: Outlook) -> Content:
    lines = [Content.assemble((f"{name:12}", "bold"), text) for name, text in outlook.cost.items()]
    lines += [Content.styled(printable(note), "dim") for note in outlook.notes]
    return Content("\n").join(lines)


def _prompt(outlook: Outlook) -> Content:
    if not outlook.prompt:
        return Content.styled("A rule is sent no prompt.", "dim")
    system, prompt = (
        "\n".join(map(printable, shortened(text, MAX_PROMPT).split("\n")))
        for text in outlook.prompt
    )
    return Content.assemble((f"System: {system}\n\n" if system else "", "italic"), prompt)
