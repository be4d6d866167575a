"""How often a vote is right, by the share of the seats that its leader must have to be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.text import percentage
from llm_lattice_tui.kinds.committee.scoring.ranges import interval
from llm_lattice_tui.kinds.committee.scoring.votes import RIGHT, UNASKED, Codes, leaders
from llm_lattice_tui.report.document import Listing
from llm_lattice_tui.stats.estimate import Row, columns
from llm_lattice_tui.stats.shares import Bounded, share

# A share may fall short of `accept` by this much, which is rounding.
ROUNDING = 1e-9
MOST_ROWS = 4
KEY = "A decision is trusted if it is no tie, and has at least the share accept of the seats."


def is_trusted(lead: Floats | float, accept: float) -> NDArray[np.bool_]:
    """Return whether a vote is trusted, given its leader's share of the seats, or 0 for a tie."""
    return np.greater(lead, 0) & np.greater_equal(lead, accept - ROUNDING)


class Outcomes(NamedTuple):
    """What each of some votes decided."""

    # The leader's votes over the seats. It is 0 for a tie, and where nobody voted.
    lead: Floats
    is_right: NDArray[np.bool_]

    @classmethod
    def of(cls, answers: Codes) -> "Outcomes":
        """Return the outcomes of answers by [row, agent]. An unusable reply keeps its seat."""
        leader, tied = leaders(answers)
        votes = (answers == leader[:, None]).sum(axis=1)
        seats = (answers != UNASKED).sum(axis=1).clip(1)
        return cls(np.where(tied == 1, votes / seats, 0.0), (tied == 1) & (leader == RIGHT))

    def accepts(self) -> list[float]:
        """Return the values of `accept` that trust different decisions, the lowest first."""
        return [float(each) for each in np.unique(self.lead) if each > 0]

    def trusted(self, accept: float, question: Ints) -> tuple[Floats, Floats]:
        """Return each question's share of rows that are trusted and right, and that are trusted.

        `question` numbers the rows' questions from 0, without gaps.
        """
        trusted, rows = is_trusted(self.lead, accept), np.bincount(question)
        right = np.bincount(question, trusted & self.is_right)
        return right / rows, np.bincount(question, trusted) / rows


@dataclass(frozen=True)
class Margin:
    """The decisions that are trusted at one value of `accept`."""

    accept: float
    # Their share of all decisions, and how often they are right.
    answered: Bounded
    accuracy: Bounded

    def row(self) -> Row:
        """Return the entry of `by_margin` in the JSON output."""
        figures = columns("answered", self.answered) | columns("accuracy", self.accuracy)
        return {"accept": self.accept} | figures


def by_margin(answers: Codes, question: Ints | None = None) -> list[Margin]:
    """Return the figures at each `accept` that some vote reached, the lowest first.

    `answers` is by [row, agent]. Where several rows are replicas of one question, `question`
    gives each row's number, and the question is the unit. A row with nobody asked is left out.
    """
    is_asked = (answers != UNASKED).any(axis=1)
    if not is_asked.any():
        return []
    numbers = np.arange(len(answers)) if question is None else np.asarray(question)
    places = np.unique(numbers[is_asked], return_inverse=True)[1]
    outcomes, margins = Outcomes.of(answers[is_asked]), []
    for accept in outcomes.accepts():
        right, trusted = outcomes.trusted(accept, places)
        answered, accuracy = share(trusted), share(right, trusted)
        assert answered
        assert accuracy
        margins.append(Margin(accept, answered, accuracy))
    return margins


def as_setting(accept: float) -> float:
    """Return `accept` in two decimals. It is rounded down, since 0.67 would refuse 2 of 3."""
    return math.floor(100 * accept + ROUNDING) / 100


def some_of(margins: Sequence[Margin]) -> list[Margin]:
    """Return a few of the margins, from the lowest to the highest at even steps."""
    steps = np.linspace(0, len(margins) - 1, min(MOST_ROWS, len(margins)))
    return [margins[round(step)] for step in steps]


def margins_listing(margins: Sequence[Margin], title: str = "By the margin of the vote") -> Listing:
    """Return a row for each of a few margins."""
    rows = [
        [
            f"{as_setting(each.accept):g}",
            percentage(each.answered.value),
            percentage(each.accuracy.value),
            interval(each.accuracy),
        ]
        for each in some_of(margins)
    ]
    return Listing(title, ["accept", "trusted", "then right", "range"], rows, key=KEY)
