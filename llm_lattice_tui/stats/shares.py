"""Shares of questions and their paired differences, with intervals, and what a gain shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, get_args

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.stats.estimate import Estimate

CONFIDENCE = 0.95
# Leaving out one of so many groups of questions at a time gives the jackknife's error.
JACKKNIFE_GROUPS = 100
# Accuracies that surely differ by less than this are the same.
SAME = 0.02
# The advice on the number of questions is for finding a gain of this size, four times in five.
WORTHWHILE = 0.05
POWER = 0.8
Verdict = Literal["better", "worse", "same", "undecided"]
VERDICTS = get_args(Verdict)


@dataclass(frozen=True, kw_only=True)
class Bounded(Estimate):
    """An estimate with the ends of its 95% interval."""

    low: float
    high: float


def share(events: Floats, among: Floats | None = None, *, tests: int = 1) -> Bounded | None:
    """Return Σ events / Σ among, from one value between 0 and 1 for each question.

    Without `among` it is the mean. For values of 0 and 1 the interval is Clopper and Pearson's
    exact one, and with several `tests` it has Bonferroni's correction. The result is None if
    `among` is 0 throughout.
    """
    among = np.ones(len(events)) if among is None else among
    if not (total := float(among.sum())) > 0:
        return None
    value = min(1.0, float(events.sum()) / total)
    # Half a question at 0 and half a question at 1 give an error to a share with no event.
    mean = (value * total + 0.5) / (total + 1)
    squares = float(((events - mean * among) ** 2).sum()) + (mean**2 + (1 - mean) ** 2) / 2
    error = math.sqrt(squares / (total + 1) / (total + 2))
    tail = (1 - CONFIDENCE) / 2 / tests
    low = _lower_bound(events, among, tail)
    high = 1 - _lower_bound((among - events).clip(0), among, tail)
    return Bounded(value, error, low=min(low, value), high=max(high, value))


def _lower_bound(events: Floats, among: Floats, tail: float) -> float:
    """Return Gaffke's bound, which extends Clopper and Pearson's to values between 0 and 1.

    One imagined question without an event joins the sample, and each question gets an
    exponentially distributed weight. The bound is a quantile of the weighted share.
    """
    from scipy.optimize import brentq
    from scipy.special import betainc

    def chance_below(bound: float) -> float:
        excess = np.append(events - bound * among, -bound)
        above, below = excess[excess > 1e-100], -excess[excess < -1e-100]
        if not len(above):
            return 1.0
        if not len(below):
            return 0.0
        # Each side's weighted sum is taken for a gamma variable, which is exact for equal terms.
        up, down = above @ above / above.sum(), below @ below / below.sum()
        return float(betainc(above.sum() / up, below.sum() / down, down / (up + down)))

    if chance_below(0) > tail:
        return 0.0
    return float(brentq(lambda bound: chance_below(bound) - tail, 0, 1, xtol=1e-9))


def difference(ours: Floats, theirs: Floats, *, tests: int = 1) -> Bounded | None:
    """Return the mean of `ours` − `theirs`, in pairs on the same questions."""
    half = share((1 + ours - theirs) / 2, tests=tests)
    if half is None or half.noise is None:
        return None
    value = float(np.mean(ours - theirs))
    return Bounded(value, 2 * half.noise, low=2 * half.low - 1, high=2 * half.high - 1)


def with_interval(value: float, error: float, degrees: int) -> Bounded:
    """Return an estimate whose interval is Student's, for an error with so many degrees."""
    from scipy.special import stdtrit

    reach = float(stdtrit(degrees, (1 + CONFIDENCE) / 2)) * error
    return Bounded(value, error, low=value - reach, high=value + reach)


def jackknifed(value: float, left_out: list[float]) -> Bounded:
    """Return an estimate from its values with each group of questions left out in turn."""
    degrees = len(left_out) - 1
    return with_interval(value, float(np.std(left_out)) * math.sqrt(degrees), degrees)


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
