"""The tipping share: how few stubborn agents flip a group, in each direction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.kinds.group.chains import (
    SPINODAL_POINTS,
    batches,
    fewest_stubborn,
    flip_chance,
    mirrored,
    redraws,
    spinodal,
    tables_of,
)
from llm_lattice_tui.kinds.group.force import is_whole
from llm_lattice_tui.preset.prompt import Protocol

# The time limit where no study sets one.
SWEEPS = 100
# A larger group is given its curve's spinodal.
MAX_EXACT = 2000
TOWARDS = ("first", "second")
# The spinodal's range needs fewer points than its value.
ROUGH_POINTS = 101


@dataclass(frozen=True)
class Share:
    """A share of stubborn agents. It is infinite where half the group is not enough."""

    value: float
    # The 95% range that the curve's errors and its interpolation allow.
    # None if the curve came without errors.
    lower: float | None = None
    upper: float | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        if self.lower is None or self.upper is None:
            return self.value, self.value
        return self.lower, self.upper

    def columns(self, name: str) -> dict[str, float | None]:
        values = {name: self.value, f"{name}_lower": self.lower, f"{name}_upper": self.upper}
        return {key: None if value == math.inf else value for key, value in values.items()}


@dataclass(frozen=True)
class Tipping:
    """What flips a unanimous group of one size. Each pair goes by `TOWARDS`."""

    size: int
    temperature: float | None
    sweeps: int
    shares: tuple[Share, Share]
    # For an endless group with the same curve.
    spinodals: tuple[Share, Share]
    curve: AdoptionCurve
    protocol: Protocol

    @property
    def exact(self) -> bool:
        """Whether the shares come from the chain, and not from the spinodal."""
        return self.size <= MAX_EXACT

    def outlasts(self, side: int) -> bool | None:
        """Return whether a flip stays once the stubborn are gone, or None if that is not known."""
        if self.shares[side].value == math.inf:
            return None
        lower, upper = self.shares[1 - side].bounds
        return None if lower == 0 < upper else lower > 0

    def chances(self, side: int, stubborn: Ints) -> Floats:
        """Return the chance of a flip within the time limit, for these numbers of stubborn."""
        tables = tables_of([self.curve], self.size, self.protocol)
        towards = mirrored(tables) if side else tables
        return np.asarray(flip_chance(towards, stubborn[None], self.sweeps)[0])

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "size": self.size,
                "temperature": self.temperature,
                "towards": TOWARDS[side],
                **share.columns("share"),
                "agents": (
                    round(share.value * self.size) if self.exact and share.value < 1 else None
                ),
                "outlasts": self.outlasts(side),
                **self.spinodals[side].columns("spinodal"),
                "sweeps": self.sweeps,
                "method": "chain" if self.exact else "spinodal",
            }
            for side, share in enumerate(self.shares)
        ]


def tipping_of(
    size: int | None,
    temperature: float | None,
    curve: AdoptionCurve,
    protocol: Protocol,
    sweeps: int = SWEEPS,
) -> Tipping | None:
    """Return the tipping shares of a curve, or None if it lacks a size or does not span m."""
    if not size or len(curve.m) < 3 or not is_whole(curve):
        return None
    others = redraws(curve, size)

    def both_ways(curves: Sequence[AdoptionCurve], agents: int) -> Floats:
        tables = tables_of(curves, agents, protocol)
        return tables if protocol.shuffle_labels else np.concatenate([tables, mirrored(tables)])

    def pair(values: Floats, straight: Floats, redrawn: list[Floats]) -> tuple[Share, Share]:
        """Return the share towards each label. With shuffled labels, one serves for both."""
        spread = np.hstack([each.reshape(len(values), -1) for each in redrawn or [values]])
        known = curve.p_err is not None
        each_way = zip(values.tolist(), straight.tolist(), spread, strict=True)
        found = [_share(*each, known=known) for each in each_way]
        return found[0], found[-1]

    shares = spinodals = pair(
        spinodal(both_ways([curve], SPINODAL_POINTS)),
        spinodal(both_ways([curve.straightened(size)], SPINODAL_POINTS)),
        [spinodal(both_ways(some, ROUGH_POINTS)) for some in batches(others, ROUGH_POINTS)],
    )
    if size <= MAX_EXACT:
        shares = pair(
            fewest_stubborn(both_ways([curve], size), sweeps) / size,
            fewest_stubborn(both_ways([curve.straightened(size)], size), sweeps) / size,
            [
                fewest_stubborn(both_ways(some, size), sweeps, rough=True) / size
                for some in batches(others, size)
            ],
        )
    return Tipping(size, temperature, sweeps, shares, spinodals, curve, protocol)


def flip_chance_of(
    curve: AdoptionCurve, size: int, protocol: Protocol, stubborn: int, sweeps: int
) -> float | None:
    """Return the chance that so many stubborn agents flip a group to the second label in time."""
    if size > MAX_EXACT:
        return None
    tables = mirrored(tables_of([curve], size, protocol))
    return round(float(flip_chance(tables, np.array([[stubborn]]), sweeps)[0, 0]), 8)


def _share(value: float, straight: float, redrawn: Floats, *, known: bool) -> Share:
    if not known:
        return Share(value)
    ordered, tail = np.sort(redrawn).tolist(), len(redrawn) // 40
    return Share(
        value, min(value, straight, ordered[tail]), max(value, straight, ordered[-1 - tail])
    )
