"""The lists of choices, of studies and of jobs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.content import Content
from textual.message import Message
from textual.widgets import DataTable, OptionList
from textual.widgets.option_list import Option

from llm_lattice_tui.app.widgets.filtering import Filtered, has_words
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.jobs.database import Job
from llm_lattice_tui.jobs.listing import HEADINGS, cells

if TYPE_CHECKING:
    from llm_lattice_tui.jobs.browse import Listed

SIGNS = {"done": (" ", ""), "unfinished": ("…", "$warning"), "damaged": ("!", "bold $error")}
# The name takes what the others leave.
WIDTHS = {"job": 4, "state": 15, "progress": 13, "runs": 11, "calls/s": 7, "left": 8}
NUMBERS = ("job", "runs", "calls/s", "left")
NO_MATCH = "Nothing matches."
# A key in the name of a varied study.
VARIED_KEY = re.compile(r"(?<![^,])[\w.]+=")
# The columns of a study's line that its sign, its indent and the scroll bar take.
BESIDE_NAME = 5

Row = TypeVar("Row")


class ChoiceList(OptionList):
    """Textual's list, without the two crashes that it has when lines change or have no room."""

    def on_click(self, event: events.Click) -> None:
        # The line may have gone since it was drawn.
        if event.style.meta.get("option", -1) >= self.option_count:
            event.prevent_default()

    def action_page_up(self) -> None:
        if self.scrollable_content_region:
            super().action_page_up()  # type: ignore[no-untyped-call]

    def action_page_down(self) -> None:
        if self.scrollable_content_region:
            super().action_page_down()  # type: ignore[no-untyped-call]


class RowList(ChoiceList, Filtered, Generic[Row]):
    """A pane with a line for each row. The cursor stays on its row when rows come, go or move."""

    DEFAULT_CLASSES = "pane"

    @dataclass
    class Emptied(Message):
        """The filter has left no row to select."""

    # All rows, and those that the filter lets through.
    rows: Sequence[Row] = ()
    _passed: Sequence[Row] = ()
    _row_lines: Sequence[Content] = ()
    _shown: Sequence[Content] = ()

    @property
    def selected(self) -> Row | None:
        has_row = self._passed and self.highlighted is not None
        return self._passed[self.highlighted or 0] if has_row else None

    def identity(self, row: Row) -> Any:
        """Return what tells a row from the others, even after its contents have changed."""
        return row

    def show_rows(
        self, rows: Sequence[Row], lines: Sequence[Content], wanted: object = None
    ) -> None:
        """Show a line for each row, and move to the row with the identity `wanted`, if given."""
        if wanted is None and (selected := self.selected) is not None:
            wanted = self.identity(selected)
        self.rows, self._row_lines = list(rows), lines
        pairs = zip(rows, lines, strict=True)
        passed = [(row, line) for row, line in pairs if has_words(line.plain, self.query_text)]
        self._passed, shown = [row for row, _ in passed], [line for _, line in passed]
        if shown != self._shown:
            self._shown = shown
            self.set_options(shown or [Option(f" {NO_MATCH}", disabled=True)] * bool(rows))
            if rows and not shown:
                self.post_message(self.Emptied())
        places = (at for at, row in enumerate(self._passed) if self.identity(row) == wanted)
        self.highlighted = next(places, 0) if passed else None

    def refilter(self) -> None:
        self.show_rows(self.rows, self._row_lines)


class StudyList(RowList["Listed"]):
    HELP = """
### Studies
The folders and logs that you opened, the default results folder and the folders of queued jobs,
newest first. A bold row is a set of studies, and overlays all those under it.

**…** is unfinished, and fills in as its runs finish. **!** cannot be read.
**◆** is held with `c`: every other study that you move to is overlaid on it.
"""

    _held: Path | None = None

    def identity(self, row: "Listed") -> Path:
        return row.path

    def on_resize(self) -> None:
        self.show(self.rows, self._held)

    def show(self, rows: Sequence["Listed"], held: Path | None, wanted: Path | None = None) -> None:
        """Show the rows. A set whose names would be cut off is listed by its varied values."""
        self._held, room = held, self.size.width - BESIDE_NAME
        cramped = {row.path.parent for row in rows if row.nested and 0 < room < len(row.path.name)}

        def name(row: "Listed") -> str:
            is_short = row.nested and row.path.parent in cramped
            return printable(VARIED_KEY.sub("", row.path.name) if is_short else row.path.name)

        lines = [
            Content.assemble(
                ("◆", "$secondary") if row.path == held else SIGNS[row.state],
                "   " if row.nested else " ",
                (name(row), "bold" if len(row.studies) > 1 else ""),
            )
            for row in rows
        ]
        if wanted:
            self.action_unfilter()
        self.show_rows(rows, lines, wanted)


class JobTable(DataTable[Text], Filtered):
    """Only the rows that changed are redrawn, so that hundreds of jobs cost little."""

    HELP = """
### Jobs
**Progress** is that of the phase at hand, **runs** counts the finished ones, **calls/s** is the
model's pace, and **left** estimates the time to the end. A job that is *paused (server)* goes on
by itself when its server is back. **enter** opens a job's results.
"""

    def __init__(self) -> None:
        super().__init__(cursor_type="row", cell_padding=0, cursor_foreground_priority="renderable")
        # All jobs, and those that the filter lets through.
        self._all: Sequence[Job] = ()
        self._jobs: list[Job] = []
        self._name_width = 0

    @property
    def selected(self) -> Job | None:
        return self._jobs[self.cursor_row] if 0 <= self.cursor_row < len(self._jobs) else None

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, self._recolour)

    def _recolour(self, _: object) -> None:
        self._name_width = 0
        self.refilter()

    def on_resize(self) -> None:
        self.refilter()

    def refilter(self) -> None:
        self.show(self._all)

    def show(self, every_job: Sequence[Job], wanted: int | None = None) -> None:
        """Show the jobs, and move to the one with the number `wanted`, if that is given."""
        if wanted is not None:
            self.action_unfilter()
        elif self.selected:
            wanted = self.selected.id
        jobs = [job for job in every_job if has_words(" ".join(cells(job)[:3]), self.query_text)]
        old, self._all, self._jobs = self._jobs, every_job, jobs
        width = max(8, self.size.width - sum(WIDTHS.values()) - len(HEADINGS) - 1)
        if width == self._name_width and len(old) == len(jobs):
            for row, (before, job) in enumerate(zip(old, jobs, strict=True)):
                if before != job:
                    for heading, cell in zip(HEADINGS, self._cells(job), strict=True):
                        self.update_cell(str(row), heading, cell)
        else:
            self._name_width = width
            self.clear(columns=True)
            for heading in HEADINGS:
                self.add_column(
                    self._cell(heading, heading), width=self._width(heading) + 1, key=heading
                )
            for row, job in enumerate(jobs):
                self.add_row(*self._cells(job), key=str(row))
        # The cursor stays on its job, wherever that moved.
        row = next((row for row, job in enumerate(jobs) if job.id == wanted), 0)
        if jobs and row != self.cursor_row:
            self.move_cursor(row=row)

    def _width(self, heading: str) -> int:
        return WIDTHS.get(heading, self._name_width)

    def _cell(self, heading: str, text: str, style: str = "") -> Text:
        cell = Text(text, style)
        cell.truncate(self._width(heading), overflow="ellipsis")
        cell.align("right" if heading in NUMBERS else "left", self._width(heading))
        return cell

    def _cells(self, job: Job) -> list[Text]:
        theme = self.app.current_theme
        colours = {"running": theme.primary, "paused": theme.warning, "failed": theme.error}
        colour = (colours | {"done": theme.success}).get(job.state) or ""
        return [
            self._cell(heading, text, colour if heading in ("state", "progress") else "")
            for heading, text in zip(HEADINGS, cells(job), strict=True)
        ]
