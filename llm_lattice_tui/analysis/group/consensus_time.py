"""The exact mean time to unanimity. The number of agents at +1 is a birth-death chain."""

import math
from dataclasses import replace

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.group.chains import batches, redraws, tables_of
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.crowd import Start
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.physics.table import Protocol, Table

# Stand-ins for a rate of zero. A time that depends on which one is used is infinite.
FLOORS = (1e-300, 1e-250)


def log10_mean_time(table: Table, start: Start) -> float:
    """Return log₁₀ of the mean sweeps: ∞ if unanimity is not certain, −∞ if it is the start."""
    return float(_log10_times(table.probability[None], start)[0])


def _log10_times(tables: Floats, start: Start) -> Floats:
    times = _log_times(tables, start, FLOORS[0])
    if tables.min() < FLOORS[1]:
        times = np.where(times <= _log_times(tables, start, FLOORS[1]) + 1e-3, times, np.inf)
    return np.asarray(times / np.log(10))


def _log_times(tables: Floats, start: Start, floor: float) -> Floats:
    """Return ln of each mean time from the chain's Green function, whose terms are all positive.

    A linear solver loses every digit beyond about 10¹² sweeps.
    """
    count, size = tables.shape[:2]
    ups = np.arange(1, size)
    # From here on, arrays go by [state, table].
    birth = np.log(np.maximum((size - ups) * tables[:, ups, 0, 1], floor)).T
    death = np.log(np.maximum(ups * tables[:, ups - 1, 1, 0], floor)).T
    resistance = np.vstack([np.zeros(count), np.cumsum(death - birth, axis=0)])
    add = np.logaddexp.accumulate
    left, right = add(resistance)[:-1], add(resistance[::-1])[::-1][1:]
    stay = -birth - resistance[1:]
    below = right + add(left + stay)
    above = left + np.vstack([add((right + stay)[::-1])[::-1][1:], np.full(count, -np.inf)])
    times = np.logaddexp(below, above) - np.logaddexp.reduce(resistance)
    if start == "random":
        from scipy.special import gammaln

        chances = gammaln(size + 1) - gammaln(ups + 1) - gammaln(size - ups + 1) - size * np.log(2)
        return np.asarray(np.logaddexp.reduce(times + chances[:, None]))
    return np.asarray(times[size // 2 - 1]) if start == "split" else np.full(count, -np.inf)


def first_label_wins(curve: AdoptionCurve, size: int, protocol: Protocol) -> float:
    """Return the chance that a group which starts split is first unanimous at the first label."""
    table, ups = tables_of([curve], size, protocol)[0], np.arange(1, size)
    birth = np.log(np.maximum((size - ups) * table[ups, 0, 1], FLOORS[0]))
    death = np.log(np.maximum(ups * table[ups - 1, 1, 0], FLOORS[0]))
    resistance = np.append(0, np.cumsum(death - birth))
    below, whole = np.logaddexp.reduce(resistance[: size // 2]), np.logaddexp.reduce(resistance)
    return float(np.exp(below - whole))


def exact_time(
    curve: AdoptionCurve, size: int, protocol: Protocol, start: Start
) -> Estimate | None:
    """Return log₁₀ of the mean time, with the error that the curve's own errors give it."""
    value = float(_log10_times(tables_of([curve], size, protocol), start)[0])
    if not np.isfinite(value):
        return None
    if not (others := redraws(curve, size)):
        return Estimate(value, None if curve.p_err is None else 0.0)
    times = [_log10_times(tables_of(some, size, protocol), start) for some in batches(others, size)]
    # The 68% point of the distance from the value, which also covers a lopsided spread.
    err = float(np.sort(np.abs(np.concatenate(times) - value))[round(0.6827 * len(others))])
    return Estimate(value, err if np.isfinite(err) else None)


def time_with_open_ends(
    curve: AdoptionCurve, beta: float, size: int, protocol: Protocol, start: Start
) -> Estimate | None:
    """Return `exact_time` of a curve that stops short of m = ±1, with an error that covers that.

    The time takes the curve as level beyond its ends. Its error gains the distance to the time of
    a curve that goes on as a tanh with this β.
    """
    level = exact_time(curve, size, protocol, start)
    if not level or level.noise is None:
        return level
    known = np.isfinite(curve.policy.p_up)
    measured, logits = curve.m[known], curve.policy.logit[known]
    m = np.union1d(measured, [-1, 1])
    nearest = m.clip(measured[0], measured[-1])
    logit = logits[np.searchsorted(measured, nearest)] + 2 * beta * (m - nearest)
    continued = AdoptionCurve(m, Policy(logit, np.zeros(len(m))))
    other = float(_log10_times(tables_of([continued], size, protocol), start)[0])
    if not math.isfinite(other):
        return None
    return replace(level, noise=math.hypot(level.noise, other - level.value))
