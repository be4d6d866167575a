"""The Sweeps screen: the queue's jobs, their progress and the GPU."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import DataTable, Static

from llm_lattice_tui.app.screens.dialogs import TextScreen
from llm_lattice_tui.app.screens.main import MainScreen
from llm_lattice_tui.app.shared import Opened, Shared, in_background
from llm_lattice_tui.app.view import VIEWS
from llm_lattice_tui.app.widgets.history import CallsPane, LoadPane
from llm_lattice_tui.app.widgets.lists import JobTable
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.app.widgets.plot import PlotPane
from llm_lattice_tui.base.machine import Card, cards
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.database import Job
from llm_lattice_tui.jobs.listing import one_line
from llm_lattice_tui.jobs.queue import CHANGES, Verb, waiting
from llm_lattice_tui.report.plot import Plot

if TYPE_CHECKING:
    from llm_lattice_tui.jobs.gpu import GpuView


GPU_SECONDS = 3.0
LOG_LINES = 40
EMPTY = (
    "No jobs yet. Press a to queue a study, or p to open your own file.\n\n"
    "Queued work runs in the background, and goes on after you quit or log out."
)
PLOT_HELP = """
### Progress
The job's main result so far. For lattices it is **χ**, how much the agreement fluctuates, against
the temperature **T**, for each side **L**. For groups it is the time to consensus, by size **N**.
For networks it is the order, for games the first word's share of the wins, and for committees the
accuracy of each way to answer.
"""


def _progress_of(folder: Path) -> tuple[Plot | str | None, str, bool]:
    """Return a job's plot so far or why it has none, a title, and whether to name the curves."""
    from llm_lattice_tui.study.findings import late_temperatures
    from llm_lattice_tui.study.folder import Folder, is_study

    try:
        if not is_study(folder):
            return None, "Progress", False
        view = VIEWS[(study := Folder(folder)).preset.kind]
        plot = view.progress_plot(study.without(late_temperatures(study)))
        return plot, view.progress_title, view.names_curves
    except LatticeError as error:
        return printable(str(error)), "Progress", False


def _gpu_view() -> "GpuView":
    from llm_lattice_tui.jobs.gpu import GpuView

    return GpuView()


class LogPane(TextPane):
    HELP = "### Log\nThe last lines of the job's log. **l** opens all of it."


class SweepsScreen(MainScreen):
    TAB = "sweeps"
    HELP = """
### Sweeps
A job runs a preset over its sizes, temperatures and replicas, and writes a results folder.
Jobs run one after another in a background worker, which goes on after you quit or log out.
Pausing, cancelling or a crash loses no model reply.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter",
            "results",
            "Results",
            id="job-results",
            tooltip="Open its results",
            priority=True,
        ),
        Binding("a", "add", "Queue", id="new-sweep", tooltip="Queue a study"),
        Binding("space", "pause", "Pause", id="pause-job", tooltip="Pause or resume the job"),
        Binding("c", "change('cancel')", "Cancel", id="cancel-job", tooltip="Cancel the job"),
        Binding("r", "change('retry')", "Retry", id="retry-job", tooltip="Continue a failed job"),
        Binding(
            "left_square_bracket,shift+up",
            "move(-1)",
            "Move the job earlier",
            show=False,
            id="earlier",
        ),
        Binding(
            "right_square_bracket,shift+down",
            "move(1)",
            "Move the job later",
            show=False,
            id="later",
        ),
        Binding("l", "log", "Read the job's whole log", show=False, id="job-log"),
        Binding("g", "history", "GPU", id="history", tooltip="Show the GPU's load, or the job"),
    ]

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        # The job that the plot shows, and the count of its batches when it was last worked out.
        self._plotted: int | None = None
        self._batches: int | None = None
        self._is_plotting = False
        self._load, self._calls = LoadPane(), CallsPane()

    def body(self) -> ComposeResult:
        with Vertical(id="jobs", classes="pane"):
            yield JobTable()
            yield Static(id="no-jobs")
        with Horizontal(id="details"):
            yield PlotPane(PLOT_HELP, id="curve")
            yield LogPane(id="log")
        with Horizontal(id="history"):
            yield self._load
            yield self._calls
        yield Static(id="gpu")

    def on_mount(self) -> None:
        self.query_one("#jobs").border_title = "Jobs"
        self.query_one("#log").anchor()
        self.shared.polled.subscribe(self, self._polled)
        self._show_jobs()
        self._poll_gpu()

    def _polled(self, _: None) -> None:
        self._calls.note(self.shared.jobs)
        if self.shared.link.ready:
            self._show_jobs()

    def on_screen_resume(self) -> None:
        self._show_jobs()

    def _show_jobs(self) -> None:
        if not self.is_current:
            return
        jobs = self.shared.jobs
        self.set_class(not jobs, "-empty")
        self.query_one("#no-jobs", Static).update(Content(printable(self.shared.trouble) or EMPTY))
        self.query_one("#jobs").border_subtitle = Content(one_line(jobs) if jobs else "")
        table = self.query_one(JobTable)
        table.show(jobs, self.shared.new_job)
        self.shared.new_job = None
        if jobs and self.focused is None:
            table.focus()
        self._show_details()
        self._show_history()

    def _show_history(self) -> None:
        drawn = [self._load.redraw(), self._calls.redraw()]
        self.query_one("#history").set_class(any(drawn), "-drawn")

    @on(DataTable.RowHighlighted)
    def _show_details(self) -> None:
        self.refresh_bindings()
        job = self.query_one(JobTable).selected
        lines = self.shared.queue.log(job.id, tail=True).splitlines()[-LOG_LINES:] if job else []
        # Without the date, which the whole log has.
        text = [Content.assemble((line[11:19], "dim"), line[20:]) for line in lines]
        self.query_one(LogPane).write(Content("\n").join(text))
        self.query_one(LogPane).border_title = f"Log of job {job.id}" if job else "Log"
        if (number := job.id if job else None) != self._plotted:
            # Cleared at once, so that one job's curve never stands under another job.
            self._plotted, self._batches = number, None
            self.query_one("#curve", PlotPane).show("Reading its runs…" if job else "", "Progress")
        if job and not self._is_plotting:
            batches = len([*Path(job.out).glob("runs/*.parquet")])
            if batches != self._batches:
                self._batches, self._is_plotting = batches, True
                self._plot(job)

    @work(group="plot")
    async def _plot(self, job: Job) -> None:
        """Work out one plot at a time, since batches may come faster than they are analysed."""
        plot, title, key = await in_background(partial(_progress_of, Path(job.out)))
        self._is_plotting = False
        if job.id != self._plotted:
            self._show_details()
            return
        tall = self.has_class("-tall")
        self.query_one("#curve", PlotPane).show(
            plot or "fills in as runs finish", title, key=key and not tall, with_legend=tall
        )

    @work(group="gpu")
    async def _poll_gpu(self) -> None:
        """Read the cards, also while the screen is hidden, so that their plot has no gaps."""
        view = await in_background(_gpu_view)
        asking = None
        while True:
            found = await in_background(cards)
            self._load.note(found)
            # A silent server must not hold up the readings.
            if self.is_current and (asking is None or asking.is_finished):
                asking = self._show_gpu(view, found)
            await asyncio.sleep(GPU_SECONDS)

    @work(group="gpu")
    async def _show_gpu(self, view: "GpuView", found: list[Card]) -> None:
        self._show_history()
        lines = [
            Content.assemble(
                (f"{each.topic[0].upper()}{each.topic[1:]:7}", "bold"),
                (printable(each.message), "" if each.level == "ok" else "$warning"),
            )
            for each in await in_background(partial(view.look, found, self.shared.hosts))
        ]
        self.query_one("#gpu", Static).update(Content("\n").join(lines))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "history":
            return self.has_class("-short")
        if action not in ("results", "log", "move", "pause", "change"):
            return super().check_action(action, parameters)
        if not (job := self.query_one(JobTable).selected if self.is_mounted else None):
            return False
        if action == "move":
            return job in waiting(self.shared.jobs)
        verb = parameters[0] if action == "change" else action
        return all(job.state in change.allowed for name, change in CHANGES.items() if name == verb)

    def action_history(self) -> None:
        self.action_unzoom()
        self.toggle_class("-history")
        self.set_focus(self.query_one(JobTable) if self.shared.jobs else None)

    @work(group="change")
    async def _apply(self, change: Callable[[], object]) -> None:
        try:
            await in_background(change)
        except LatticeError as error:
            self.notify(printable(str(error)), severity="warning", markup=False)
        self.shared.poll()

    @on(DataTable.RowSelected)
    async def action_results(self) -> None:
        if job := self.query_one(JobTable).selected:
            await self.shared.show_results(Opened(Path(job.out), job.id))

    def action_add(self) -> None:
        from llm_lattice_tui.app.screens.builder import Builder

        self.app.push_screen(Builder(self.shared))

    def action_change(self, verb: Verb) -> None:
        if job := self.query_one(JobTable).selected:
            self._apply(partial(self.shared.queue.change, verb, [job.id]))

    def action_pause(self) -> None:
        if job := self.query_one(JobTable).selected:
            self.action_change("resume" if job.state == "paused" and not job.active else "pause")

    def action_move(self, by: int) -> None:
        line, job = waiting(self.shared.jobs), self.query_one(JobTable).selected
        if job in line and 0 <= (index := line.index(job) + by) < len(line):
            self._apply(partial(self.shared.queue.move, job.id, index + 1))

    def action_log(self) -> None:
        if job := self.query_one(JobTable).selected:
            text = self.shared.queue.log(job.id)
            log = Static(Content(text.rstrip()))
            self.app.push_screen(TextScreen(f"Log of job {job.id}", log, from_end=True))
