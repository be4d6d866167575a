"""Designs compared in pairs, on the questions that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from llm_lattice_tui.base.text import shortened
from llm_lattice_tui.kinds.committee.scoring.ranges import points
from llm_lattice_tui.kinds.committee.scoring.summary import Summary, paired_scores
from llm_lattice_tui.report.document import Listing
from llm_lattice_tui.stats.estimate import Row, columns
from llm_lattice_tui.stats.shares import Bounded, gains_of_many, verdict_of

MOST_SENTENCES = 3
# A longer table of pairs stands only in a full report.
MOST_ROWS = 6
FINDINGS = {
    "better": "On the same questions, {design} beats {against}",
    "worse": "On the same questions, {design} does worse than {against}",
    "same": "On the same questions, {design} does as well as {against}",
    "undecided": "These questions cannot tell whether {design} beats {against}",
}


@dataclass(frozen=True)
class Pair:
    design: str
    against: str
    gain: Bounded
    questions: int

    def row(self) -> Row:
        names = {"design": self.design, "against": self.against, "questions": self.questions}
        return names | columns("gain", self.gain) | {"verdict": verdict_of(self.gain)}

    def sentence(self) -> str:
        design, against = shortened(self.design, 28), shortened(self.against, 28)
        finding = FINDINGS[verdict_of(self.gain)].format(design=design, against=against)
        return f"{finding}: the difference is {points(self.gain, ' points')}."


def pairs_answer(pairs: Sequence[Pair]) -> list[str]:
    """Return a sentence on each pair, or of many pairs on the clearest differences."""
    if len(pairs) <= MOST_SENTENCES:
        return [pair.sentence() for pair in pairs]
    clear = [pair for pair in pairs if verdict_of(pair.gain) in ("better", "worse")]
    differ = f"{len(clear)} clearly differ" if len(clear) > 1 else "1 clearly differs"
    count = f"Of {len(pairs)} pairs of designs, {differ if clear else 'none can be told apart'}."
    largest = sorted(clear, key=lambda pair: -abs(pair.gain.value))[: MOST_SENTENCES - 1]
    return [count, *(pair.sentence() for pair in largest)]


def pairs_of(designs: Sequence[tuple[str, Summary]]) -> list[Pair]:
    """Return the gains of later designs over earlier ones. All answer one file's questions."""
    scores = {
        (design, against): paired_scores(ours, theirs)
        for (against, theirs), (design, ours) in combinations(designs, 2)
    }
    scores = {names: both for names, both in scores.items() if len(both[0])}
    gains = gains_of_many([*scores.values()])
    return [
        Pair(*names, gain, len(both[0]))
        for (names, both), gain in zip(scores.items(), gains, strict=True)
    ]


def pairs_listing(pairs: Sequence[Pair]) -> Listing:
    rows = [
        [
            shortened(each.design, 28),
            verdict_of(each.gain),
            shortened(each.against, 28),
            points(each.gain),
        ]
        for each in pairs
    ]
    headings = ["design", "is", "against", "gain in points (95% interval)"]
    key = "With Holm's correction, the intervals hold for all pairs together." * (len(pairs) > 1)
    title = "Designs in pairs, on the same questions"
    return Listing(title, headings, rows, key=key, detail=len(pairs) > MOST_ROWS)
