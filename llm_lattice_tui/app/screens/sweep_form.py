"""The form that builds a sweep from a preset, and shows its cost."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Label, Select, Static

from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.app.shared import Shared, in_background
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.form import defaults, sweep_variants
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import bundled_presets

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan


FIELDS = ("models", "sizes", "temperatures", "replicas", "sweeps", "set", "vary")
ON_SCREEN = "the Live screen's"
# Typing that pauses this long gets a new estimate.
SETTLE_SECONDS = 0.25


class SweepForm(Dialog[None]):
    """Builds a sweep from a preset. Only a sweep whose cost is on screen can be queued."""

    AUTO_FOCUS = "#models"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Close", id="close-form"),
        Binding("down", "app.focus_next", "Next field", id="next-field"),
        Binding("up", "app.focus_previous", "Previous field", id="previous-field"),
    ]

    def __init__(
        self, shared: Shared, shown: Preset | None = None, fields: Mapping[str, str] | None = None
    ) -> None:
        super().__init__()
        self._shared = shared
        self._shown = shown
        self._fields = fields or {"models": shared.model or ""}
        self._plans: list[Plan] = []

    def compose(self) -> ComposeResult:
        names = [*([ON_SCREEN] if self._shown else []), *bundled_presets()]
        with framed(VerticalScroll(can_focus=False), "New sweep", "↑↓ field · enter queue"):
            with Grid():
                yield Label("Preset")
                first = ON_SCREEN if self._shown else "quick"
                yield Select.from_values(names, value=first, allow_blank=False, compact=True)
                yield Label("or a file")
                yield Input(id="file", placeholder="the path of a preset", compact=True)
                for name in FIELDS:
                    yield Label(name.title())
                    yield Input(self._fields.get(name, ""), id=name, compact=True)
            yield Static(id="cost")

    def on_mount(self) -> None:
        self._changed()

    @on(Input.Changed)
    @on(Select.Changed)
    def _changed(self) -> None:
        self._plans = []
        self.query_one("#cost").add_class("-stale")
        self._estimate()

    def _base(self) -> str | dict[str, Any]:
        chosen = str(self.query_one(Select).value)
        if path := self.query_one("#file", Input).value.strip():
            return path
        return self._shown.resolved() if self._shown and chosen == ON_SCREEN else chosen

    @work(exclusive=True)
    async def _estimate(self) -> None:
        await asyncio.sleep(SETTLE_SECONDS)
        if not self.query("#cost"):  # the form was closed meanwhile
            return
        inputs = {name: self.query_one(f"#{name}", Input) for name in FIELDS}
        base, fields = self._base(), {name: each.value for name, each in inputs.items()}
        cost = self.query_one("#cost", Static)
        try:
            plain = await in_background(lambda: sweep_variants(base, {}))
            for name, text in defaults(next(iter(plain.presets.values()))).items():
                inputs[name].placeholder = printable(text)
            self._plans, text_of_cost = await in_background(lambda: self._cost(base, fields))
            cost.update(text_of_cost)
        except LatticeError as error:
            cost.update(Content.styled(printable(str(error)).removeprefix("--set: "), "$error"))
        cost.remove_class("-stale")

    def _cost(
        self, base: str | dict[str, Any], fields: dict[str, str]
    ) -> tuple[list["Plan"], Content]:
        from llm_lattice_tui.report.costs import rows
        from llm_lattice_tui.study.cost import estimate_cost, total_cost
        from llm_lattice_tui.study.placing import foreseen
        from llm_lattice_tui.study.plan import Setup, plans_of

        plans = plans_of(sweep_variants(base, fields), None, Setup(self._shared.hosts))
        notes: list[str] = []
        plans = foreseen(plans, notes.append)
        total = total_cost([*map(estimate_cost, plans)])
        facts = rows(total)
        facts["Runs"] += f" in {counted(len(plans), 'job')}"
        lines = [Content.assemble((f"{name:14}", "bold"), text) for name, text in facts.items()]
        lines += [Content.styled(printable(note), "dim") for note in notes + total.notes]
        return plans, Content("\n").join(lines)

    @on(Input.Submitted)
    @work(group="submit")
    async def _submit(self) -> None:
        plans, self._plans = self._plans, []
        if not plans:
            self.app.bell()
            return
        from llm_lattice_tui.jobs.tasks import enqueue

        try:
            jobs = await in_background(lambda: enqueue(plans, self._shared.queue))
        except LatticeError as error:
            self.query_one("#cost", Static).update(Content.styled(printable(str(error)), "$error"))
            return
        self.notify(f"Queued {counted(len(jobs), 'job')}. It goes on if you quit.", timeout=3)
        self._shared.poll()
        self.dismiss()
