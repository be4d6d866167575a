"""How far apart two policies are."""

import math

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.group import AdoptionCurve


def variances(curve: AdoptionCurve) -> Floats:
    """Return the unbiased variance of each probability, or NaN where there is only one reply."""
    if (tallies := curve.policy.tallies) is None:
        return np.zeros(len(curve.m)) if curve.p_err is None else curve.p_err**2
    p, n = curve.policy.p_up, tallies[:, :2].sum(axis=1)
    return np.asarray(p * (1 - p) / np.where(n > 1, n - 1, np.nan))


def doubt(one: AdoptionCurve, other: AdoptionCurve) -> Floats:
    """Return a cautious variance of the curves' difference, as few replies often agree by luck."""
    spread = np.fmax(*(each.policy.p_up * (1 - each.policy.p_up) for each in (one, other)))
    tallies = [each.policy.tallies for each in (one, other) if each.policy.tallies is not None]
    return np.asarray(spread * sum(1 / np.maximum(1, each[:, :2].sum(axis=1)) for each in tallies))


def distance(gaps: Floats, noise: Floats, cautious: Floats, fitted: int = 0) -> Estimate | None:
    """Return the root mean square of differences in probability, less what noise adds to it.

    `noise` is the variance of each difference, and `cautious` a larger one that gives the error.
    """
    known = np.isfinite(gaps + noise)
    gaps, noise, cautious = gaps[known], noise[known], np.fmax(noise, cautious)[known]
    count = len(gaps)
    if count <= fitted:
        return None
    square = max(0.0, float(np.mean(gaps**2) - noise.mean() * (1 - fitted / count)))
    spread = math.sqrt(4 * gaps**2 @ cautious + 2 * cautious @ cautious) / count
    return Estimate(round(math.sqrt(square), 6), math.sqrt(square + spread) - math.sqrt(square))
