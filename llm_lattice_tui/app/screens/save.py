"""The dialog that saves a preset, a results folder or a picture of the Live screen."""

import shlex
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from llm_lattice_tui.app.opening import save_preset, save_results, write_new
from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.app.session import Session
from llm_lattice_tui.app.shared import Shared, in_background
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.app.widgets.lists import ChoiceList
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable, slug
from llm_lattice_tui.errors import LatticeError

TICK = 0.3
CHOICES = {
    "A preset": "Opens this agent with the controls as they stand.",
    "A results folder": "Runs this size and T anew, with error bars.",
    "A picture": "The screen as it is now, as SVG.",
}
LIVE_FOLDER = "This very run, up to its last whole sweep."


class SaveScreen(Dialog[None]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Close", id="close-save"),
        Binding("down", "choose(1)", "Next kind", id="next-kind"),
        Binding("up", "choose(-1)", "Previous kind", id="previous-kind"),
    ]

    def __init__(self, session: Session[Any], screenshot: str, shared: Shared) -> None:
        super().__init__()
        self._shared = shared
        self._session = session
        self._screenshot = screenshot
        self._progress = Progress()
        self._writing: Path | None = None

    def compose(self) -> ComposeResult:
        about = CHOICES | ({"A results folder": LIVE_FOLDER} if self._session.source.live else {})
        choices = ChoiceList(
            *(Content.assemble((f"{k:18}", "bold"), v) for k, v in about.items()), compact=True
        )
        choices.can_focus = False
        with framed(Vertical(), "Save", "↑↓ kind · enter save"):
            yield choices
            yield Input(placeholder="a path", compact=True)
            yield Static(id="outcome")

    def on_unmount(self) -> None:
        self._progress.cancel()
        if self._writing:
            folder = shlex.quote(str(self._writing))
            advice = f"Saving was stopped. To finish it: llm-lattice run {folder} --out {folder}"
            self.app.notify(printable(advice), severity="warning", timeout=15, markup=False)

    def _show_progress(self) -> None:
        progress = self._progress
        self.say(f"{progress.phase}… {progress.done / (progress.total or 1):.0%}")

    def action_choose(self, by: int) -> None:
        choices = self.query_one(OptionList)
        choices.highlighted = ((choices.highlighted or 0) + by) % len(CHOICES)

    @on(OptionList.OptionHighlighted)
    def _suggest(self, event: OptionList.OptionHighlighted) -> None:
        name, index = f"{slug(self._session.preset.name)}-saved", event.option_index
        folder, suffix = [(Path(), ".toml"), (paths.results_dir(), ""), (Path(), ".svg")][index]
        field = self.query_one(Input)
        field.value = str(paths.unused(folder / name, suffix))
        field.cursor_position = len(field.value)
        notes = []
        with self._session.crowd() as crowd:
            if crowd.painted:
                notes.append("Agents that you painted or pinned are not part of it.")
        if self._session.controls.altered:
            notes.append("It has the agents' own coupling and bias, not those that you set.")
        note = "" if suffix == ".svg" else "\n".join(notes)
        self.query_one("#outcome", Static).update(Content.styled(note, "$warning"))

    @on(Input.Submitted)
    def _submit(self) -> None:
        keys_wait_for(self._save())

    @work
    async def _save(self) -> None:
        field = self.query_one(Input)
        if field.disabled or not field.value.strip():
            return
        saving = [
            partial(save_preset, self._session),
            partial(save_results, self._session, progress=self._progress),
            partial(write_new, text=self._screenshot),
        ][self.query_one(OptionList).highlighted or 0]
        field.disabled = True
        ticking = self.set_interval(TICK, self._show_progress)
        try:
            path = self._writing = paths.typed(field.value)
            await in_background(partial(saving, path))
        except LatticeError as error:
            self.say(str(error), "$error")
            self._progress, self._writing = Progress(), None
            field.disabled = False
            field.focus()
            return
        finally:
            ticking.stop()
        self._writing = None
        if saving.func is not write_new:  # the app cannot open a picture
            self._shared.remember_file(path)
        self.notify(printable(f"Saved {path}"), timeout=8, markup=False)
        self.dismiss()
