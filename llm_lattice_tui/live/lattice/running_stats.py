"""Running statistics of a lattice on the Live screen."""

from collections import deque
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.engine.dynamics import Stretch
from llm_lattice_tui.live.lattice.running_fit import Adoption, adoption_of
from llm_lattice_tui.live.shown import Trace
from llm_lattice_tui.physics.patterns import PATTERNS
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.physics.table import Protocol

WINDOW_SWEEPS = 50
MAX_SAMPLES = 50_000


class RunningStats:
    """The statistics of a lattice since the last change of a setting."""

    def __init__(self, sites: int, temperature: float, protocol: Protocol) -> None:
        self._sites = sites
        self._temperature = temperature
        self._protocol = protocol
        self._window: deque[tuple[Ints, int]] = deque()
        self._by_pattern: Ints = np.zeros((PATTERNS, 2), np.int64)
        self._unusable = 0
        self._m: Floats = np.empty(0)
        self.updates = 0
        self.chi: float | None = None
        self.mean_m: float | None = None
        self.chi_trace = Trace(400)

    def add(self, stretch: Stretch, m: Floats, time: float) -> None:
        """Add updates. `m` has χ's samples: one a sweep, or a live model's every update."""
        by_pattern = self._protocol.unflip(stretch.counts).sum(axis=1)
        self._window.append((by_pattern, int(stretch.unusable.sum())))
        self._by_pattern += by_pattern
        self._unusable += self._window[-1][1]
        self.updates += int(by_pattern.sum())
        while self._by_pattern.sum() - self._window[0][0].sum() >= WINDOW_SWEEPS * self._sites:
            old, unusable = self._window.popleft()
            self._by_pattern -= old
            self._unusable -= unusable
        self._m = np.concatenate([self._m, m])[-MAX_SAMPLES:]
        if len(m) and len(self._m) > 2:
            # The earlier half still holds the drift that followed the change.
            settled = self._m[len(self._m) // 2 :]
            self.mean_m = float(settled.mean())
            if self._temperature:
                self.chi = float(self._sites * np.abs(settled).var() / self._temperature)
                self.chi_trace.add([time], [self.chi])

    def adoption(self, policy: Policy | None) -> Callable[[], Adoption]:
        """Return a function that fits the updates as they stand now. Most frames never call it."""
        window = self._by_pattern.copy(), self._unusable, self._sites
        return cache(partial(adoption_of, *window, policy, self._protocol))
