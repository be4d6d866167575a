"""The exact mean time to unanimity. The number of agents at +1 is a birth-death chain."""

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.crowd import Start
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.physics.table import Protocol, Table

REDRAWS = 200
# Stand-ins for a rate of zero. A time that depends on which one is used is infinite.
FLOORS = (1e-300, 1e-250)


def log10_mean_time(table: Table, start: Start) -> float:
    """Return log₁₀ of the mean sweeps: ∞ if unanimity is not certain, −∞ if it is the start."""
    times = [_log_time(table.probability, start, floor) for floor in FLOORS]
    return float(times[0] / np.log(10)) if times[0] <= times[1] + 1e-3 else np.inf


def _log_time(probability: Floats, start: Start, floor: float) -> float:
    """Return ln of the mean time from the chain's Green function, whose terms are all positive.

    A linear solver loses every digit beyond about 10¹² sweeps.
    """
    size = len(probability)
    ups = np.arange(1, size)
    birth = np.log(np.maximum((size - ups) * probability[ups, 0, 1], floor))
    death = np.log(np.maximum(ups * probability[ups - 1, 1, 0], floor))
    resistance = np.concatenate([[0], np.cumsum(death - birth)])
    add = np.logaddexp.accumulate
    left, right = add(resistance)[:-1], add(resistance[::-1])[::-1][1:]
    stay = -birth - resistance[1:]
    below = right + add(left + stay)
    above = left + np.append(add((right + stay)[::-1])[::-1][1:], -np.inf)
    times = np.logaddexp(below, above) - np.logaddexp.reduce(resistance)
    if start == "random":
        from scipy.special import gammaln

        chances = gammaln(size + 1) - gammaln(ups + 1) - gammaln(size - ups + 1) - size * np.log(2)
        return float(np.logaddexp.reduce(times + chances))
    return float(times[size // 2 - 1]) if start == "split" else -np.inf


def exact_time(
    curve: AdoptionCurve, size: int, protocol: Protocol, start: Start
) -> Estimate | None:
    """Return log₁₀ of the mean time, with the error that the curve's own errors give it."""

    def log10_time(each: AdoptionCurve) -> float:
        return log10_mean_time(Table.of(each.everywhere(size), protocol), start)

    if not np.isfinite(value := log10_time(curve)):
        return None
    if (p_err := curve.p_err) is None or not p_err.any():
        return Estimate(value, None if p_err is None else 0.0)
    rng = np.random.default_rng(size)
    # The 68% point of the distance from the value, which also covers a lopsided spread.
    distances = np.sort([abs(log10_time(curve.redrawn(rng)) - value) for _ in range(REDRAWS)])
    err = float(distances[round(0.6827 * REDRAWS)])
    return Estimate(value, err if np.isfinite(err) else None)
