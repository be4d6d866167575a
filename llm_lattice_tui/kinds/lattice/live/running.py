"""The running χ, adoption table, J̃ and h̃ of a lattice, over its latest sweeps."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.policy import HAS_K, K_VALUES, PATTERNS, Policy, logistic
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.shown import Trace
from llm_lattice_tui.kinds.lattice.adoption import MIN_EACH, fit_line, fittable
from llm_lattice_tui.kinds.lattice.verdict import Fingerprint, fingerprint
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.stats.estimate import Estimate
from llm_lattice_tui.study.simulation import Stretch

# With fewer updates than this, a failed fit says nothing about the crowd.
FEW_UPDATES = 100
# A fit with an error above this is withheld. That is over half the coupling that orders a lattice.
NOISY = 0.25
WINDOW_SWEEPS = 50
MAX_SAMPLES = 50_000


class RunningFit(NamedTuple):
    coupling: Estimate
    field: Estimate


@dataclass(frozen=True)
class Bin:
    k: int
    n: int
    p_up: float | None
    # The share that the fit predicts.
    fit: float | None


@dataclass(frozen=True)
class RunningAdoption:
    """How often the latest updates gave the first label, as the model saw and said them."""

    bins: list[Bin]
    sweeps: float
    unusable: int
    replies: int
    # None where no fit can be trusted, and then the obstacle says why.
    fit: RunningFit | None
    obstacle: str
    # The policy's own values, with the outside field. A live model has none.
    own: Fingerprint | None


def adoption_of(
    by_pattern: Ints,
    unusable: int,
    sites: int,
    policy: Policy | None,
    protocol: Protocol,
    *,
    withheld: bool = False,
) -> RunningAdoption:
    """Return the table and the fit of updates that are counted by [pattern, (to −1, to +1)]."""
    own = fingerprint(policy.pushed(protocol.outside_field)) if policy and not withheld else None
    by_k, updates = HAS_K @ by_pattern, int(by_pattern.sum())
    # A shuffle of the labels, or a default for unusable replies, rightly moves the fit.
    follows_policy = not protocol.shuffle_labels and (
        protocol.on_invalid == "retry" or not unusable
    )
    found = _fit_patterns(by_pattern) or _fit_k(by_k, own if follows_policy else None)
    if withheld:
        found = "labels come late"
    fit, obstacle = (None, found) if isinstance(found, str) else (found, "")
    bins = []
    for k, (down, up) in zip(K_VALUES.tolist(), by_k.tolist(), strict=True):
        seen = up / (down + up) if down + up else None
        bins.append(Bin(k, down + up, seen, _predicted(fit, k) if fit else None))
    replies = updates + unusable if protocol.on_invalid == "retry" else updates
    return RunningAdoption(bins, updates / sites, unusable, replies, fit, obstacle, own)


def _predicted(fit: RunningFit, k: int) -> float:
    return float(logistic(np.array(2 * (fit.coupling.value * k + fit.field.value))))


def _fit_patterns(by_pattern: Ints) -> RunningFit | None:
    """Return the fit that weighs all 16 patterns alike, if each has had both answers often enough.

    That is how a policy's own values are defined, so it holds whichever patterns are common.
    """
    if by_pattern.min() < MIN_EACH:
        return None
    down, up = by_pattern.T
    found = fingerprint(Policy.from_tallies(np.column_stack([up, down, np.zeros_like(up)])))
    assert found
    return RunningFit(found.coupling, found.field)


def _fit_k(by_k: Ints, own: Fingerprint | None) -> RunningFit | str:
    """Return the line through the values of k that were met, or why it cannot be trusted."""
    if not (line := fit_line(by_k, fittable(by_k))):
        return "too few updates" if by_k.sum() < FEW_UPDATES else "answers too alike"
    fit = RunningFit(*map(Estimate, line.value.tolist(), line.err.tolist()))
    if max(line.err) > NOISY:
        return "too noisy"
    if line.curved or (own and own.contradicts(*fit)):
        return "some patterns too rare"
    return fit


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

    def adoption(
        self, policy: Policy | None, *, withheld: bool = False
    ) -> Callable[[], RunningAdoption]:
        """Return a function that fits the updates as they stand now. Most frames never call it."""
        window = self._by_pattern.copy(), self._unusable, self._sites
        return cache(partial(adoption_of, *window, policy, self._protocol, withheld=withheld))
