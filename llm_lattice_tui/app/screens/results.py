"""The Results screen: paging through the reports of stored studies."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import OptionList, Static

from llm_lattice_tui.app.keys import hidden, key_pair
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.screens.export import ExportScreen
from llm_lattice_tui.app.screens.main import MainScreen
from llm_lattice_tui.app.screens.target import TargetScreen
from llm_lattice_tui.app.shared import Opened, Shared, in_background
from llm_lattice_tui.app.shelf import Shelf, jobs_in, why_empty, why_stopped
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.app.widgets.bars import TopBar
from llm_lattice_tui.app.widgets.lists import RowList, StudyList
from llm_lattice_tui.app.widgets.plot import PlotPane
from llm_lattice_tui.app.widgets.report import ConclusionPane, Contents, PointLine, TablePane
from llm_lattice_tui.app.widgets.sliders import Sliders
from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.controls import stepped
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.jobs.database import Job
from llm_lattice_tui.report.plot import Plot

if TYPE_CHECKING:
    from llm_lattice_tui.app.reading import FolderReading
    from llm_lattice_tui.jobs.browse import Listed, Version
    from llm_lattice_tui.report.document import Document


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


class ResultsScreen(MainScreen):
    TAB = "results"
    HELP = """
### Results
The same plots and numbers as `llm-lattice report`. A title names the size and temperature where
they matter. Error bars are ±1σ. The tables, marked ≡, have the numbers.
For committees, **d** names the cheapest design that reaches a target, and saves it as a preset.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        *key_pair(
            "left_square_bracket right_square_bracket",
            "page",
            "Plot",
            "[]",
            "Previous plot or table / Next plot or table",
        ),
        *key_pair("left right", "temperature", "T", "←→", "Lower temperature / Higher temperature"),
        *key_pair("minus plus,equals_sign", "size", "Size", "+-", "Smaller size / Larger size"),
        Binding("c", "hold", "Compare", id="compare", tooltip="Compare others with this, or stop"),
        Binding("o", "reopen", "Live", id="reopen", tooltip="Open this point on the Live screen"),
        Binding("e", "export", "Export", id="export", tooltip="Export the page and the figures"),
        Binding("d", "target", "Deploy", id="target", tooltip="Find a design for a target"),
        hidden("escape", "back", "Back to where you came from"),
    ]

    def __init__(self, shared: Shared, folder: Path | None) -> None:
        super().__init__(shared)
        self.reading: FolderReading | None = None
        self._shelf = Shelf(folder)
        # The screen that escape goes back to.
        self._came_from: str | None = None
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

    def open(self, opened: Opened, came_from: str) -> None:
        """List a folder or a log first, and move to it."""
        self._shelf.put(opened)
        self._held = self._answered = None
        self._came_from = None if came_from == self.TAB else came_from
        self.action_unzoom()
        self.query_one(StudyList).focus()
        keys_wait_for(self.run_worker(self._catch_up(), group="open"))

    def on_screen_suspend(self) -> None:
        if self.app.current_mode != self.TAB:
            self._came_from = None

    async def action_back(self) -> None:
        studies = self.query_one(StudyList)
        if self.maximized is not None:
            self.action_unzoom()
            self.query_one(Contents).focus()
        elif studies.rows and not studies.has_focus:
            studies.focus()
        elif self._came_from:
            await self.app.switch_mode(self._came_from)

    @on(OptionList.OptionSelected, "StudyList")
    def _go_deeper(self) -> None:
        self.query_one(Contents).focus()
        keys_wait_for(self.run_worker(self._catch_up(), group="open"))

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

    def action_zoom_page(self) -> None:
        page = next(each for each in self.query("PlotPane, TablePane") if each.display)
        self.maximized = page
        page.focus()
        self.refresh_bindings()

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

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "export":
            return bool((self.reading and self.reading.plots) or self._fit() or self._is_coming())
        place = self.reading.place if self.reading else None
        has_page = self.reading and self.query_one(Contents).selected
        is_deeper = self._paths and not isinstance(self.focused, StudyList)
        possible = {
            "page": has_page,
            "zoom_page": has_page,
            "back": self.maximized or self._came_from or is_deeper,
            "size": place,
            "temperature": place and place[1] is not None,
            "reopen": place and len(self._paths) == 1,
            "target": place and self._has_committees(),
            "hold": self._held or (self._paths and not self._fit()),
        }
        return bool(possible.get(action, True)) and super().check_action(action, parameters)

    def _has_committees(self) -> bool:
        chapters = self.reading.document.chapters if self.reading else []
        return all(each.folder and each.folder.preset.section.GATED for each in chapters)

    def _is_coming(self) -> bool:
        """Return whether a report is on its way, from the analysis or from a job."""
        if not self._paths:
            return False
        return self._lack == ANALYSING or any(job.active for job in self._jobs())

    def action_page(self, by: int) -> None:
        contents = self.query_one(Contents)
        contents.highlighted = ((contents.highlighted or 0) + by) % contents.option_count

    def _point(self) -> tuple[int, float | None]:
        """Return the point that is shown, or that an earlier key has asked for."""
        assert self.reading
        assert self.reading.place
        (size, at), shown = self._wanted, self.reading.place
        return (size, at) if size and self._answered != (self._chosen(), self._wanted) else shown

    def action_size(self, by: int) -> None:
        size, at = self._point()
        sizes = [each for each, _ in self.reading.places] if self.reading else []
        self._wanted = stepped(sizes, size, by), at
        self._asked.set()

    def action_temperature(self, by: int) -> None:
        size, at = self._point()
        places = self.reading.places if self.reading else []
        grid = [each or 0.0 for held, each in places if held == size]
        self._wanted = size, stepped(grid, at or 0.0, by)
        self._asked.set()

    @on(Sliders.Chosen)
    def _slider_chosen(self, event: Sliders.Chosen) -> None:
        if self.check_action(event.setting, ()):
            size, at = self._point()
            is_size = event.setting == "size"
            self._wanted = (int(event.value), at) if is_size else (size, event.value)
            self._asked.set()

    @on(Sliders.Turned)
    async def _slider_turned(self, event: Sliders.Turned) -> None:
        await self.run_action(f"{event.setting}({event.direction})")

    def action_hold(self) -> None:
        studies = self.query_one(StudyList)
        self._held = None if self._held or not studies.selected else studies.selected.path
        if self._held:
            self.notify("Move to another study to overlay the two. Press c again to stop.")
            studies.focus()
        self._list(list(studies.rows))

    def action_reopen(self) -> None:
        self._reopen(self._paths[0], *self._point())

    @work(exclusive=True, group="reopen")
    async def _reopen(self, path: Path, size: int, at: float | None) -> None:
        from llm_lattice_tui.jobs.browse import preset_at

        try:
            preset = await in_background(partial(preset_at, path, size, at or 0.0))
            session = await in_background(partial(open_session, preset, self.shared.hosts))
        except LatticeError as error:
            self.shared.warn(str(error))
            return
        await self.shared.show_live(session)

    def action_target(self) -> None:
        self.app.push_screen(TargetScreen(self._target, self._aim))

    async def _aim(self, target: float | None) -> list[str]:
        """Show the chosen studies for a target, save their designs, and say what was found."""
        from llm_lattice_tui.app.reading import save_designs

        async with self._one_at_a_time:
            studies = self._chosen()
            lines = await in_background(partial(save_designs, studies, target)) if target else []
            self._target, self._answered = target, None
        await self._catch_up()
        return lines

    def action_export(self) -> None:
        name = self._paths[0].name if len(self._paths) == 1 else "comparison"
        name = unpacked_name(Path(name)).stem if self._fit() else name
        self.app.push_screen(ExportScreen(name, self._jobs, self._latest_document))

    async def _latest_document(self) -> "Document":
        await self._catch_up()
        if not (self.reading and (self.reading.plots or self._fit())):
            raise InputError(f"There is nothing to export. {self._lack}")
        return self.reading.document
