"""J̃ and h̃ read off a policy, with no simulation."""

import math
from dataclasses import dataclass, replace

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.verdict import NEGLIGIBLE
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.patterns import PATTERNS, SPINS
from llm_lattice_tui.physics.policy import Policy

# Stands in for a probability of exactly 0 or 1 that was not sampled.
BOUND = 1e-9


@dataclass(frozen=True)
class Fingerprint:
    coupling: Estimate
    field: Estimate
    # Right, left, down, up.
    by_position: list[Estimate]
    # Some probability is 0 or 1, so the values are only bounds.
    saturated: bool

    def pushed(self, field: float) -> "Fingerprint":
        """Return the fingerprint with an outside field added."""
        return replace(self, field=replace(self.field, value=self.field.value + field))

    def contradicts(self, coupling: Estimate, field: Estimate) -> bool:
        """Return whether a fit on k, which weighs the visited patterns, is far from the policy."""
        scale = max(abs(self.coupling.value), abs(self.field.value))
        gaps = (
            abs(fitted.value - own.value) - 3 * math.hypot(fitted.err or 0, own.err or 0)
            for fitted, own in ((coupling, self.coupling), (field, self.field))
        )
        return not self.saturated and max(gaps) > max(NEGLIGIBLE, scale / 5)


def bounded_logits(policy: Policy) -> tuple[Floats, Floats]:
    """Return finite logits, and their variances."""
    certain = np.isinf(policy.logit)
    if policy.tallies is None:
        bound = np.sign(policy.logit) * np.log((1 - BOUND) / BOUND)
        return np.where(certain, bound, policy.logit), np.full(len(certain), policy.jitter**2)
    up, down = policy.tallies[:, :2].T + 0.5
    return np.where(certain, np.log(up / down), policy.logit), 1 / up + 1 / down


def fingerprint(policy: Policy) -> Fingerprint | None:
    """Return the least squares of ½ logit p on the four spins, or None if a p is not known."""
    logit, variance = bounded_logits(policy)
    if np.isnan(logit).any():
        return None

    def project(onto: Floats) -> Estimate:
        # The 16 patterns are an orthogonal design, so each coefficient is a plain mean.
        weights = onto / (2 * PATTERNS)
        return Estimate(round(float(weights @ logit), 12), float(np.sqrt(weights**2 @ variance)))

    return Fingerprint(
        coupling=project(SPINS.mean(axis=1)),
        field=project(np.ones(PATTERNS)),
        by_position=[project(column) for column in SPINS.T],
        saturated=bool(np.isinf(policy.logit).any()),
    )
