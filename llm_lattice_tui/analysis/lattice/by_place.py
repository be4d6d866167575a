"""A coupling for each place in the list, from a log that has all four neighbours."""

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.arrays import Ints
from llm_lattice_tui.physics.patterns import PATTERNS, SPINS
from llm_lattice_tui.physics.policy import logistic

DESIGN = 2 * np.column_stack([SPINS, np.ones(PATTERNS)])
# Added to both answers of each pattern that occurs, so that agents who always copy have a finite
# fit. In all it is half an answer of each kind for each coefficient, as in Firth's correction.
SMOOTHING = DESIGN.shape[1] / 2 / PATTERNS
STEPS = 100


def fit_places(by_pattern: Ints) -> tuple[list[Estimate], Estimate] | None:
    """Return the logistic regression's J̃ for each place, and the largest less half of their sum.

    The counts go by [pattern, after]. The result is None if they cannot tell the places apart.
    """
    seen = by_pattern.any(axis=1)
    design, (down, up) = DESIGN[seen], by_pattern[seen].T + SMOOTHING
    if np.linalg.matrix_rank(design) < DESIGN.shape[1]:
        return None
    fit = np.zeros(DESIGN.shape[1])
    for _ in range(STEPS):
        p = logistic(design @ fit)
        covariance = np.linalg.pinv(design.T * ((up + down) * p * (1 - p)) @ design)
        step = covariance @ design.T @ (up - (up + down) * p)
        fit += step.clip(-0.5, 0.5)
        if np.abs(step).max() < 1e-9:
            break
    else:
        return None
    weights = np.append(np.eye(4)[fit[:4].argmax()] - 0.5, 0)
    excess = Estimate(float(weights @ fit), float(np.sqrt(weights @ covariance @ weights)))
    errors = np.sqrt(covariance.diagonal())
    return [Estimate(float(fit[place]), float(errors[place])) for place in range(4)], excess
