"""Whether a lattice policy obeys detailed balance, and what breaks it.

For L ≥ 4 it does exactly when its logit is linear in the four spins, with equal couplings right
and left, and down and up. Each condition is tested by comparing two nested fits.
"""

from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint
from llm_lattice_tui.analysis.verdict import NEGLIGIBLE
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.physics.patterns import PATTERNS, SPINS
from llm_lattice_tui.physics.policy import Policy

# A policy in balance is found out of it about this often, for each condition.
LEVEL = 1e-3
# A logit is taken as known to this at best, so that a table typed with four digits can pass.
PRECISION = 0.002
LINEAR = np.column_stack([np.ones(PATTERNS), SPINS])
# The columns of LINEAR that must have equal couplings.
PAIRS = {"right and left": (1, 2), "down and up": (3, 4)}


@dataclass(frozen=True)
class Balance:
    # None when the policy is too noisy or too saturated to tell.
    holds: bool | None
    broken_by: list[str]


def detailed_balance(policy: Policy, own: Fingerprint) -> Balance:
    from scipy.special import chdtri

    sampled = policy.tallies is not None
    finite = np.isfinite(policy.logit) | sampled
    if np.linalg.matrix_rank(LINEAR[finite]) < LINEAR.shape[1]:
        return Balance(None, [])

    def misfit(design: Floats) -> float:
        if policy.tallies is not None:
            return _deviance(design, policy.tallies)
        logit, design = policy.logit[finite], design[finite]
        residuals = logit - design @ np.linalg.lstsq(design, logit)[0]
        return float(residuals @ residuals / (policy.jitter**2 + PRECISION**2))

    straight, causes = misfit(LINEAR), []
    for name, (one, other) in PAIRS.items():
        tied = np.column_stack(
            [np.delete(LINEAR, [one, other], 1), LINEAR[:, one] + LINEAR[:, other]]
        )
        if misfit(tied) - straight > chdtri(1, LEVEL):
            causes.append(f"{name} pull unequally")
    if not finite.all():
        causes.append("some changes can never be undone")
    elif straight > chdtri(PATTERNS - LINEAR.shape[1], LEVEL):
        causes.append("the neighbours' pulls do not add up")
    if causes:
        return Balance(False, causes)
    sharp = not own.saturated and (own.by_position[0].err or 0) <= NEGLIGIBLE
    return Balance(True if sharp else None, [])


def _deviance(design: Floats, tallies: Ints) -> float:
    """Return twice the log-likelihood that the best logistic fit lacks. Counts may be zero."""
    from scipy.optimize import minimize
    from scipy.special import expit, xlogy

    up, down = tallies[:, :2].T
    best = (xlogy(up, up / (up + down)) + xlogy(down, down / (up + down))).sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        logit = design @ weights
        value = best + up @ np.logaddexp(0, -logit) + down @ np.logaddexp(0, logit)
        return float(value), design.T @ ((up + down) * expit(logit) - up)

    return 2 * float(minimize(loss, np.zeros(design.shape[1]), jac=True).fun)
