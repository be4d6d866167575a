"""Designs of a committee set against each other, in pairs on the same questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from llm_lattice_tui.analysis.committee.gain import verdict_of
from llm_lattice_tui.analysis.committee.shares import Bounded
from llm_lattice_tui.analysis.committee.summary import Summary, paired_gain
from llm_lattice_tui.analysis.estimate import columns
from llm_lattice_tui.analysis.results import Row
from llm_lattice_tui.report.committee.listings import points
from llm_lattice_tui.report.listings import Listing
from llm_lattice_tui.text import shortened

# Up to so many designs are compared in every pair. More are each set against the first.
ALL_PAIRS = 4


@dataclass(frozen=True)
class Pair:
    design: str
    against: str
    gain: Bounded
    questions: int

    def row(self) -> Row:
        names = {"design": self.design, "against": self.against, "questions": self.questions}
        return names | columns("gain", self.gain) | {"verdict": verdict_of(self.gain)}


def pairs_of(designs: Sequence[tuple[str, Summary]]) -> list[Pair]:
    """Return the gains of later designs over earlier ones. All answer one file's questions."""
    chosen = [*combinations(designs[:ALL_PAIRS], 2)]
    if len(designs) > ALL_PAIRS:
        chosen = [(designs[0], other) for other in designs[1:]]
    pairs = []
    for (against, theirs), (design, ours) in chosen:
        gain, questions = paired_gain(ours, theirs)
        if gain:
            pairs.append(Pair(design, against, gain, questions))
    return pairs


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
    return Listing("Designs in pairs, on the same questions", headings, rows)
