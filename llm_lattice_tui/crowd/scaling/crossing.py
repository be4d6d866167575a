"""The critical temperature, from where the Binder cumulants of different sizes cross."""

import math

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.crowd.scaling.peaks import TemperatureScan
from llm_lattice_tui.crowd.scaling.points import Point
from llm_lattice_tui.stats.estimate import Estimate

# The curves of a biased policy touch by noise alone. So the largest lattice must lie above the
# smallest on the cold side and below it on the hot side, each by this many σ over all its points.
SIGNIFICANT = 3.5
# Errors from few replicas are sometimes far too small, so no one point may count for more.
MAX_SIGMAS_PER_POINT = 4.0
POINTS_PER_SIDE = 2
# Curves also cross, and significantly, where a field fades faster than short-range correlation.
# But only at a transition does χ grow there, as L^(7/4) for Ising; this is the least that counts.
MIN_CHI_EXPONENT = 1.0
# The known transitions have Binder cumulants between these two, which are clearly off them.
DISORDERED, FROZEN = 0.4, 0.65


def critical_temperature(by_size: dict[int, list[Point]]) -> Estimate | None:
    """Return the weighted mean of each size's crossing with the largest, if they really cross."""
    *smaller, largest = sorted(by_size)
    gaps = [_binder_gap(by_size[size], by_size[largest]) for size in smaller]
    if not gaps or not _significant(gaps[0]):
        return None
    gaps = [gap for gap in gaps if _significant(gap)]
    rng = np.random.default_rng(0)
    roots = np.array([_roots(gap, gap.values[None])[0] for gap in gaps])
    spreads = np.array([_roots(gap, gap.resampled(rng)).std() for gap in gaps])
    weights = np.maximum(spreads, 1e-12) ** -2
    weights /= weights.sum()
    value = float(weights @ roots)
    grid = gaps[0].temperatures
    nearest = grid[np.abs(grid - value).argmin()]
    small, large = (_chi(by_size[size], nearest) for size in (smaller[0], largest))
    if large <= small * (largest / smaller[0]) ** MIN_CHI_EXPONENT:
        return None
    step = np.diff(grid)[np.clip(np.searchsorted(grid, value), 1, len(grid) - 1) - 1]
    # The crossings share the largest lattice, so their errors do not average away. They also
    # drift with size, and a straight line between two grid points may miss the true one.
    noise = math.sqrt((weights @ spreads) ** 2 + weights @ (roots - value) ** 2 + step**2 / 12)
    shifts = weights @ np.array([_roots(gap, gap.values + gap.shifts) for gap in gaps]) - value
    return Estimate(value, noise, shifts)


def what_to_add(by_size: dict[int, list[Point]]) -> str:
    """Return what a study of unbiased agents needs, if its Binder curves do not cross."""
    needs = "Any T_c and its exponents need"
    if len(by_size) < 2:
        return f"{needs} more sizes: two for T_c, and three for the exponents."
    small, large = by_size[min(by_size)], by_size[max(by_size)]
    if any(point.too_short or point.unsettled for point in small + large):
        return f"{needs} longer runs."
    gap = _binder_gap(small, large)
    scores = _z_scores(gap, gap.values)
    lead = scores.sum() / max(1, len(scores)) ** 0.5
    cumulants = TemperatureScan.of(large, "binder").values.tolist() or [math.nan]
    # The ends of the grid decide too: on a coarse one, only one side of a crossing may show.
    if cumulants[0] < DISORDERED or (lead < -SIGNIFICANT and cumulants[0] < FROZEN):
        return f"{needs} lower temperatures: add some below {large[0].temperature:g}."
    if cumulants[-1] > FROZEN or (lead > SIGNIFICANT and cumulants[-1] > DISORDERED):
        return f"{needs} higher temperatures: add some above {large[-1].temperature:g}."
    return f"{needs} more temperatures where the agreement fades, or longer runs."


def _chi(points: list[Point], temperature: float) -> float:
    chi = next(p for p in points if p.temperature == temperature).estimates.get("chi_abs")
    return chi.value if chi else 0


def _binder_gap(small: list[Point], large: list[Point]) -> TemperatureScan:
    """Return the large lattice's cumulant minus the small one's, where both have an error bar."""

    def measured(points: list[Point]) -> set[float]:
        binders = {point.temperature: point.estimates.get("binder") for point in points}
        return {at for at, binder in binders.items() if binder and binder.noise is not None}

    shared = measured(small) & measured(large)
    low, high = (
        TemperatureScan.of([p for p in side if p.temperature in shared], "binder")
        for side in (small, large)
    )
    noise = np.hypot(low.noise, high.noise)
    return TemperatureScan(
        low.temperatures, high.values - low.values, noise, high.shifts - low.shifts
    )


def _z_scores(gap: TemperatureScan, values: Floats) -> Floats:
    # The floor keeps the rounding errors of two frozen lattices from counting as a difference.
    return np.clip(
        values / np.maximum(gap.noise, 1e-9), -MAX_SIGMAS_PER_POINT, MAX_SIGMAS_PER_POINT
    )


def _significant(gap: TemperatureScan) -> bool:
    scores = _z_scores(gap, gap.values)
    return any(
        min(scores[:cold].sum() / cold**0.5, -scores[cold:].sum() / (len(scores) - cold) ** 0.5)
        > SIGNIFICANT
        for cold in range(POINTS_PER_SIDE, len(scores) - POINTS_PER_SIDE + 1)
    )


def _roots(gap: TemperatureScan, rows: Floats) -> Floats:
    """Return for each row the change of sign that best parts the cold side from the hot."""
    index = np.cumsum(_z_scores(gap, rows), axis=1)[:, :-1].argmax(axis=1)
    above, below = (rows[np.arange(len(rows)), index + side] for side in (0, 1))
    share = np.clip(above / np.maximum(above - below, 1e-300), 0, 1)
    return np.asarray(gap.temperatures[index] + share * np.diff(gap.temperatures)[index])
