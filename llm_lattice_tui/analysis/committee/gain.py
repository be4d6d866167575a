"""What a gain in accuracy shows, and how many questions it takes to show one."""

import math
from collections.abc import Sequence
from typing import Literal, get_args

from llm_lattice_tui.analysis.committee.shares import Bounded, difference
from llm_lattice_tui.arrays import Floats

# Accuracies that surely differ by less than this are the same.
SAME = 0.02
# The advice on the number of questions is for finding a gain of this size, four times in five.
WORTHWHILE = 0.05
# That takes a gain of so many standard errors: 1.96 for the interval and 0.84 for the power.
SIGMAS = 2.8
Verdict = Literal["better", "worse", "same", "undecided"]
VERDICTS = get_args(Verdict)


def verdict_of(gain: Bounded) -> Verdict:
    """Return what a gain's interval shows."""
    if gain.low > 0:
        return "better"
    if gain.high < 0:
        return "worse"
    return "same" if max(-gain.low, gain.high) < SAME else "undecided"


def questions_needed(differences: Floats) -> int:
    """Return how many questions would show a worthwhile gain, from paired differences so far.

    One imagined difference of 1 keeps a few questions without any from promising too much.
    """
    mean_square = (float(differences @ differences) + 1) / (len(differences) + 1)
    # Whole questions are won or lost, so even a gain without any loss has this much scatter.
    mean_square = max(mean_square, WORTHWHILE)
    return 10 * math.ceil(mean_square * (SIGMAS / WORTHWHILE) ** 2 / 10)


def gains_of_many(pairs: Sequence[tuple[Floats, Floats]]) -> list[Bounded]:
    """Return the gain in each pair of scores, with intervals that have Holm's correction.

    Bonferroni's correction covers the pairs that are still open, and shrinks as pairs are decided.
    """
    gains: dict[int, Bounded] = {}
    still_open = list(range(len(pairs)))
    while still_open:
        for index in still_open:
            gain = difference(*pairs[index], tests=len(still_open))
            assert gain, "each pair shares a question"
            gains[index] = gain
        undecided = [index for index in still_open if gains[index].low <= 0 <= gains[index].high]
        if undecided == still_open:
            break
        still_open = undecided
    return [gains[index] for index in range(len(pairs))]
