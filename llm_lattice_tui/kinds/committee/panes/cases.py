"""The list of the questions that went worst."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widgets.option_list import Option

from llm_lattice_tui.app.widgets.lists import ChoiceList
from llm_lattice_tui.kinds.committee.panes import words

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.committee.live.minutes import CommitteeSnapshot, Hearing


class WorstCases(ChoiceList):
    DEFAULT_CLASSES = "pane"
    HELP = """
### Worst cases
The concluded questions that went worst, in the order of a study's report. First come those where
the right answer was **talked down**: it led alone before the discussion, and lost after it. Then
come the others on which **all** agreed and were **wrong**. Enter or a click opens one, and the
committee waits there until you press space. **j** and **k** open the next and the previous one
from any pane.
"""

    cases: Sequence["Hearing"] = ()
    # The number of the question at which the committee waits.
    _open: int | None = None

    def show(self, snapshot: "CommitteeSnapshot") -> None:
        cases, number = snapshot.score.worst, snapshot.hearing.item.number
        self.border_title = f"Worst cases: {len(cases):,}" if cases else "Worst cases"
        self.border_subtitle = "j k step" if cases else ""
        places = {case.item.number: place for place, case in enumerate(cases)}
        if cases is not self.cases or not self.option_count:
            # The cursor stays on its question, wherever that moved.
            at = self.highlighted
            chosen = self.cases[at].item.number if self.cases and at is not None else 0
            self.cases = cases
            nothing = Option(Content(" None so far"), disabled=True)
            lines = [Option(words.case(case), str(case.item.number)) for case in cases]
            self.set_options(lines or [nothing])
            self.highlighted = places.get(chosen, 0) if cases else None
        if not snapshot.waiting:
            self._open = None
        elif number != self._open:
            self._open, self.highlighted = number, places.get(number, self.highlighted)
