from collections.abc import Sequence
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from llm_lattice_tui.studies.watch import Watch
from llm_lattice_tui.tui.screens.help import HelpScreen
from llm_lattice_tui.tui.screens.live import LiveScreen
from llm_lattice_tui.tui.themes import DARK


class LatticeApp(App[None]):
    TITLE = "llm-lattice"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (33, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", "Help", id="help", tooltip="Explain the screen"),
        Binding("q", "quit", "Quit", id="quit", tooltip="Leave the app"),
    ]

    def __init__(self, watch: Watch, hosts: Sequence[str] = (), model: str | None = None) -> None:
        """`hosts` and `model` come from the command line, and hold for other presets too."""
        super().__init__()
        self._live = LiveScreen(watch, hosts, model)
        self.register_theme(DARK)
        self.theme = DARK.name

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return DARK.variables

    def get_default_screen(self) -> LiveScreen:
        return self._live

    def action_help(self) -> None:
        self.push_screen(HelpScreen(getattr(self.screen, "HELP", None) or ""))
