"""The app's frame: its four screens, its themes, and the keys that work everywhere."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import work
from textual.binding import Binding, BindingType
from textual.signal import Signal

from llm_lattice_tui.app.garbage import Collector
from llm_lattice_tui.app.keys import Action, actions
from llm_lattice_tui.app.screens.live import LiveScreen
from llm_lattice_tui.app.screens.main import MainScreen
from llm_lattice_tui.app.session import Session
from llm_lattice_tui.app.settings import read_settings
from llm_lattice_tui.app.shared import TABS, Opened, Shared, in_background
from llm_lattice_tui.app.terminal import Link, OrderedInputApp
from llm_lattice_tui.app.themes import DARK, THEMES
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.database import Job
from llm_lattice_tui.jobs.queue import Queue
from llm_lattice_tui.llm.model import model_names

STYLES = Path(__file__).with_name("styles")
QUEUE_SECONDS = GARBAGE_SECONDS = 1.0
# By then the crowd runs.
WELCOME_SECONDS = 2.0


def _screen(tab: str, session: Session[Any], shared: Shared, folder: Path | None) -> MainScreen:
    """Return a tab's screen. Its module is loaded only now, to spare the first frame."""
    if tab == "sweeps":
        from llm_lattice_tui.app.screens.sweeps import SweepsScreen

        return SweepsScreen(shared)
    if tab == "results":
        from llm_lattice_tui.app.screens.results import ResultsScreen

        return ResultsScreen(shared, folder)
    if tab == "models":
        from llm_lattice_tui.app.screens.models import ModelsScreen

        return ModelsScreen(shared, session.asked.agent.api)
    return LiveScreen(session, shared)


class LatticeApp(OrderedInputApp):
    TITLE = "llm-lattice"
    CSS_PATH = [STYLES / f"{name}.tcss" for name in ("frame", *TABS)]  # noqa: RUF012
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (33, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(str(key), f"switch_mode('{tab}')", f"Go to {tab.title()}", show=False, id=tab)
            for key, tab in enumerate(TABS, start=1)
        ),
        Binding("p", "open", "Open", id="open", tooltip="Open a preset, results or any file"),
        Binding("t", "theme", "Switch between the dark and light theme", show=False, id="theme"),
        Binding(
            "ctrl+p",
            "command_palette",
            "Commands",
            show=False,
            id="palette",
            tooltip="Find any action by its name",
        ),
        Binding("question_mark", "help", "Help", id="help", tooltip="Help for the focused pane"),
        Binding("q", "quit", "Quit", id="quit", tooltip="Quit; queued work goes on"),
    ]

    def __init__(
        self,
        session: Session[Any],
        hosts: Sequence[str] = (),
        model: str | None = None,
        *,
        folder: Path | None = None,
        file: Path | None = None,
        slow_link: bool = False,
        welcome: bool = False,
        collector: Collector | None = None,
    ) -> None:
        """Open on Live, with `folder` on Results, or with `file` wherever that belongs.

        `hosts` and `model` serve all presets.
        """
        # Switching to Results after the start would hold its first frame back.
        self.DEFAULT_MODE = "results" if folder else "live"  # type: ignore[misc]
        link = Link(slow=slow_link)
        super().__init__(driver_class=link.driver())
        if slow_link:
            self.animation_level = "none"
        polled = Signal[None](self, "jobs")
        self.shared = shared = Shared(
            hosts,
            model,
            Queue(),
            polled,
            self.poll_queue,
            link,
            self._show_live,
            partial(self.switch_mode, "sweeps"),
            self._show_results,
            self._warn,
        )
        self._welcome, self._collector, self._file = welcome, collector, file
        for tab in TABS:
            self.add_mode(tab, partial(_screen, tab, session, shared, folder))
        self._settings_trouble = ""
        try:
            shared.settings = read_settings()
        except LatticeError as error:
            self._settings_trouble = f"Starting with the default settings: {error}"
        for theme in THEMES.values():
            self.register_theme(theme)
        self.theme = THEMES[shared.settings.theme].name
        self.stylesheet.set_variables(self.get_css_variables())

    def refresh_css(self, animate: bool = True) -> None:
        # The first theme is already in the stylesheet, which Textual would parse three more times.
        if self.shared.started.is_set():
            super().refresh_css(animate)
        else:
            self.stylesheet.update(self)

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return DARK.variables

    def on_mount(self) -> None:
        if self._settings_trouble:
            self._warn(self._settings_trouble)
        self.poll_queue()
        self.set_interval(QUEUE_SECONDS, self.poll_queue)

    def on_ready(self) -> None:
        if self._collector:
            self._collector.tend()
            self.set_interval(GARBAGE_SECONDS, self._collector.tend)
        self.shared.started.set()
        if self._file:
            self.action_open(self._file)
        if self._welcome and not self.shared.settings.welcomed:
            self.set_timer(WELCOME_SECONDS, self._point_to_models)

    @work(group="welcome")
    async def _point_to_models(self) -> None:
        with suppress(LatticeError):  # no server is no fault
            if names := await in_background(partial(model_names, "ollama", self.shared.hosts)):
                # Only there does a notice cover no pane. A lesson's last page says the same.
                if not isinstance(self.screen, LiveScreen) or self.screen.has_class("-lesson"):
                    return
                found = f"Your Ollama server has {counted(len(names), 'model')}."
                self.notify(f"{found} Press 4 to probe one, or m to ask it live.", timeout=15)
                self.shared.remember(welcomed=True)

    @work(exclusive=True, group="queue")
    async def poll_queue(self) -> None:
        jobs: list[Job] = []
        try:
            jobs, self.shared.trouble = await in_background(self.shared.queue.jobs), ""
        except LatticeError as error:
            self.shared.trouble = str(error)
        self.shared.jobs = jobs
        self.shared.polled.publish(None)

    def _warn(self, message: str) -> None:
        self.notify(printable(message), severity="warning", timeout=10, markup=False)

    async def _show_live(self, session: Session[Any]) -> None:
        await self.switch_mode("live")
        live = self.get_screen_stack("live")[0]
        assert isinstance(live, LiveScreen)
        live.call_later(live.open, session)

    async def _show_results(self, opened: Opened) -> None:
        from llm_lattice_tui.app.screens.results import ResultsScreen

        came_from = self.current_mode
        await self.switch_mode("results")
        results = self.get_screen_stack("results")[0]
        assert isinstance(results, ResultsScreen)
        results.open(opened, came_from)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "switch_mode" or parameters != (self.current_mode,)

    def action_command_palette(self) -> None:
        from llm_lattice_tui.app.screens.palette import Palette

        def chosen(action: Action | None) -> None:
            if action:
                self.call_later(action.run)

        self.push_screen(Palette([a for a in actions(self.screen) if a.id != "palette"]), chosen)

    def action_open(self, file: Path | None = None) -> None:
        from llm_lattice_tui.app.files import Opener

        Opener(self, self.shared).pick(file)

    def action_theme(self) -> None:
        self.shared.remember(theme="light" if self.current_theme.dark else "dark")
        self.theme = THEMES[self.shared.settings.theme].name

    def action_help(self) -> None:
        from llm_lattice_tui.app.screens.dialogs import help_on

        self.push_screen(help_on(self.screen))
