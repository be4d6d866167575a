"""The exponents at the critical temperature, and the known classes that they fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from llm_lattice_tui.base.text import listed
from llm_lattice_tui.crowd.scaling.critical import (
    CORRECTION,
    MIN_SIZES,
    MIN_TEMPERATURES,
    SizeAtCritical,
    allowing_drift,
    growth,
    is_sound,
    measure,
    refined,
    window,
)
from llm_lattice_tui.crowd.scaling.points import Point
from llm_lattice_tui.stats.estimate import Caveat, Estimate, columns

BETA, NU, GAMMA, Z, BINDER = (
    "beta_over_nu",
    "one_over_nu",
    "gamma_over_nu_at_critical",
    "z",
    "binder_at_critical",
)
SYMBOLS = {BETA: "β/ν", NU: "1/ν", GAMMA: "γ/ν", Z: "z", BINDER: "Binder cumulant"}
CLASSES = {
    "2D Ising": {BETA: 1 / 8, NU: 1.0, GAMMA: 7 / 4, Z: 2.17, BINDER: 0.61069},
    "three-state Potts": {BETA: 2 / 15, NU: 6 / 5, GAMMA: 26 / 15},
    "3D Ising": {BETA: 0.518, NU: 1.587, GAMMA: 1.964},
}
# The exponents that decide a class, and how far each may lie from its limit for large L, beyond
# its error. γ/ν is d − 2β/ν, and so gets twice the room of β/ν. z depends on the dynamics, and the
# Binder cumulant on the shape, the labels and the pull along each axis.
ALLOWANCES = {NU: 0.05, BETA: 0.03, GAMMA: 0.06}
# Below this side, the allowances grow as 1/L.
SMALL_SIDE = 8
SIGMAS = 3


@dataclass(frozen=True)
class Universality:
    # By the names of `SYMBOLS`. One that the data cannot support is absent.
    estimates: dict[str, Estimate] = field(default_factory=dict)
    sizes: list[int] = field(default_factory=list)
    # The T_c at which they are taken: the crossing of the fitted curves.
    temperature: Estimate | None = None
    # Whether these are two labels on a periodic square, for which Ising's Binder cumulant holds.
    square: bool = False
    caveats: list[Caveat] = field(default_factory=list)

    def known(self, name: str) -> dict[str, float]:
        """Return those values of a class that apply to this crowd."""
        return {key: value for key, value in CLASSES[name].items() if key != BINDER or self.square}

    @property
    def objections(self) -> dict[str, list[str]]:
        """The exponents that rule out each class. No class is judged without exponents."""
        if not self.estimates:
            return {}
        widening = max(1, SMALL_SIDE / self.sizes[0])
        return {
            name: [
                key
                for key, allowance in ALLOWANCES.items()
                if (found := self.estimates.get(key))
                and abs(found.value - known[key])
                > math.hypot(SIGMAS * (found.err or 0), widening * allowance)
            ]
            for name, known in CLASSES.items()
        }

    def sentences(self) -> list[str]:
        if not self.estimates:
            # A warning's one line in a short report has no room to say what to add.
            return [each.message for each in self.caveats]
        values = [
            f"{SYMBOLS[key]} = {self.estimates[key]}"
            for key in (GAMMA, BETA, NU, Z)
            if key in self.estimates
        ]
        values.append(f"the Binder cumulant is {self.estimates[BINDER]}")
        fitting = [name for name, against in self.objections.items() if not against]
        others = [name for name in CLASSES if name not in fitting]
        verdict = f"are compatible with {listed(fitting)}" if fitting else "fit no class tried"
        if others:
            verdict += f"{', but' if fitting else ':'} not {' or '.join(others)}"
        if len(fitting) > 1:
            closing = "Larger sizes, longer runs or closer temperatures may part those."
        else:
            closing = f"They are effective values, for L = {self.sizes[0]} to {self.sizes[-1]}"
            closing += ", and prove no class." if fitting else "."
        return [
            f"At T_c, refined to {self.temperature}, {listed(values)}.",
            f"The exponents {verdict}. {closing}",
        ]

    def methods(self) -> list[str]:
        """Return the sentences of a paper's methods."""
        if not self.estimates:
            return []
        return [
            "Near T_c, parabolas in T give each size's ln⟨|m|⟩, ln⟨m²⟩, ln τ and "
            "y = ln((2/3 − U)/U), for the Binder cumulant U. At the T where y is level in L, the "
            f"exponents are log-log slopes over L = {', '.join(map(str, self.sizes))}: γ/ν of "
            "N⟨m²⟩, β/ν of ⟨|m|⟩, any z of τ, and 1/ν the mean of those of dy/dT and "
            "d ln⟨|m|⟩/dT. U is that of the largest size. Their errors include that of this T, and "
            "allow corrections to scaling of 1/(3L) in y, the derivatives, ⟨m²⟩ and τ, and half of "
            "that in ⟨|m|⟩. As T_c, that T has a wider error: its distance from the T at which "
            "y is linear in 1/L, and the noise of the latter."
        ]

    def document(self) -> dict[str, Any]:
        document: dict[str, Any] = columns("critical_temperature_refined", self.temperature)
        for key in SYMBOLS:
            document |= columns(key, self.estimates.get(key))
        classes = [{"name": name, "compatible": not why} for name, why in self.objections.items()]
        return document | {"critical_sizes": self.sizes, "classes": classes}


def estimate_universality(
    by_size: dict[int, list[Point]], crossing: float, *, square: bool, dimension: int = 2
) -> Universality:
    """Return the exponents from the sizes that resolve T_c, or else what they need."""
    measured, advice = _measure(by_size, crossing)
    if critical := refined(measured, crossing):
        # One more step of Newton's method, with the windows centred on the better value.
        critical = refined(_measure(by_size, critical.value)[0], critical.value) or critical
        measured, advice = _measure(by_size, critical.value)
    # ⟨|m|⟩ goes as the root of ⟨m²⟩, so its logarithm has half the correction.
    order = growth({each.size: each.log_order for each in measured}, CORRECTION / 2)
    squared = growth({each.size: each.log_square for each in measured}, CORRECTION)
    steepness = growth({each.size: each.log_steepness for each in measured}, CORRECTION)
    if not (critical and order and squared and steepness):
        advice = advice or "The Binder curves do not steepen with L: raise run.sweeps."
        message = f"The exponents and the Binder cumulant at T_c are withheld. {advice}"
        return Universality(caveats=[Caveat("no-exponents", message)])
    tau = growth({each.size: each.log_tau for each in measured if each.log_tau}, CORRECTION)
    caveats = []
    if advice:
        caveats.append(Caveat("sizes-left-out", f"The exponents at T_c leave out sizes. {advice}"))
    if not tau:
        message = f"z needs τ near T_c at {MIN_SIZES} sizes. Raise run.sweeps."
        caveats.append(Caveat("no-z", message))
    found = {
        BETA: order.mapped(-order.value, -1),
        NU: steepness,
        # N⟨m²⟩, where N grows as L to the power of the dimension.
        GAMMA: squared.mapped(dimension + squared.value, 1),
        Z: tau,
        BINDER: measured[-1].binder,
    }
    estimates = {key: each.carrying(critical) for key, each in found.items() if each}
    # The exponents belong to the T where the curves are level, and allow their own corrections.
    temperature = allowing_drift(critical, measured)
    return Universality(estimates, [each.size for each in measured], temperature, square, caveats)


def _measure(by_size: dict[int, list[Point]], critical: float) -> tuple[list[SizeAtCritical], str]:
    """Return the sizes that can be measured at this T, and sentences on what the rest lack."""
    measured: list[SizeAtCritical] = []
    coarse: list[int] = []
    noisy: list[int] = []
    for size, points in sorted(by_size.items()):
        near = window(points, critical)
        if len(near) < MIN_TEMPERATURES:
            # Runs that are too short also break up a window, however fine the grid.
            closest = sorted(points, key=lambda point: abs(point.temperature - critical))
            sound = all("binder" in point.estimates and is_sound(point) for point in closest[:2])
            (coarse if sound else noisy).append(size)
        elif all(map(is_sound, near)) and (found := measure(near, critical)):
            measured.append(found)
        else:
            noisy.append(size)
    return measured, " ".join(_advice(len(by_size), coarse, noisy, critical))


def _advice(sizes: int, coarse: list[int], noisy: list[int], critical: float) -> Iterator[str]:
    if sizes < MIN_SIZES:
        yield (
            f"They need {MIN_SIZES} sizes, and have {sizes}: add sizes (a [lattice] takes the even "
            "ones, unless --fit-sizes names others)."
        )
    if coarse:
        # Ising's critical region reaches about T_c/L to either side, and others less far.
        reach = critical / (2 * coarse[-1])
        yield (
            f"At L = {', '.join(map(str, coarse))}, too few temperatures lie close to T_c: add "
            f"five from {critical - reach:.4g} to {critical + reach:.4g}."
        )
    if noisy:
        yield (
            f"At L = {', '.join(map(str, noisy))}, the runs near T_c are too short or too noisy: "
            "raise run.sweeps."
        )
