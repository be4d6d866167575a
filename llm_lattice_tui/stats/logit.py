"""The conditional logit (McFadden 1974): P(choice) is proportional to exp(its pulls · θ)."""

from typing import NamedTuple

import numpy as np

from llm_lattice_tui.base.arrays import Floats

MAX_STEPS = 200


class LogitFit(NamedTuple):
    theta: Floats
    # If `chosen` counts independent answers.
    covariance: Floats
    # The answers that the fit expects, by [situation, choice].
    expected: Floats
    # The pulls less their mean in each situation, by [situation and choice, parameter].
    centred: Floats

    def moved_by(self, changes: Floats) -> Floats:
        """Return how θ moves, to first order, for each of some changes to `chosen`."""
        flat = changes.reshape(len(changes), self.expected.size)
        return np.asarray(flat @ self.centred @ self.covariance)


def fit_logit(
    pulls: Floats, chosen: Floats, *, tolerance: float, least_information: float
) -> LogitFit | None:
    """Return the maximum-likelihood fit by Newton's method, or None if there is no finite one.

    `pulls` goes by [situation, choice, parameter], and `chosen` has the weight of each answer by
    [situation, choice]. With less information than the least, θ counts as undetermined.
    """
    weights, theta = chosen.sum(axis=1, keepdims=True), np.zeros(pulls.shape[-1])
    for _ in range(MAX_STEPS):
        logits = pulls @ theta
        expected = weights * np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        mean = np.einsum("rl,rlp->rp", expected, pulls) / np.maximum(weights, 1e-300)
        centred = (pulls - mean[:, None]).reshape(-1, len(theta))
        information = centred.T @ (expected.reshape(-1, 1) * centred)
        if np.linalg.eigvalsh(information)[0] < least_information:
            return None
        step = np.linalg.solve(information, centred.T @ (chosen - expected).ravel())
        # A full step can overshoot while the fit is still far off.
        theta += step / max(1.0, float(np.abs(step).max()))
        if np.abs(step).max() < tolerance:
            return LogitFit(theta, np.linalg.inv(information), expected, centred)
    return None
