"""The list of the questions that went worst."""

from typing import TYPE_CHECKING

from llm_lattice_tui.app.widgets.lists import RowList
from llm_lattice_tui.base.text import counted
from llm_lattice_tui.kinds.committee.panes import words

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.committee.live.minutes import CommitteeSnapshot, Hearing


class WorstCases(RowList["Hearing"]):
    HELP = """
### Worst cases
The concluded questions that went worst, in the order of a study's report. First come those where
the right answer **lost its lead**: it led alone before the discussion, and lost after it. Then
come the others on which **all** agreed and were **wrong**. Enter or a click opens one, and the
committee waits there until you press space. **j** and **k** open the next and the previous one
from any pane.
"""

    BORDER_TITLE = "Worst cases"

    _cases: object = None
    # The number of the question at which the committee waits.
    _open: int | None = None

    def identity(self, row: "Hearing") -> int:
        return row.item.number

    def show(self, snapshot: "CommitteeSnapshot") -> None:
        cases, number = snapshot.score.worst, snapshot.hearing.item.number
        now_open = number if snapshot.waiting else None
        if cases is self._cases and now_open == self._open:
            return
        # The cursor follows j and k, and otherwise stays where the viewer has put it.
        has_opened = now_open != self._open and now_open in [*map(self.identity, cases)]
        self._cases, self._open = cases, now_open
        self.border_subtitle = f"{counted(len(cases), 'case')} · j/k" if cases else "none so far"
        self.show_rows(cases, [*map(words.case, cases)], now_open if has_opened else None)
