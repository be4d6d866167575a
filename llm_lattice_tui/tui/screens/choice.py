from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.screens.dialog import Dialog, framed
from llm_lattice_tui.tui.widgets.choice_list import ChoiceList


class ChoiceScreen(Dialog[str]):
    """Asks a question, and returns the chosen answer, or None if it is closed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Close", id="close-choice"),
    ]

    def __init__(self, title: str, question: str, answers: Sequence[str]) -> None:
        super().__init__()
        self._heading, self._question, self._answers = title, question, answers

    def compose(self) -> ComposeResult:
        with framed(Vertical(), self._heading, "↑↓ choose · enter"):
            yield Static(Content(printable(self._question)))
            yield ChoiceList(*(Content(printable(each)) for each in self._answers), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._answers[event.option_index])
