"""The dialog that says what a search for a better prompt costs, and starts it."""

from contextlib import suppress
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Vertical
from textual.content import Content
from textual.widgets import Input, Label, Static

from llm_lattice_tui.agents.calls import ASSUMED_CALL_SECONDS
from llm_lattice_tui.app.model_rows import ProbeRow, Tune
from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.app.shared import in_background
from llm_lattice_tui.base.text import counted, duration, printable, quoted
from llm_lattice_tui.crowd.probing.search import BUDGET, TEMPERATURE, Search
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset

ABOUT = "Tries other wordings and labels, to find a prompt under which the agents cooperate."
# More digits than this are a slip, and their time would not fit a float.
MOST_DIGITS = 9


def _temperature(text: str, preset: Preset) -> float:
    try:
        changes = {"run.temperatures": float(text)}
    except ValueError:
        raise InputError(f"The temperature must be a number, not {quoted(text)}.") from None
    return build_preset(preset.resolved(), changes, "Temperature").run.temperatures[0]


def _budget(text: str) -> int:
    with suppress(ValueError):
        if 0 < (calls := int(text)) < 10**MOST_DIGITS:
            return calls
    most = 10**MOST_DIGITS - 1
    raise InputError(f"Max calls must be a whole number from 1 to {most:,}, not {quoted(text)}.")


class TuneScreen(Dialog[Tune]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Close", id="close-tune"),
        Binding("down", "app.focus_next", "Next field", id="next-field"),
        Binding("up", "app.focus_previous", "Previous field", id="previous-field"),
    ]

    def __init__(self, row: ProbeRow, search: Search, last: Tune | None) -> None:
        super().__init__()
        self._row = row
        self._first = last or Tune(search, TEMPERATURE, BUDGET)
        self._search = search
        # The time of a call, once that is known, and where it comes from or why there is none.
        self._seconds: float | None = None
        self._basis = "Looking up how long its calls take…"

    def compose(self) -> ComposeResult:
        with framed(Vertical(), f"Tune {self._row.name}", "↑↓ field · enter start"):
            yield Static(ABOUT)
            with Grid():
                yield Label("Max calls")
                yield Input(str(self._first.budget), id="budget", compact=True)
                yield Label("Temperature")
                yield Input(str(self._first.temperature), id="temperature", compact=True)
            yield Static(id="outcome")

    def on_mount(self) -> None:
        self._edited()
        self._time_a_call()

    @work
    async def _time_a_call(self) -> None:
        try:
            timed = await in_background(self._search.seconds_per_call)
        except LatticeError as error:
            self._basis = f"The time is unknown, because {error}."
        else:
            self._seconds = timed or ASSUMED_CALL_SECONDS
            self._basis = f"No such call is timed yet, so {ASSUMED_CALL_SECONDS} s is assumed."
            if timed:
                self._basis = f"Its calls have taken {timed:.2g} s each."
        self._edited()

    def _cost(self, budget: int) -> Content:
        time = f", or about {duration(budget * self._seconds)}" if self._seconds else ""
        return Content.assemble(
            (f"This takes up to {counted(budget, 'model call')}{time}.\n", "bold"),
            f"It tries as many of {counted(self._search.count, 'prompt')} as that allows. ",
            "Replies are cached, so stopping loses nothing.\n",
            (printable(self._basis), "dim"),
        )

    @on(Input.Changed)
    def _edited(self) -> Tune | None:
        fields = {each.id: each.value for each in self.query(Input)}
        try:
            budget = _budget(fields["budget"])
            temperature = _temperature(fields["temperature"], self._row.target.preset)
        except InputError as error:
            self.say(str(error), "$error")
            return None
        self.query_one("#outcome", Static).update(self._cost(budget))
        return Tune(self._search, temperature, budget)

    @on(Input.Submitted)
    def _start(self) -> None:
        if tune := self._edited():
            self.dismiss(tune)
        else:
            self.app.bell()
