"""How long a run lasts, and what is kept of its course."""

import math

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunSettings
from llm_lattice_tui.stats.autocorrelation import integrated_time

# With sweeps = "auto", the late window must span this many autocorrelation times.
AUTO_TAUS = 50
AUTO_FIRST_WINDOW = 128
AUTO_MAX_SWEEPS = 2**21
AUTO_MAX_UPDATES = 10**10
MAX_SERIES = 4096
MAX_BLOCKS = 8192


def fixed_sweeps(run: RunSettings, agents: int) -> int | None:
    """Return the length of a run in sweeps, or None when the run decides for itself."""
    if run.sweeps == "auto":
        return None
    return 2 * agents if run.sweeps == "paper" else run.sweeps


def late_sweeps(run: RunSettings, sweeps: int) -> int:
    """Return the number of sweeps after the burn-in."""
    # Rounded first, because 0.7 * 10 falls just short of 7.
    return max(1, sweeps - math.floor(round(run.burn_in * sweeps, 6)))


def auto_trials(run: RunSettings, agents: int) -> list[int]:
    """Return the lengths at which an "auto" run tests itself: doublings, up to the cap."""
    cap = min(AUTO_MAX_SWEEPS, AUTO_MAX_UPDATES // agents)
    trials = [min(cap, math.ceil(AUTO_FIRST_WINDOW / (1 - run.burn_in)))]
    while 2 * trials[-1] <= cap:
        trials.append(2 * trials[-1])
    return trials


def sweep_range(run: RunSettings, agents: int) -> tuple[int, int]:
    """Return the fewest and the most sweeps that a run can take."""
    if sweeps := fixed_sweeps(run, agents):
        return sweeps, sweeps
    trials = auto_trials(run, agents)
    return trials[0] + late_sweeps(run, trials[0]), trials[-1] + late_sweeps(run, trials[-1])


def update_range(preset: Preset, size: int) -> tuple[int, int]:
    """Return the fewest and the most updates that a run of this size can take."""
    fewest, most = sweep_range(preset.run, preset.agents(size))
    return fewest * preset.agents(size), most * preset.agents(size)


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
