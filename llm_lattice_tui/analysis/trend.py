"""A straight or exponential trend through a few points, with Pearson's r."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.arrays import Floats


@dataclass(frozen=True)
class Trend:
    """A fitted line. If `exponential`, it is a line through ln y."""

    models: int
    exponential: bool
    r: float | None = None
    p: float | None = None
    slope: float | None = None
    slope_err: float | None = None
    intercept: float | None = None

    def at(self, x: Floats) -> Floats:
        line = (self.slope or 0) * x + (self.intercept or 0)
        return np.exp(line) if self.exponential else line


def fit_trend(pairs: Sequence[tuple[float, float]], *, exponential: bool = False) -> Trend:
    x, y = np.array(pairs).reshape(-1, 2).T
    if len(x) < 3 or not (np.ptp(x) and np.ptp(y)):
        return Trend(len(x), exponential)
    from scipy.stats import linregress

    fit = linregress(x, np.log(y) if exponential else y)
    found = (fit.rvalue, fit.pvalue, fit.slope, fit.stderr, fit.intercept)
    return Trend(len(x), exponential, *map(float, found))
