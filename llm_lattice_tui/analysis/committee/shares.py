"""Shares and differences over a sample of questions, each with its 95% interval.

Replicas and agents on one question are alike, so the question is the unit of every error.
"""

import math
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.arrays import Floats

CONFIDENCE = 0.95


@dataclass(frozen=True, kw_only=True)
class Bounded(Estimate):
    """An estimate with the ends of its 95% interval."""

    low: float
    high: float


def share(events: Floats, among: Floats | None = None) -> Bounded | None:
    """Return Σ events / Σ among, from one value between 0 and 1 for each question.

    Without `among` it is the mean. Half a question at 0 and half a question at 1 are added for the
    error and the interval, which for values of 0 and 1 gives Jeffreys' interval. So a share with
    no event has an upper bound. The result is None if `among` is 0 throughout.
    """
    from scipy.special import betaincinv

    among = np.ones(len(events)) if among is None else among
    if not (total := float(among.sum())) > 0:
        return None
    value = min(1.0, float(events.sum()) / total)
    mean = (value * total + 0.5) / (total + 1)
    squares = float(((events - mean * among) ** 2).sum()) + (mean**2 + (1 - mean) ** 2) / 2
    variance = squares / (total + 1) / (total + 2)
    # The beta distribution with that mean and variance.
    weight = mean * (1 - mean) / variance - 1
    tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    low, high = betaincinv(weight * mean, weight * (1 - mean), tails).tolist()
    return Bounded(value, math.sqrt(variance), low=min(low, value), high=max(high, value))


def difference(ours: Floats, theirs: Floats) -> Bounded | None:
    """Return the mean of `ours` − `theirs`, in pairs on the same questions."""
    half = share((1 + ours - theirs) / 2)
    if half is None or half.noise is None:
        return None
    value = float(np.mean(ours - theirs))
    return Bounded(value, 2 * half.noise, low=2 * half.low - 1, high=2 * half.high - 1)


def with_interval(value: float, error: float, degrees: int) -> Bounded:
    """Return an estimate whose interval is Student's, for an error with so many degrees."""
    from scipy.special import stdtrit

    reach = float(stdtrit(degrees, (1 + CONFIDENCE) / 2)) * error
    return Bounded(value, error, low=value - reach, high=value + reach)
