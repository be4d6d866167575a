"""J̃ and h̃ read off a policy, with no simulation, and the verdict on them."""

from dataclasses import dataclass, replace
from itertools import product, starmap

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.verdict import NEGLIGIBLE
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.patterns import PATTERNS, SPINS
from llm_lattice_tui.physics.policy import Policy

# Stands in for a probability of exactly 0 or 1 that was not sampled.
BOUND = 1e-9
VERDICTS = {
    "cooperative": "agents follow each other more than they follow a bias",
    "bias-dominated": "agreement would be one shared bias, repeated",
    "weak": "agents follow the majority, but too weakly for a large group to agree",
    "contrarian": "agents go against each other",
    "independent": "agents neither follow each other nor prefer an answer",
    "undecided": "the verdict changes within the errors",
    "unusable": "too few replies hold a label to judge by",
}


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
        return not self.saturated and any(
            abs(fitted.value - own.value) - 3 * (fitted.err or 0) > max(NEGLIGIBLE, scale / 5)
            for fitted, own in ((coupling, self.coupling), (field, self.field))
        )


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


def verdict(coupling: Estimate, field: Estimate, force: Estimate | None = None) -> str:
    """Return the first that fits of independent, bias-dominated, contrarian, weak, cooperative.

    The verdict is "undecided" if it changes within 2σ. For a group, `coupling` and `field` are β
    and the bias of one fit, and `force` is the paper's β, which says whether it is weak.
    """

    def at_point(j: float, h: float, beta: float) -> str:
        if max(abs(j), abs(h)) < NEGLIGIBLE:
            return "independent"
        if abs(h) >= abs(j):
            # Saturated values are only bounds, so a tie between them says nothing.
            return "bias-dominated" if abs(h) > abs(j) else "undecided"
        if j < 0:
            return "contrarian"
        return "weak" if beta <= 1 else "cooperative"

    def within_two_sigma(estimate: Estimate) -> list[float]:
        low, high = (estimate.value + side * 2 * (estimate.err or 0) for side in (-1, 1))
        return [low, high, min(max(0.0, low), high)]

    ranges = (
        within_two_sigma(coupling),
        within_two_sigma(field),
        within_two_sigma(force) if force else [np.inf],
    )
    verdicts = set(starmap(at_point, product(*ranges)))
    return verdicts.pop() if len(verdicts) == 1 else "undecided"
