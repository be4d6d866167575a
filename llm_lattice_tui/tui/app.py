from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual import work
from textual.app import App
from textual.binding import Binding, BindingType
from textual.signal import Signal

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.files.jobs import Job
from llm_lattice_tui.studies.queue import Queue
from llm_lattice_tui.studies.watch import Watch
from llm_lattice_tui.tui.background import in_background
from llm_lattice_tui.tui.screens.help import HelpScreen
from llm_lattice_tui.tui.screens.live import LiveScreen
from llm_lattice_tui.tui.screens.sweeps import SweepsScreen
from llm_lattice_tui.tui.shared import Shared
from llm_lattice_tui.tui.themes import DARK

QUEUE_SECONDS = 1.0


class LatticeApp(App[None]):
    TITLE = "llm-lattice"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (33, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "switch_mode('live')", "Live", show=False, id="live"),
        Binding("2", "switch_mode('sweeps')", "Sweeps", show=False, id="sweeps"),
        Binding("question_mark", "help", "Help", id="help", tooltip="Explain the screen"),
        Binding("q", "quit", "Quit", id="quit", tooltip="Leave the app; queued work goes on"),
    ]

    def __init__(self, watch: Watch, hosts: Sequence[str] = (), model: str | None = None) -> None:
        """`hosts` and `model` come from the command line, and hold for other presets too."""
        super().__init__()
        self.shared = Shared(hosts, model, Queue(), Signal(self, "jobs"), self.poll_queue)
        self._live = partial(LiveScreen, watch, self.shared)
        self.register_theme(DARK)
        self.theme = DARK.name

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return DARK.variables

    def on_mount(self) -> None:
        self.add_mode("live", self._live)
        self.add_mode("sweeps", partial(SweepsScreen, self.shared))
        self.switch_mode("live")
        self.poll_queue()
        self.set_interval(QUEUE_SECONDS, self.poll_queue)

    @work(exclusive=True, group="queue")
    async def poll_queue(self) -> None:
        jobs: list[Job] = []
        try:
            jobs, self.shared.trouble = await in_background(self.shared.queue.jobs), ""
        except LatticeError as error:
            self.shared.trouble = str(error)
        self.shared.jobs = jobs
        self.shared.polled.publish(None)

    def action_help(self) -> None:
        self.push_screen(HelpScreen(getattr(self.screen, "HELP", None) or ""))
