"""A group as an exact chain: its time to consensus, and its chance of a flip."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from llm_lattice_tui.agents.curve import AdoptionCurve, everywhere
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.preset.grid import Start
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.stats.estimate import Estimate

REDRAWS = 200
# So many situations are held in memory at once.
BATCH = 250_000
# Stand-ins for a rate of zero. A time that depends on which one is used is infinite.
FLOORS = (1e-300, 1e-250)
# The error of the inversion is exp(−damping), and its alternating series is averaged over so many
# partial sums. The rough pair is good to about 0.001, which serves for the redraws of a curve.
FINE, ROUGH = (21.0, 20), (9.0, 6)
# The mean of the others is taken at so many points for the spinodal.
SPINODAL_POINTS = 2001


def redraws(curve: AdoptionCurve, size: int) -> list[AdoptionCurve]:
    """Return random curves that the measurement would equally allow, or none if it has no error."""
    if (p_err := curve.p_err) is None or not p_err.any():
        return []
    rng = np.random.default_rng(size)
    return [curve.redrawn(rng) for _ in range(REDRAWS)]


def batches(curves: Sequence[AdoptionCurve], size: int) -> list[Sequence[AdoptionCurve]]:
    """Return the curves in runs whose tables fit in memory together."""
    step = max(1, BATCH // size)
    return [curves[first : first + step] for first in range(0, len(curves), step)]


def tables_of(curves: Sequence[AdoptionCurve], size: int, protocol: Protocol) -> Floats:
    """Return the probabilities of an update by [curve, others at +1, before, after]."""
    table = Table.of(everywhere(curves, size), replace(protocol, shuffle_labels=False))
    tables = table.probability.reshape(len(curves), size, 2, 2)
    return (tables + tables[:, ::-1, ::-1, ::-1]) / 2 if protocol.shuffle_labels else tables


def log10_mean_time(table: Table, start: Start) -> float:
    """Return log₁₀ of the mean sweeps: ∞ if unanimity is not certain, −∞ if it is the start."""
    return float(_log10_times(table.probability[None], start)[0])


def _log10_times(tables: Floats, start: Start) -> Floats:
    times = _log_times(tables, start, FLOORS[0])
    if tables.min() < FLOORS[1]:
        times = np.where(times <= _log_times(tables, start, FLOORS[1]) + 1e-3, times, np.inf)
    return np.asarray(times / np.log(10))


def _log_rates(tables: Floats, floor: float) -> tuple[Floats, Floats]:
    """Return ln of the chain's rate of birth and of its resistance, both by [state, table]."""
    count, size = tables.shape[:2]
    ups = np.arange(1, size)
    birth = np.log(np.maximum((size - ups) * tables[:, ups, 0, 1], floor)).T
    death = np.log(np.maximum(ups * tables[:, ups - 1, 1, 0], floor)).T
    return birth, np.vstack([np.zeros(count), np.cumsum(death - birth, axis=0)])


def _log_times(tables: Floats, start: Start, floor: float) -> Floats:
    """Return ln of each mean time from the chain's Green function, whose terms are all positive.

    A linear solver loses every digit beyond about 10¹² sweeps.
    """
    count, size = tables.shape[:2]
    birth, resistance = _log_rates(tables, floor)
    add = np.logaddexp.accumulate
    left, right = add(resistance)[:-1], add(resistance[::-1])[::-1][1:]
    stay = -birth - resistance[1:]
    below = right + add(left + stay)
    above = left + np.vstack([add((right + stay)[::-1])[::-1][1:], np.full(count, -np.inf)])
    times = np.logaddexp(below, above) - np.logaddexp.reduce(resistance)
    if start == "random":
        from scipy.special import gammaln

        ups = np.arange(1, size)
        chances = gammaln(size + 1) - gammaln(ups + 1) - gammaln(size - ups + 1) - size * np.log(2)
        return np.asarray(np.logaddexp.reduce(times + chances[:, None]))
    return np.asarray(times[size // 2 - 1]) if start == "split" else np.full(count, -np.inf)


def first_label_wins(curve: AdoptionCurve, size: int, protocol: Protocol) -> float:
    """Return the chance that a group which starts split is first unanimous at the first label."""
    resistance = _log_rates(tables_of([curve], size, protocol), FLOORS[0])[1][:, 0]
    below, whole = np.logaddexp.reduce(resistance[: size // 2]), np.logaddexp.reduce(resistance)
    return float(np.exp(below - whole))


def exact_time(
    curve: AdoptionCurve, size: int, protocol: Protocol, start: Start
) -> Estimate | None:
    """Return log₁₀ of the mean time, with the error of the curve and of its interpolation."""
    value = float(_log10_times(tables_of([curve], size, protocol), start)[0])
    if not np.isfinite(value):
        return None
    if curve.p_err is None:
        return Estimate(value, None)
    straight = _log10_times(tables_of([curve.straightened(size)], size, protocol), start)
    err = abs(float(straight[0]) - value)
    if others := redraws(curve, size):
        tables = (tables_of(some, size, protocol) for some in batches(others, size))
        times = np.concatenate([_log10_times(each, start) for each in tables])
        # The 68% point of the distance from the value, which also covers a lopsided spread.
        err = math.hypot(err, np.sort(np.abs(times - value))[round(0.6827 * len(others))])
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


def mirrored(tables: Floats) -> Floats:
    """Return tables by […, others at +1, before, after] with the two labels exchanged."""
    return tables[..., ::-1, ::-1, ::-1]


def flip_chance(tables: Floats, stubborn: Ints, sweeps: int, *, rough: bool = False) -> Floats:
    """Return the chance that stubborn agents at +1 flip the rest, who all start at −1.

    `tables` has the probabilities of an update by [table, others at +1, before, after]. `stubborn`
    and the result go by [table, number of stubborn agents tried].
    """
    size = tables.shape[1]
    rates, weights = _inversion(sweeps * size, size, rough=rough)
    rest, table = size - stubborn, np.arange(len(tables))[:, None]
    discount = np.expm1(rates)
    passage = np.ones((*stubborn.shape, len(rates)), complex)
    # One minus the generating function of the last step, which keeps its digits near 1.
    shortfall = np.zeros_like(passage)
    for won in range(int(rest.max()) // 2 + 1):
        ups, ahead = np.minimum(stubborn + won, size - 1), won <= rest // 2
        rise = np.where(ahead, (1 - won / rest) * tables[table, ups, 0, 1], 1)
        fall = won / rest * tables[table, ups - 1, 1, 0]
        delay = discount * ahead[..., None] + (fall * ahead)[..., None] * shortfall
        inverse = 1 / (rise[..., None] + delay)
        shortfall = delay * inverse
        passage *= rise[..., None] * inverse
    return np.asarray((passage @ weights).real.clip(0, 1))


def _inversion(updates: int, size: int, *, rough: bool) -> tuple[Floats, Floats]:
    """Return where to take the generating function, as −ln u, and the weight of each value."""
    damping, averaged = ROUGH if rough else FINE
    # The time to flip is sharper in a larger group, and needs more terms.
    plain = averaged + round(math.sqrt(size) * (0.3 if rough else 2))
    if updates <= 4 * (plain + averaged):
        shares = np.append(np.ones(updates), 0.5)
    else:
        binomial = [math.comb(averaged, n) / 2**averaged for n in range(averaged + 1)]
        shares = np.append(np.ones(plain), np.cumsum(binomial)[::-1])
    shares[0] = 0.5
    terms = np.arange(len(shares))
    rates = (damping / 2 + 1j * np.pi * terms) / updates
    return rates, math.exp(damping / 2) / updates * shares * (-1.0) ** terms / -np.expm1(-rates)


def fewest_stubborn(tables: Floats, sweeps: int, *, rough: bool = False) -> Floats:
    """Return, by table, the fewest stubborn agents who flip the rest with probability ½.

    The result is infinite where half the group cannot. The search tries evenly spread numbers, and
    then looks between the first that flips the rest and the one before it.
    """
    count, half = len(tables), tables.shape[1] // 2
    tried = np.arange(half + 1) if half <= 50 else np.linspace(0, half, 21).astype(int)
    numbers = np.tile([0, half // 2, half] if rough else tried, (count, 1))
    fails, flips = np.full(count, -1), np.full(count, half + 1)
    steps = np.array([0.5]) if rough else np.linspace(0, 1, 12)[1:-1]
    searched = np.arange(count)
    while len(searched):
        enough = flip_chance(tables[searched], numbers, sweeps, rough=rough).round(7) >= 0.5
        first = np.minimum(flips[searched], np.where(enough, numbers, half + 1).min(axis=1))
        before = np.where(numbers < first[:, None], numbers, -1).max(axis=1)
        flips[searched], fails[searched] = first, np.maximum(fails[searched], before)
        (searched,) = np.nonzero(flips - fails > 1)
        low, high = fails[searched, None], flips[searched, None]
        numbers = low + 1 + ((high - low - 1) * steps).astype(int)
    return np.where(flips > half, np.inf, flips)


def spinodal(tables: Floats) -> Floats:
    """Return, by table, the share of stubborn agents that flips an endless group in endless time.

    A share z is held up where the rest come to a stand before half of them are won over. With a
    share y of all agents at +1, and a chance P of holding +1 there, that is so for z from 2y − 1
    to (y − P)/(1 − P). The result is the first z that nothing holds up, or infinite above ½.
    """
    y = np.linspace(0, 1, tables.shape[1])
    rise, fall = tables[..., 0, 1], tables[..., 1, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        held_up = np.where(rise > 0, y - (1 - y) * rise / fall, y)
    reach = np.maximum.accumulate(held_up.clip(0), axis=1)
    free = reach[:, :-1] < 2 * y[1:] - 1
    shares = reach[np.arange(len(tables)), free.argmax(axis=1)]
    return np.where(free.any(axis=1) & (shares <= 0.5), shares.round(6), np.inf)
