"""The part of the Results screen that lists stored studies, and analyses the chosen ones."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import OptionList, Static

from llm_lattice_tui.app.screens.main import MainScreen
from llm_lattice_tui.app.shared import Shared, in_background
from llm_lattice_tui.app.shelf import Shelf, jobs_in, why_empty, why_stopped
from llm_lattice_tui.app.widgets.bars import TopBar
from llm_lattice_tui.app.widgets.lists import RowList, StudyList
from llm_lattice_tui.app.widgets.plot import PlotPane
from llm_lattice_tui.app.widgets.report import ConclusionPane, Contents, PointLine, TablePane
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.database import Job
from llm_lattice_tui.report.plot import Plot

if TYPE_CHECKING:
    from llm_lattice_tui.app.reading import FolderReading
    from llm_lattice_tui.jobs.browse import Listed, Version


LOOK_SECONDS = 2.0
ANALYSING = "Analysing…"
EMPTY = (
    "No studies yet.\n\n"
    "Press 2 and then a to queue a study, which fills in here as it runs.\n"
    "The preset quick takes seconds, and needs no server.\n\n"
    "Press p to open results in another folder, or a log."
)


def _read(
    studies: list["Version"], size: int | None, at: float | None, target: float | None
) -> "FolderReading | str":
    from llm_lattice_tui.app.reading import read

    try:
        return read(studies, size, at, target)
    except LatticeError as error:
        return str(error)
    except Exception as error:  # a folder may hold anything, and the others must stay readable
        return f"This study cannot be analysed ({type(error).__name__}: {error})"


class StudiesScreen(MainScreen):
    """Keeps the list and the report up to date while jobs run. It takes no keys."""

    def __init__(self, shared: Shared, folder: Path | None) -> None:
        super().__init__(shared)
        self.reading: FolderReading | None = None
        self._shelf = Shelf(folder)
        # Why there is no reading.
        self._lack = ""
        self._held: Path | None = None
        # The size and temperature asked for, and the folders that they were asked of.
        self._wanted: tuple[int | None, float | None] = (None, None)
        self._paths: list[Path] = []
        # The accuracy for which those folders are to name a design.
        self._target: float | None = None
        self._answered: object = None
        self._asked = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()

    def body(self) -> ComposeResult:
        yield Static("Looking for studies…", id="no-studies", classes="pane")
        yield ConclusionPane()
        with Horizontal(id="browser"):
            with Vertical(id="lists"):
                yield StudyList()
                yield Contents()
            with Vertical():
                yield PlotPane()
                yield TablePane()
        yield PointLine(classes="stays")

    def on_mount(self) -> None:
        self.add_class("-empty")
        self.query_one(StudyList).border_title = "Studies"
        self.query_one(Contents).border_title = "Plots and tables"
        self.query_one(Contents).border_subtitle = "enter zooms"
        self.after_first_frame(self._serve)

    def on_screen_resume(self) -> None:
        self._asked.set()

    @work
    async def _serve(self) -> None:
        """Run one analysis at a time, always of the latest choice, however fast keys come."""
        while True:
            self._asked.clear()
            started = time.monotonic()
            if self.is_current:
                await self._catch_up()
            # A large study that is still running must leave the cores to its runs.
            rest = LOOK_SECONDS
            if self._unfinished():
                rest = max(rest, 3 * (time.monotonic() - started))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._asked.wait(), rest)

    async def _catch_up(self) -> None:
        """List the studies as they are now, and show the chosen ones."""
        async with self._one_at_a_time:
            self._follow_jobs()
            goal = self._shelf.goal
            rows = await in_background(partial(self._shelf.rows, self.shared.jobs))
            inside = (row.path for row in rows if goal and row.path.is_relative_to(goal))
            self._list(rows, next(inside, None))
            if self._shelf.goal == goal:
                self._shelf.goal = None
            await self._analyse()
            self._conclude()

    def _follow_jobs(self) -> None:
        selected = self.query_one(StudyList).selected
        self._shelf.follow(self.shared.jobs, selected.path if selected else None)

    def _jobs(self) -> list[Job]:
        """Return the latest job of each folder that is shown."""
        self._follow_jobs()
        shown = [self._shelf.goal] if self._shelf.goal else [r.path for r in self._chosen_rows()]
        return jobs_in(shown, self.shared.jobs)

    def _unfinished(self) -> bool:
        row = self.query_one(StudyList).selected
        return bool(row and row.state == "unfinished" and self.reading and self.reading.place)

    def _list(self, rows: list["Listed"], wanted: Path | None = None) -> None:
        studies = self.query_one(StudyList)
        appeared = rows and not studies.rows
        studies.show(rows, self._held, wanted)
        self.set_class(not rows, "-empty")
        if not rows and (notice := self.query_one("#no-studies", Static)).content != EMPTY:
            notice.update(EMPTY)
        if appeared:
            studies.focus()
        self._choose()

    def _chosen_rows(self) -> list["Listed"]:
        """Return the selected row, after the held one if the two can be overlaid."""
        studies = self.query_one(StudyList)
        if not (selected := studies.selected):
            return []
        held = [row for row in studies.rows if row.path == self._held and selected.studies]
        return [*held, selected]

    def _chosen(self) -> list["Version"]:
        return list(dict.fromkeys(study for row in self._chosen_rows() for study in row.studies))

    def _chosen_paths(self) -> list[Path]:
        return [each.path for each in self._chosen()] or [row.path for row in self._chosen_rows()]

    def _fit(self) -> "FolderReading | None":
        return self._shelf.fit_of(self._paths)

    @on(OptionList.OptionHighlighted, "StudyList")
    @on(RowList.Emptied)
    def _choose(self) -> None:
        """Clear the panes at once, so that one study's numbers never bear another's name."""
        if (paths := self._chosen_paths()) != self._paths:
            self._paths, self._wanted, self._answered = paths, (None, None), None
            self._target = None
            self._show(self._fit() or (ANALYSING if paths else "No study is selected."))
            self._asked.set()

    async def _analyse(self) -> None:
        studies, wanted = self._chosen(), self._wanted
        if self._paths and not studies:
            reading = self._fit() or why_empty(self._jobs())
            if reading is not self.reading and reading != self._lack:
                self._show(reading)
        elif studies and (studies, wanted) != self._answered:
            reading = await in_background(partial(_read, studies, *wanted, self._target))
            if [study.path for study in studies] == self._paths:
                self._answered = (studies, wanted)
                self._show(reading)

    def _conclude(self) -> None:
        """Show the answer, after the reason why the folder's latest job did not finish."""
        stopped = why_stopped(self._jobs()) if self.reading else ""
        self.query_one(ConclusionPane).show(
            self.reading.document if self.reading else None, stopped
        )

    def _show(self, reading: "FolderReading | str") -> None:
        self.reading = found = None if isinstance(reading, str) else reading
        self._lack = reading if isinstance(reading, str) else "No run has finished yet."
        folders = [each.folder for each in found.document.chapters if each.folder] if found else []
        models = " + ".join(dict.fromkeys(each.manifest.model for each in folders))
        kinds = " + ".join(dict.fromkeys(each.manifest.source for each in folders))
        title = folders[0].preset.name if len(folders) == 1 else f"{len(folders)} studies"
        if found and not folders:
            title, models, kinds = self._paths[0].name, self._paths[0].name, "log"
        self.query_one(TopBar).show(title, models, kinds)
        self.query_one(Contents).show(found)
        self._conclude()
        self.query_one(PointLine).show(found, self._paths)
        self._turn_to_page(self._lack)
        self.refresh_bindings()

    @on(OptionList.OptionHighlighted, "Contents")
    def _highlighted(self) -> None:
        if self.query_one(Contents).selected:
            self._turn_to_page("")

    def _turn_to_page(self, otherwise: str) -> None:
        plot, table = self.query_one(PlotPane), self.query_one(TablePane)
        _, page, plot.explanation = self.query_one(Contents).selected or ("", otherwise, "")
        if isinstance(page, str):
            plot.show(printable(page), "")
        elif isinstance(page, Plot):
            plot.show(page, printable(page.title), with_legend=True)
        else:
            table.show(page)
        # The two share a place, and so the focus and the zoom.
        shown, hidden = (plot, table) if isinstance(page, str | Plot) else (table, plot)
        focused, shown.display, hidden.display = self.focused, True, False
        if self.maximized is hidden:
            self.maximized = shown
        if focused is hidden:
            shown.focus()
