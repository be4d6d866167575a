"""Running statistics of a lattice on the Live screen."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.lattice.adoption import fit_line, fittable
from llm_lattice_tui.analysis.lattice.fingerprint import fingerprint
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.engine.dynamics import Stretch
from llm_lattice_tui.live.shown import Trace
from llm_lattice_tui.physics.patterns import HAS_K, K_VALUES
from llm_lattice_tui.physics.policy import Policy, logistic
from llm_lattice_tui.physics.table import Protocol

WINDOW_SWEEPS = 50
# With fewer updates than this, a failed fit says nothing about the crowd.
FEW_UPDATES = 100
# A fit with an error above this gives way to the policy's own values.
NOISY = 0.05
MAX_SAMPLES = 50_000


@dataclass(frozen=True)
class Bin:
    k: int
    n: int
    p_up: float | None
    fit: float | None
    # Whether the bin holds each answer often enough to enter the fit.
    fitted: bool


@dataclass(frozen=True)
class Adoption:
    """How often the latest updates gave the first label, as the model saw and said them."""

    bins: list[Bin]
    sweeps: float
    unusable: int
    replies: int
    coupling: Estimate | None = None
    field: Estimate | None = None
    # Why there is no fit. J̃ and h̃ are then the policy's own, if there is a policy.
    obstacle: str = ""
    # The policy's own values rest on a probability of 0 or 1.
    bounds: bool = False
    # The bins do not lie on the fitted line.
    curved: bool = False


class RunningStats:
    """The statistics of a lattice since the last change of a setting."""

    def __init__(self, sites: int, temperature: float, protocol: Protocol) -> None:
        self._sites = sites
        self._temperature = temperature
        self._protocol = protocol
        self._window: deque[tuple[Ints, int]] = deque()
        self._by_k: Ints = np.zeros((len(K_VALUES), 2), np.int64)
        self._unusable = 0
        self._m: Floats = np.empty(0)
        self.updates = 0
        self.chi: float | None = None
        self.mean_m: float | None = None
        self.chi_trace = Trace(400)

    def add(self, stretch: Stretch, m: Floats, time: float) -> None:
        """Add updates. `m` has χ's samples: one a sweep, or a live model's every update."""
        by_k = HAS_K @ self._protocol.unflip(stretch.counts).sum(axis=1)
        self._window.append((by_k, int(stretch.unusable.sum())))
        self._by_k += by_k
        self._unusable += self._window[-1][1]
        self.updates += int(by_k.sum())
        while self._by_k.sum() - self._window[0][0].sum() >= WINDOW_SWEEPS * self._sites:
            old, unusable = self._window.popleft()
            self._by_k -= old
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
        return cache(partial(self._adoption, policy, self._by_k.copy(), self._unusable))

    def _adoption(self, policy: Policy | None, by_k: Ints, unusable: int) -> Adoption:
        """Return the latest updates with their fit on k, or else the policy's own J̃ and h̃."""
        policy = policy and policy.pushed(self._protocol.outside_field)
        updates = int(by_k.sum())
        usable = fittable(by_k)
        line = fit_line(by_k, usable)
        curve = logistic(2 * (line.value[0] * K_VALUES + line.value[1])).tolist() if line else None
        bins = [
            Bin(k, down + up, up / (down + up) if down + up else None, curve and curve[i], fitted)
            for i, (k, (down, up), fitted) in enumerate(
                zip(K_VALUES.tolist(), by_k.tolist(), usable.tolist(), strict=True)
            )
        ]
        replies = updates + unusable if self._protocol.on_invalid == "retry" else updates
        seen = (bins, updates / self._sites, unusable, replies)
        own, shuffled = policy and fingerprint(policy), self._protocol.shuffle_labels
        obstacle = "too few updates" if updates < FEW_UPDATES else "too unanimous"
        if line:
            coupling, field = map(Estimate, line.value.tolist(), line.err.tolist())
            curved = line.curved or bool(own and not shuffled and own.contradicts(coupling, field))
            noisy = max(line.err) > NOISY
            if shuffled or not own or not (curved or noisy):
                return Adoption(*seen, coupling, field, curved=curved)
            obstacle = "curved" if curved else "noisy"
        if own:
            return Adoption(*seen, own.coupling, own.field, obstacle, own.saturated)
        return Adoption(*seen, obstacle=obstacle)
