"""The peak of χ at each size, and the exponent γ/ν of its growth (lattice paper, Appendix C)."""

import math
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.crowd.scaling.points import Point
from llm_lattice_tui.stats.estimate import Estimate

RESAMPLES = 400
# A peak whose two neighbours are both lower than this share of it falls between the grid's points.
RESOLVED = 0.7


@dataclass(frozen=True)
class TemperatureScan:
    """One observable over temperature, at one size."""

    temperatures: Floats
    values: Floats
    # NaN where there is no error bar.
    noise: Floats
    # [shifted copy, temperature]
    shifts: Floats

    @classmethod
    def of(cls, points: list[Point], name: str) -> "TemperatureScan":
        found = {
            each.temperature: each.estimates[name] for each in points if name in each.estimates
        }
        estimates = list(found.values())
        return cls(
            np.array(list(found)),
            np.array([each.value for each in estimates]),
            np.array([each.noise for each in estimates], dtype=np.float64),
            np.array([each.shifts for each in estimates]).T,
        )

    def resampled(self, rng: np.random.Generator) -> Floats:
        """Return what repeats of the study might have given, by [resample, temperature]."""
        return self.values + np.nan_to_num(self.noise) * rng.normal(
            size=(RESAMPLES, len(self.values))
        )


@dataclass(frozen=True)
class Peak:
    size: int
    # Both are None when the largest χ lies at an end of the grid, or beside unsettled runs.
    temperature: Estimate | None = None
    height: Estimate | None = None
    # A peak that falls between the grid's points has a temperature, but no height.
    resolved: bool = True


def find_peak(points: list[Point], name: str) -> Peak:
    """Return the largest χ on the grid, as in the paper, if settled points flank it."""
    size = points[0].size
    chi = TemperatureScan.of([point for point in points if point.settled], name)
    top = int(np.argmax(chi.values)) if len(chi.values) else 0
    if not 0 < top < len(chi.values) - 1:
        return Peak(size)
    grid, around = chi.temperatures, slice(top - 1, top + 2)
    if sum(grid[top - 1] < point.temperature < grid[top + 1] for point in points) > 1:
        return Peak(size)
    height, moved = chi.values[top], chi.values + chi.shifts
    resolved = max(chi.values[top - 1], chi.values[top + 1]) >= RESOLVED * height
    height_noise = place_noise = None
    if np.isfinite(chi.noise[top]):
        # The true peak lies between grid points; a parabola tells how much higher it may be.
        a, b, _ = np.polyfit(grid[around] - grid[top], chi.values[around], 2)
        height_noise = math.hypot(chi.noise[top], b * b / (4 * a) if a < 0 else 0)
        places = grid[chi.resampled(np.random.default_rng(0)).argmax(axis=1)]
        step = (grid[top + 1] - grid[top - 1]) / 2
        place_noise = math.sqrt(np.mean((places - grid[top]) ** 2) + step**2 / 12)
    return Peak(
        size,
        Estimate(float(grid[top]), place_noise, grid[moved.argmax(axis=1)] - grid[top]),
        Estimate(float(height), height_noise, moved.max(axis=1) - height) if resolved else None,
        bool(resolved),
    )


@dataclass(frozen=True)
class Exponent:
    """The power law χ_max = amplitude · L^slope."""

    slope: Estimate
    amplitude: float
    sizes: list[int]


def fit_exponent(peaks: list[Peak]) -> Exponent | None:
    """Return the least squares of log χ_max on log L, weighted by 1/σ², given two peaks.

    A grid that is too coarse for any of the peaks gives none.
    """
    usable = {peak.size: peak.height for peak in peaks if peak.height and peak.height.noise}
    if len(usable) < 2 or not all(peak.resolved for peak in peaks):
        return None
    heights = np.array([each.value for each in usable.values()])
    x, y = np.log(list(usable)), np.log(heights)
    weights = (heights / np.array([each.noise for each in usable.values()])) ** 2
    centred = x - np.average(x, weights=weights)
    response = weights * centred / (weights @ centred**2)
    slope = response @ y
    offset = np.average(y - slope * x, weights=weights)
    # Points that scatter about the line more than their errors allow widen the slope's error.
    scatter = weights @ (y - offset - slope * x) ** 2 / max(1, len(x) - 2)
    noise = math.sqrt(max(1, scatter) / (weights @ centred**2))
    shifts = response @ (np.array([each.shifts for each in usable.values()]) / heights[:, None])
    return Exponent(Estimate(float(slope), noise, shifts), math.exp(offset), list(usable))
