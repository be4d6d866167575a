"""How alike the agents' errors are, and how many independent agents that leaves."""

import math
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.analysis.committee.shares import JACKKNIFE_GROUPS, Bounded, jackknifed
from llm_lattice_tui.arrays import Floats

# An agent whose being right varies less than this is right always, or never.
CONSTANT = 1e-6


@dataclass(frozen=True)
class Correlation:
    """Both are None where an agent is always right or always wrong, or questions are too few."""

    error_correlation: Bounded | None = None
    effective_size: Bounded | None = None


def error_correlation(right: Floats, question: Floats | None = None) -> Correlation:
    """Return ρ and N/(1 + (N − 1)ρ), from the chance of being right by [row, agent].

    ρ is the mean, over pairs of agents, of Pearson's correlation across rows between being right.
    `question` numbers the rows, where several are replicas of one question.
    """
    rows, agents = right.shape
    number = np.arange(rows) if question is None else np.unique(question, return_inverse=True)[1]
    groups = min(JACKKNIFE_GROUPS, int(number.max(initial=-1)) + 1)
    if agents < 2 or groups < 3:
        return Correlation()
    # A column of ones makes one product hold the count, the sums and the sums of products.
    padded = np.column_stack([np.ones(rows), right])
    parts = [(own := padded[number % groups == group]).T @ own for group in range(groups)]
    whole = np.sum(parts, axis=0)
    rho, *left_out = (_mean_correlation(whole - part) for part in (0, *parts))
    if np.isnan([rho, *left_out]).any():
        return Correlation()
    found = jackknifed(rho, left_out)
    if (divisor := 1 + (agents - 1) * rho) <= 0:
        return Correlation(found)
    low, high = (1 + (agents - 1) * min(1, end) for end in (found.low, found.high))
    error = (found.noise or 0) * agents * (agents - 1) / divisor**2
    size = Bounded(
        agents / divisor, error, low=agents / high, high=agents / low if low > 0 else math.inf
    )
    return Correlation(found, size)


def _mean_correlation(products: Floats) -> float:
    means = products[0, 1:] / products[0, 0]
    # Being right is 0 or 1, whatever its chance, so its variance follows from its mean.
    variances = means * (1 - means)
    if variances.min() < CONSTANT:
        return math.nan
    covariances = products[1:, 1:] / products[0, 0] - np.outer(means, means)
    pairs = np.triu_indices(len(means), 1)
    return float((covariances / np.sqrt(np.outer(variances, variances)))[pairs].mean())
