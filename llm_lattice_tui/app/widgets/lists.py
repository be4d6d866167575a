"""The lists of choices, of studies and of jobs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.content import Content
from textual.widgets import DataTable, OptionList

from llm_lattice_tui.base.text import printable
from llm_lattice_tui.jobs.database import Job
from llm_lattice_tui.jobs.listing import HEADINGS, cells

if TYPE_CHECKING:
    from llm_lattice_tui.jobs.browse import Listed

SIGNS = {"done": (" ", ""), "unfinished": ("…", "$warning"), "damaged": ("!", "bold $error")}
# The name takes what the others leave.
WIDTHS = {"job": 4, "state": 15, "progress": 13, "runs": 11, "calls/s": 7, "left": 8}
NUMBERS = ("job", "runs", "calls/s", "left")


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


class StudyList(ChoiceList):
    DEFAULT_CLASSES = "pane"
    HELP = """
### Studies
The folder that you opened, the default results folder and the folders of queued jobs, newest
first. A bold row is a set of studies, and overlays all those under it.

**…** is unfinished, and fills in as its runs finish. **!** cannot be read.
**◆** is held with `c`: every other study that you move to is overlaid on it.
"""

    rows: Sequence["Listed"] = ()
    _shown: Sequence[Content] = ()

    @property
    def selected(self) -> "Listed | None":
        return None if self.highlighted is None else self.rows[self.highlighted]

    def show(self, rows: Sequence["Listed"], held: Path | None) -> None:
        chosen, self.rows = self.selected, rows
        lines = [
            Content.assemble(
                ("◆", "$secondary") if row.path == held else SIGNS[row.state],
                "   " if row.nested else " ",
                (printable(row.path.name), "bold" if len(row.studies) > 1 else ""),
            )
            for row in rows
        ]
        if lines != self._shown:
            self._shown = lines
            self.set_options(lines)
        # The cursor stays on its study, wherever that moved.
        places = (index for index, row in enumerate(rows) if chosen and row.path == chosen.path)
        self.highlighted = next(places, 0) if rows else None


class JobTable(DataTable[Text]):
    """Only the rows that changed are redrawn, so that hundreds of jobs cost little."""

    HELP = """
### Jobs
**Progress** is that of the phase at hand, **runs** counts the finished ones, **calls/s** is the
model's pace, and **left** estimates the time to the end. A job that is *paused (server)* goes on
by itself when its server is back.
"""

    def __init__(self) -> None:
        super().__init__(cursor_type="row", cell_padding=0, cursor_foreground_priority="renderable")
        self._jobs: list[Job] = []
        self._name_width = 0

    @property
    def selected(self) -> Job | None:
        return self._jobs[self.cursor_row] if 0 <= self.cursor_row < len(self._jobs) else None

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, self._recolour)

    def _recolour(self, _: object) -> None:
        self._name_width = 0
        self.show(self._jobs)

    def on_resize(self) -> None:
        self.show(self._jobs)

    def show(self, jobs: Sequence[Job]) -> None:
        old, chosen, self._jobs = self._jobs, self.selected, list(jobs)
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
        row = next((row for row, job in enumerate(jobs) if chosen and job.id == chosen.id), 0)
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
