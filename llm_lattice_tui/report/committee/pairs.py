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
MOST_SENTENCES = 3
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
    count = f"Of {len(pairs)} pairs of designs, {len(clear) or 'none'} clearly differ."
    largest = sorted(clear, key=lambda pair: -abs(pair.gain.value))[: MOST_SENTENCES - 1]
    return [count, *(pair.sentence() for pair in largest)]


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
