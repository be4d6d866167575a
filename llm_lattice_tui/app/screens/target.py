"""The dialog that finds the cheapest committee for a target, and saves it as a preset."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, Static

from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import LatticeError

ABOUT = (
    "How often must a trusted decision be right? The cheapest design that reaches this is saved "
    "as a preset in the working folder. It takes no new call."
)
SUGGESTED = 0.95


class TargetScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Close", id="close-target"),
    ]

    def __init__(
        self, target: float | None, aim: Callable[[float | None], Awaitable[list[str]]]
    ) -> None:
        """`aim` shows the studies for a target, or for none, and returns what it found."""
        super().__init__()
        self._target, self._aim = target or SUGGESTED, aim

    def compose(self) -> ComposeResult:
        with framed(Vertical(), "A design for a target", "enter find"):
            yield Static(ABOUT)
            yield Input(f"{self._target:g}", placeholder="no target", compact=True)
            yield Static(id="outcome")

    @on(Input.Submitted)
    def _submit(self) -> None:
        keys_wait_for(self._find())

    @work(exclusive=True)
    async def _find(self) -> None:
        from llm_lattice_tui.study.target import parse_target

        typed = self.query_one(Input).value.strip()
        self.say("Trying the designs…")
        try:
            lines = await self._aim(parse_target(typed) if typed else None)
        except LatticeError as error:
            self.say(str(error), "$error")
            return
        if lines:
            self.query_one("#outcome", Static).update(Content("\n".join(map(printable, lines))))
        else:
            self.dismiss()
