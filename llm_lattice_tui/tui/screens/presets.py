from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList

from llm_lattice_tui.files.presets import Entry, catalogue


class PresetScreen(ModalScreen[Entry]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,p,q", "dismiss", "Close", id="close-presets"),
    ]

    def __init__(self, current: str) -> None:
        super().__init__()
        self._current = current
        self._entries = catalogue()

    def compose(self) -> ComposeResult:
        width = max(len(entry.name) for entry in self._entries) + 2
        options = OptionList(
            *(
                Content.assemble(
                    (entry.name.ljust(width), "bold"),
                    "* " if entry.agent == "model" else "  ",
                    entry.description,
                )
                for entry in self._entries
            ),
            classes="dialog",
        )
        options.border_title = "Presets"
        options.border_subtitle = "* needs a server · enter open · esc close"
        names = [entry.name for entry in self._entries]
        options.highlighted = names.index(self._current) if self._current in names else 0
        yield options

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._entries[event.option_index])
