"""The Results screen, whose keys page through, compare, export and reopen the reports."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import on, work
from textual.binding import Binding, BindingType
from textual.widgets import OptionList

from llm_lattice_tui.app.keys import hidden, key_pair
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.screens.export import ExportScreen
from llm_lattice_tui.app.screens.studies import ANALYSING, StudiesScreen
from llm_lattice_tui.app.screens.target import TargetScreen
from llm_lattice_tui.app.shared import Opened, in_background
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.app.widgets.lists import StudyList
from llm_lattice_tui.app.widgets.report import Contents
from llm_lattice_tui.app.widgets.sliders import Sliders
from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.crowd.controls import stepped
from llm_lattice_tui.errors import InputError, LatticeError

if TYPE_CHECKING:
    from llm_lattice_tui.report.document import Document


class ResultsScreen(StudiesScreen):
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
        Binding("d", "target", "Design", id="target", tooltip="Find a design for a target"),
        hidden("escape", "back", "Back to where you came from"),
    ]

    # The screen that escape goes back to.
    _came_from: str | None = None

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

    def action_zoom_page(self) -> None:
        page = next(each for each in self.query("PlotPane, TablePane") if each.display)
        self.maximized = page
        page.focus()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "export":
            return bool((self.reading and self.reading.plots) or self._fit() or self._is_coming())
        place = self.reading.place if self.reading else None
        places = self.reading.places if self.reading else []
        has_page = self.reading and self.query_one(Contents).selected
        is_deeper = self._paths and not isinstance(self.focused, StudyList)
        possible = {
            "page": has_page,
            "zoom_page": has_page,
            "back": self.maximized or self._came_from or is_deeper,
            "size": len({size for size, _ in places}) > 1,
            "temperature": len({at for _, at in places}) > 1,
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
