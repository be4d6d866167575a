"""What a run remembers of m(t), in memory that does not grow with its length."""

import numpy as np

from llm_lattice_tui.analysis.autocorrelation import integrated_time
from llm_lattice_tui.arrays import Floats, Ints

MAX_SERIES = 4096
MAX_BLOCKS = 8192


class Series:
    """A value, or a row of `width`, at every `stride`-th sweep. The stride doubles as it grows."""

    def __init__(self, *width: int) -> None:
        self.m: Floats = np.empty((0, *width))
        self.length = 0
        self._stride = 1

    def add(self, m: Floats) -> None:
        first = (-self.length - 1) % self._stride
        self.m = np.concatenate([self.m, m[first :: self._stride]])
        self.length += len(m)
        while len(self.m) > MAX_SERIES:
            self.m, self._stride = self.m[1::2].copy(), 2 * self._stride

    @property
    def sweeps(self) -> Ints:
        return np.arange(1, len(self.m) + 1) * self._stride


class Window:
    """The moments of m over every sweep of a stretch, and the autocorrelation time of |m|."""

    def __init__(self) -> None:
        self.length = 0
        self._sums = np.zeros(4)
        # Means of |m| and m² over blocks of sweeps, and the sweeps of the unfinished block.
        self._blocks: Floats = np.empty((2, 0))
        self._rest: Floats = np.empty((2, 0))
        self._block = 1

    def add(self, m: Floats) -> None:
        self.length += len(m)
        both = np.stack([np.abs(m), m * m])
        self._sums += (m.sum(), *both.sum(axis=1), (both[1] * both[1]).sum())
        rest = np.concatenate([self._rest, both], axis=1)
        while self.length > MAX_BLOCKS * self._block:
            if self._blocks.shape[1] % 2:
                # Only a block's mean matters, so the odd one out can be spread over its sweeps.
                odd = np.repeat(self._blocks[:, -1:], self._block, axis=1)
                rest = np.concatenate([odd, rest], axis=1)
            self._blocks, self._block = _means(self._blocks, 2), 2 * self._block
        whole = _means(rest, self._block)
        self._blocks = np.concatenate([self._blocks, whole], axis=1)
        self._rest = rest[:, whole.shape[1] * self._block :].copy()

    @property
    def moments(self) -> Floats:
        """The means ⟨m⟩, ⟨|m|⟩, ⟨m²⟩ and ⟨m⁴⟩, or NaN if the run never reached the window."""
        return self._sums / (self.length or np.nan)

    def tau(self, last: int | None = None) -> float | None:
        """Return τ in sweeps over the window or its `last` sweeps, or None if |m| never changed."""
        if not self.length:
            return None
        abs_m, m2 = self._blocks[:, -max(1, (last or self.length) // self._block) :]
        tau = integrated_time(abs_m)
        variance = m2.mean() - abs_m.mean() ** 2
        if tau is None or variance <= 0:
            return None
        # Blocking leaves the variance of the overall mean, τ·variance/length, as it is.
        return max(1.0, float(tau * self._block * abs_m.var() / variance))


def _means(values: Floats, block: int) -> Floats:
    whole = values.shape[1] // block
    return np.asarray(values[:, : whole * block].reshape(2, whole, block).mean(axis=2))
