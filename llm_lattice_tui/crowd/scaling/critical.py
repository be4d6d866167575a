"""What each size shows at the critical temperature, and the exponents of its growth with size."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.crowd.scaling.peaks import TemperatureScan
from llm_lattice_tui.crowd.scaling.points import Point
from llm_lattice_tui.stats.estimate import Estimate

# The Binder cumulant U of a crowd in perfect order. Near T_c, the log-odds of disorder,
# ln((ORDERED − U)/U), are almost straight in T, where U itself bends sharply.
ORDERED = 2 / 3
# A size's window reaches this far in log-odds to either side of T_c, so it narrows as L^(−1/ν).
REACH = 1.5
# A parabola and one point to check it. A line through the sizes needs such a point too.
MIN_TEMPERATURES, MIN_SIZES = 4, 3
# A small lattice departs from scaling in a way that no replica shows. The errors allow this over L
# in the log-odds and in the logarithms of the slopes, of ⟨m²⟩ and of τ. That is about what exact
# enumeration gives for Ising's log-odds and their slope at L = 4 to 8.
CORRECTION = 1 / 3


@dataclass(frozen=True)
class Local:
    """A quantity at T_c, with the error that it would have if T_c were exact."""

    value: float
    noise: float
    shifts: Floats
    # The derivative by T, through which T_c's error enters.
    drift: float

    def carrying(self, critical: Estimate) -> Estimate:
        """Return the estimate with T_c's error. A shifted policy moves the curve and T_c alike."""
        noise = math.hypot(self.noise, self.drift * (critical.noise or 0))
        # τ has no shifted copies, and T_c's alone would be half of a move that cancels.
        shifts = self.shifts + self.drift * critical.shifts if len(self.shifts) else self.shifts
        return Estimate(self.value, noise, shifts)

    def averaged(self, other: "Local") -> "Local":
        """Return the mean of two quantities from the same runs, whose noise does not cancel."""
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Local(*((ours + theirs) / 2 for ours, theirs in pairs))

    def mapped(self, value: float, derivative: float) -> "Local":
        """Return a function of the quantity, given that function's value and derivative."""
        return Local(
            value, abs(derivative) * self.noise, derivative * self.shifts, derivative * self.drift
        )


@dataclass(frozen=True)
class SizeAtCritical:
    """What the lattices of one size show at T_c."""

    size: int
    log_odds: Local
    # The logarithms of ⟨|m|⟩ and of ⟨m²⟩.
    log_order: Local
    log_square: Local
    # The mean logarithm of two slopes in T: of those log-odds, and of −ln⟨|m|⟩. Both grow as
    # L^(1/ν), and on small lattices they tend to err in opposite directions.
    log_steepness: Local
    # None unless every temperature of the window has its τ.
    log_tau: Local | None

    @property
    def binder(self) -> Local:
        cumulant = ORDERED / (1 + math.exp(self.log_odds.value))
        odds = replace(self.log_odds, noise=math.hypot(self.log_odds.noise, CORRECTION / self.size))
        return odds.mapped(cumulant, -cumulant * (1 - cumulant / ORDERED))


def window(points: Sequence[Point], critical: float) -> list[Point]:
    """Return the unbroken stretch of one size's points that lie in the critical region."""
    points = [point for point in points if "binder" in point.estimates]
    grid = [point.temperature for point in points]
    if not grid or not grid[0] < critical < grid[-1]:
        return []
    odds = _log_odds(np.array([point.estimates["binder"].value for point in points]))
    outside = np.flatnonzero(np.abs(odds - np.interp(critical, grid, odds)) > REACH)
    first_hot = int(np.searchsorted(grid, critical))
    start = max(outside[outside < first_hot], default=-1) + 1
    stop = min(outside[outside >= first_hot], default=len(grid))
    return points[start:stop] if start < first_hot < stop else []


def _log_odds(binder: Floats) -> Floats:
    # A frozen crowd, or noise about 0, lands far outside any window.
    return np.log(np.maximum(ORDERED - binder, 1e-12) / np.maximum(binder, 1e-12))


def is_sound(point: Point) -> bool:
    """Return whether the runs were long enough for the point's error bars to hold."""
    return point.settled and not point.short and bool(point.estimates["binder"].noise)


def measure(near: list[Point], critical: float) -> SizeAtCritical | None:
    """Return one size's values at T_c from its window, unless noise hides a slope."""
    binder = TemperatureScan.of(near, "binder")
    derivative = -ORDERED / (binder.values * (ORDERED - binder.values))
    odds, steepness = _parabola(binder, _log_odds(binder.values), derivative, critical)
    order, fall = _logarithm(TemperatureScan.of(near, "abs_m"), critical)
    slopes = [steepness, fall.mapped(-fall.value, -1)]
    # The error of a logarithm holds only while the value is well clear of zero.
    if any(each.value < 3 * each.noise for each in slopes):
        return None
    first, second = (each.mapped(math.log(each.value), 1 / each.value) for each in slopes)
    tau = TemperatureScan.of(near, "tau")
    log_tau = _logarithm(tau, critical)[0] if len(tau.values) == len(near) else None
    square, _ = _logarithm(TemperatureScan.of(near, "m2"), critical)
    return SizeAtCritical(near[0].size, odds, order, square, first.averaged(second), log_tau)


def _logarithm(scan: TemperatureScan, critical: float) -> tuple[Local, Local]:
    return _parabola(scan, np.log(scan.values), 1 / scan.values, critical)


def _parabola(
    scan: TemperatureScan, values: Floats, derivative: Floats, critical: float
) -> tuple[Local, Local]:
    """Return the height and the slope at T_c of a parabola through a function of the scan."""
    response, noise = _least_squares(
        scan.temperatures - critical, values, scan.noise * np.abs(derivative), degree=2
    )
    height, slope, bend = (response @ values).tolist()
    shifts = response @ (scan.shifts * derivative).T
    return Local(height, noise[0], shifts[0], slope), Local(slope, noise[1], shifts[1], 2 * bend)


def refined(sizes: Sequence[SizeAtCritical], measured_at: float) -> Estimate | None:
    """Return the T at which the fitted Binder curves are level in L, if they steepen with L.

    Unlike a crossing between two grid points, this draws on every point of the windows.
    """
    tilt = growth({each.size: each.log_odds for each in sizes}, CORRECTION)
    if not tilt or tilt.drift <= 0:
        return None
    root = tilt.mapped(measured_at - tilt.value / tilt.drift, -1 / tilt.drift)
    return Estimate(root.value, root.noise, root.shifts)


def allowing_drift(level: Estimate, sizes: Sequence[SizeAtCritical]) -> Estimate:
    """Return the T of `refined` as an estimate of T_c, from the sizes as measured at that T.

    Small lattices cross away from T_c, by an amount that belongs to the model and not to its
    class. So a second fit leaves that amount free, and finds the T at which the log-odds are
    y + b/L. The error is the distance to that T and that T's own noise, in quadrature.
    """
    design = np.array([[-each.log_odds.drift, 1, 1 / each.size] for each in sizes])
    row = np.linalg.pinv(design)[0]
    distance = row @ [each.log_odds.value for each in sizes]
    noise = np.linalg.norm(row * [each.log_odds.noise for each in sizes])
    return replace(level, noise=max(level.noise or 0, math.hypot(distance, noise)))


def growth(logs: dict[int, Local], correction: float) -> Local | None:
    """Return the slope over ln L of values that may be off by correction/L, given enough sizes."""
    if len(logs) < MIN_SIZES:
        return None
    sizes = np.array([*logs])
    values, errors, shifts, drifts = (
        np.array([getattr(each, name) for each in logs.values()])
        for name in ("value", "noise", "shifts", "drift")
    )
    (_, row), (_, noise) = _least_squares(np.log(sizes), values, errors, degree=1)
    noise = math.hypot(noise, row @ (correction / sizes))
    return Local(float(row @ values), noise, row @ shifts, float(row @ drifts))


def _least_squares(x: Floats, y: Floats, noise: Floats, degree: int) -> tuple[Floats, list[float]]:
    """Return the matrix that turns y into a polynomial's coefficients, and their errors.

    The fit has no weights: errors from a few replicas are too rough for that, and would favour
    the smallest lattice. Points that scatter by more than their errors widen those of the fit.
    """
    design = np.vander(x, degree + 1, increasing=True)
    response: Floats = np.linalg.pinv(design).astype(np.float64)
    residual = np.eye(len(x)) - design @ response
    expected = max(float(np.sum(residual**2 @ noise**2)), np.finfo(float).tiny)
    excess = max(1, float(np.sum((residual @ y) ** 2)) / expected)
    return response, np.sqrt(excess * response**2 @ noise**2).tolist()
