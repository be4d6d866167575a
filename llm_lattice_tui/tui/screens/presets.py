from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import OptionList

from llm_lattice_tui.preset.loading import Entry, catalogue
from llm_lattice_tui.tui.screens.dialog import Dialog, framed
from llm_lattice_tui.tui.widgets.choice_list import ChoiceList


def _row(entry: Entry, width: int) -> Table:
    """Return a grid, so that a long description wraps within its own column."""
    row = Table.grid()
    row.add_column(width=width + 1, no_wrap=True)
    mark = "*" if entry.agent == "model" else ""
    name = Text.assemble((entry.name.ljust(width - 1), "bold"), mark)
    row.add_row(name, Text(entry.description))
    return row


class PresetScreen(Dialog[Entry]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,p,q", "dismiss", "Close", id="close-presets"),
    ]

    def __init__(self, current: str) -> None:
        super().__init__()
        self._current = current
        self._entries = sorted(catalogue(), key=lambda e: (e.agent != "lesson", e.name != "tour"))

    def compose(self) -> ComposeResult:
        width = max(len(entry.name) for entry in self._entries) + 2
        options = ChoiceList(*(_row(entry, width) for entry in self._entries))
        names = [entry.name for entry in self._entries]
        options.highlighted = names.index(self._current) if self._current in names else 0
        yield framed(options, "Presets", "* needs a server · enter open")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._entries[event.option_index])
