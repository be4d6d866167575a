"""Finite-size scaling: the peaks, the exponents and the crossing, with what speaks against them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from llm_lattice_tui.crowd.scaling.crossing import critical_temperature, what_to_add
from llm_lattice_tui.crowd.scaling.peaks import Exponent, Peak, find_peak, fit_exponent
from llm_lattice_tui.crowd.scaling.points import Point
from llm_lattice_tui.crowd.scaling.universality import Universality, estimate_universality
from llm_lattice_tui.stats.estimate import Caveat, Estimate, columns


@dataclass(frozen=True)
class Scaling:
    # The peaks of χ|m|, and of its part within the sectors.
    peaks: list[Peak]
    peaks_within: list[Peak]
    exponent: Exponent | None
    exponent_odd: Exponent | None
    exponent_within: Exponent | None
    critical_temperature: Estimate | None
    universality: Universality
    # Without a critical temperature, a sentence on what might bring one to light.
    advice: str
    # The gap between the sectors drives some peak.
    mismatch: bool
    caveats: list[Caveat]

    def allowing(self, coupling: Estimate) -> "Scaling":
        """Return the scaling with the relative error of a J̃ ∝ 1/T added to that of each T_c."""

        def widened(critical: Estimate | None) -> Estimate | None:
            if not (critical and coupling.value):
                return critical
            moved = critical.value * (coupling.err or 0) / coupling.value
            # The repeats under shifted copies give this error too, where the runs have them.
            held = float(critical.shifts @ critical.shifts) / max(1, len(critical.shifts))
            lacking = math.sqrt(max(0, moved**2 - held))
            return replace(critical, noise=math.hypot(critical.noise or 0, lacking))

        refined = replace(self.universality, temperature=widened(self.universality.temperature))
        crossing = widened(self.critical_temperature)
        return replace(self, critical_temperature=crossing, universality=refined)

    def document(self) -> dict[str, Any]:
        document: dict[str, Any] = {}
        for suffix in ("", "_odd", "_within"):
            exponent = getattr(self, f"exponent{suffix}")
            document |= columns(f"gamma_over_nu{suffix}", exponent and exponent.slope)
        peaks = [
            {"size": peak.size}
            | columns("temperature", peak.temperature)
            | columns("chi_max", peak.height)
            for peak in self.peaks
        ]
        return document | {
            "fit_sizes": self.exponent.sizes if self.exponent else [],
            "peaks": peaks,
            **columns("critical_temperature", self.critical_temperature),
            **self.universality.document(),
        }


def by_size(points: list[Point]) -> dict[int, list[Point]]:
    grouped: dict[int, list[Point]] = {}
    for point in points:
        grouped.setdefault(point.size, []).append(point)
    return grouped


def estimate_scaling(
    points: list[Point],
    fit_sizes: Sequence[int] | None = None,
    *,
    square: bool = True,
    dimension: int = 2,
    one_reading: bool = False,
) -> Scaling:
    """Return the peaks, exponents and crossing. Exponents use `fit_sizes`, or else even sizes.

    `square` says that the crowd has two labels, and the symmetry of a periodic square.
    `one_reading` says that the same log-probabilities serve all temperatures. Their noise then
    moves T_c, but not the exponents, which are universal.
    """
    sizes = by_size(points)
    peaks, within = (
        [find_peak(scan, name) for scan in sizes.values()] for name in ("chi_abs", "chi_within")
    )
    chosen = set(fit_sizes or (size for size in sizes if size % 2 == 0))
    exponent = fit_exponent([peak for peak in peaks if peak.size in chosen])
    tops = [max(scan, key=lambda point: point.chi) for scan in sizes.values()]
    mismatch = any(point.sectors_differ for point in tops)
    # Cumulants pooled over two different sectors can cross with no transition in either.
    crossing = critical_temperature(sizes) if sizes and not mismatch else None
    universality = Universality()
    if crossing:
        fitted = {size: scan for size, scan in sizes.items() if size in chosen}
        if one_reading:
            fitted = {size: [*map(_as_measured, scan)] for size, scan in fitted.items()}
        universality = estimate_universality(
            fitted, crossing.value, square=square, dimension=dimension
        )
        if one_reading and universality.temperature:
            moved = replace(universality.temperature, shifts=crossing.shifts)
            universality = replace(universality, temperature=moved)
    caveats = _caveats(peaks, exponent, crossing, mismatch) if sizes else []
    return Scaling(
        peaks=peaks,
        peaks_within=within,
        exponent=exponent,
        exponent_odd=fit_exponent([peak for peak in peaks if peak.size % 2]),
        exponent_within=fit_exponent([peak for peak in within if peak.size in chosen]),
        critical_temperature=crossing,
        universality=universality,
        advice="" if crossing or mismatch or not sizes else what_to_add(sizes),
        mismatch=mismatch,
        caveats=caveats + universality.caveats,
    )


def _as_measured(point: Point) -> Point:
    return point.with_each(lambda each: Estimate(each.value, each.noise))


def _caveats(
    peaks: list[Peak], exponent: Exponent | None, crossing: Estimate | None, mismatch: bool
) -> list[Caveat]:
    caveats = []
    if edge := ", ".join(str(peak.size) for peak in peaks if not peak.temperature):
        message = (
            f"At L = {edge}, χ|m| is largest at an end of the temperatures with settled runs, "
            "so its peak is not known and is left out of γ/ν. Widen the grid, or lengthen the runs."
        )
        caveats.append(Caveat("peak-at-edge", message))
    if coarse := ", ".join(str(peak.size) for peak in peaks if not peak.resolved):
        message = (
            f"At L = {coarse}, the peak of χ|m| is narrower than the step between temperatures, "
            "so its height is withheld, and any γ/ν that would rest on it. Add temperatures "
            "around it."
        )
        caveats.append(Caveat("coarse-grid", message))
    elif not exponent:
        message = (
            "γ/ν needs a peak with an error bar at two or more sizes: even ones, or those of "
            "--fit-sizes."
        )
        caveats.append(Caveat("few-sizes", message))
    if not crossing:
        cause = "the Binder curves have no significant crossing at which χ grows with L"
        if mismatch:
            cause = "the sectors differ, so their pooled Binder curves say nothing"
        elif len(peaks) < 2:
            cause = "a crossing of Binder curves needs two sizes"
        caveats.append(Caveat("no-crossing", f"There is no critical temperature: {cause}."))
    return caveats
