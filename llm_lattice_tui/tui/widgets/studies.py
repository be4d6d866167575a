from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from textual.content import Content

from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.widgets.choice_list import ChoiceList

if TYPE_CHECKING:
    from llm_lattice_tui.jobs.browse import Listed

SIGNS = {"done": (" ", ""), "unfinished": ("…", "$warning"), "damaged": ("!", "bold $error")}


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
