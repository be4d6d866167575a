"""A number with its uncertainty, and a warning about one."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import with_error

# The columns that name one point of a study's grid.
POINT = ["size", "temperature"]
# The share of a normal distribution that lies below +1σ.
ONE_SIGMA = (1 + math.erf(1 / math.sqrt(2))) / 2
Row = dict[str, Any]


@dataclass(frozen=True)
class Estimate:
    value: float
    # 1σ from the finite length and number of runs; None when the data cannot tell.
    noise: float | None
    # How the value moves under each shifted copy of a noisy policy.
    shifts: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def err(self) -> float | None:
        if self.noise is None or not len(self.shifts):
            return self.noise
        return math.sqrt(self.noise**2 + float(np.mean(self.shifts**2)))

    def is_clear(self, sigmas: float, least: float) -> bool:
        """Return whether the value is further from zero than so many σ, and than `least`."""
        return abs(self.value) > max(least, sigmas * (self.err or 0))

    def __str__(self) -> str:
        return with_error(self.value, self.err)


def columns(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    """Return `x` and `x_err`, the form that an estimate has in every table and JSON document."""
    if estimate is None:
        return {name: None, f"{name}_err": None}
    return {name: estimate.value, f"{name}_err": estimate.err}


def all_columns(estimates: Mapping[str, Estimate | None]) -> dict[str, float | None]:
    """Return the `columns` of several estimates, each under its name."""
    return {k: v for name, each in estimates.items() for k, v in columns(name, each).items()}


def keyed(name: str, estimates: Mapping[str, Estimate | None]) -> Row:
    """Return `x` and `x_err` for estimates that go by a key, such as a label."""
    return {
        name: {key: each.value if each else None for key, each in estimates.items()},
        f"{name}_err": {key: each.err if each else None for key, each in estimates.items()},
    }


def student(degrees: int) -> float:
    """Return the factor that makes ±1σ cover 68% when σ is itself estimated from few values."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, ONE_SIGMA))


def mean_over_replicas(values: Floats) -> Estimate:
    """Return the mean of independent values. A single value gives no error."""
    count = len(values)
    error = float(values.std(ddof=1) / np.sqrt(count)) * student(count - 1) if count > 1 else None
    return Estimate(float(values.mean()), error)


@dataclass(frozen=True)
class Caveat:
    code: str
    message: str


def places(points: Iterable[tuple[int | None, float | None]], symbol: str = "L") -> str:
    """Return (size, temperature) points in words: "L = 10, 12 at T = 0.05 to 0.3 (8 points)"."""
    points = list(points)
    sizes = [size for size, _ in groupby(sorted(size for size, _ in points if size is not None))]
    temperatures = sorted({temperature for _, temperature in points if temperature is not None})
    parts = [f"{symbol} = {', '.join(map(str, sizes))}"] if sizes else []
    if len(temperatures) > 3:
        parts.append(f"T = {temperatures[0]:.3g} to {temperatures[-1]:.3g}")
    elif temperatures:
        parts.append(f"T = {', '.join(f'{each:.3g}' for each in temperatures)}")
    count = f" ({len(points)} points)" if len(points) > 1 else ""
    return (" at ".join(parts) or "the data") + count


# A kind's estimates as JSON data, under their public names.
Estimates = dict[str, Any]
