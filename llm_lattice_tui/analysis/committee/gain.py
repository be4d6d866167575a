"""What a gain in accuracy shows, and how many questions it takes to show one."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, get_args

from llm_lattice_tui.analysis.committee.shares import CONFIDENCE, Bounded, difference
from llm_lattice_tui.arrays import Floats

# Accuracies that surely differ by less than this are the same.
SAME = 0.02
# The advice on the number of questions is for finding a gain of this size, four times in five.
WORTHWHILE = 0.05
POWER = 0.8
Verdict = Literal["better", "worse", "same", "undecided"]
VERDICTS = get_args(Verdict)


def verdict_of(gain: Bounded) -> Verdict:
    """Return what a gain's interval shows."""
    if gain.low > 0:
        return "better"
    if gain.high < 0:
        return "worse"
    return "same" if max(-gain.low, gain.high) < SAME else "undecided"


def questions_needed(differences: Floats, rivals: int = 1) -> int:
    """Return how many questions would show a worthwhile gain, from paired differences so far.

    One imagined difference of 1 keeps a few questions without any from promising too much.
    A gain must be clear against each of the `rivals`, so the chance of a miss is shared among them.
    """
    mean_square = (float(differences @ differences) + 1) / (len(differences) + 1)
    # Whole questions are won or lost, so even a gain without any loss has this much scatter.
    mean_square = max(mean_square, WORTHWHILE)
    # With one rival, the gain must be 2.8 standard errors: 1.96 for the interval, 0.84 for power.
    quantile = NormalDist().inv_cdf
    sigmas = round(quantile((1 + CONFIDENCE) / 2) + quantile(POWER ** (1 / rivals)), 2)
    return 10 * math.ceil(mean_square * (sigmas / WORTHWHILE) ** 2 / 10)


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
