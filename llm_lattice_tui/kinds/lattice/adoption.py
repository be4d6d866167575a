"""The fits of logit P(+1) to counted updates: on the neighbours' sum k, and on each place."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.agents.policy import HAS_K, K_VALUES, PATTERNS, SPINS, logistic
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.stats.estimate import Estimate
from llm_lattice_tui.stats.logit import fit_logit

# A bin is fitted only if it holds each answer this often. Where an answer never occurs, the
# smoothed logit is ln(2n + 1): it measures how often the bin was visited, and invents coupling.
MIN_EACH = 5
# The printed recipe asks only for this many updates.
MIN_LITERAL = 5

Bins = NDArray[np.bool_]
DESIGN = 2 * np.column_stack([SPINS, np.ones(PATTERNS)])
# Added to both answers of each pattern that occurs, so that agents who always copy have a finite
# fit. In all it is half an answer of each kind for each coefficient, as in Firth's correction.
SMOOTHING = DESIGN.shape[1] / 2 / PATTERNS


@dataclass(frozen=True)
class StraightFit:
    """The line ½ logit P(+1 | k) = h̃ + J̃ k. Both arrays hold (J̃, h̃)."""

    value: Floats
    # From the binomial error of each bin, and the jitter of its patterns.
    err: Floats
    # The largest gap between a fitted bin's ½ logit and the line, beyond 3σ of noise.
    misfit: float

    @property
    def curved(self) -> bool:
        """Return whether J̃ and h̃ depend much on which values of k the lattice visited."""
        return self.misfit > max(0.05, 0.2 * np.abs(self.value).max())


def fittable(by_k: Ints) -> Bins:
    """Return which bins hold each answer often enough. `by_k` is [k, (to −1, to +1)]."""
    return np.asarray(by_k.min(axis=1) >= MIN_EACH)


def misses_sure_bins(by_k: Ints, coupling: float, field: float) -> bool:
    """Return whether a line expects many of an answer in a bin that holds too few to be fitted."""
    logit = 2 * (coupling * K_VALUES + field)
    expected = by_k.sum(axis=1, keepdims=True) * logistic(np.column_stack([-logit, logit]))
    return bool((expected[by_k < MIN_EACH] > 5 * MIN_EACH).any())


def literal(by_k: Ints) -> Bins:
    """Return which bins the paper's printed recipe would fit."""
    return np.asarray(by_k.sum(axis=1) >= MIN_LITERAL)


def fit_line(
    by_k: Ints, bins: Bins, copies: Ints | None = None, jitter: float = 0
) -> StraightFit | None:
    """Return a regression on Jeffreys-smoothed logits, weighted by n, or None below two bins.

    A long run resolves the noise of its policy's measurement, which must not pass for a bend.
    `copies` has the counts under each shifted copy of a sampled policy, and `jitter` is the noise
    of each pattern's logit in log-probabilities.
    """
    bins = bins & by_k.any(axis=1)
    if bins.sum() < 2:
        return None
    down, up = by_k[bins].T + 0.5
    k, weight = K_VALUES[bins], by_k[bins].sum(axis=1) / by_k[bins].sum()
    centred = k - weight @ k
    slope = weight * centred / (weight @ centred**2)
    response = np.stack([slope, weight - (weight @ k) * slope]) / 2
    logit = np.log(up / down)
    variance = 1 / up + 1 / down + jitter**2 / HAS_K.sum(axis=1)[bins]
    residual = np.eye(len(k)) / 2 - np.stack([k, np.ones(len(k))], axis=1) @ response
    scatter = residual**2 @ variance
    if copies is not None and len(copies):
        moves = np.diff(np.log(copies[:, bins] + 0.5))[..., 0] - logit
        scatter += np.mean((moves @ residual.T) ** 2, axis=0)
    gaps = np.abs(residual @ logit) - 3 * np.sqrt(scatter)
    return StraightFit(
        response @ logit, np.sqrt(response**2 @ variance), max(0.0, float(gaps.max()))
    )


def fit_places(by_pattern: Ints) -> tuple[list[Estimate], Estimate] | None:
    """Return the logistic regression's J̃ for each place, and the largest less half of their sum.

    The counts go by [pattern, after]. The result is None if they cannot tell the places apart.
    """
    seen = by_pattern.any(axis=1)
    # The answer −1 has no pull.
    pulls = np.stack([np.zeros_like(DESIGN), DESIGN], axis=1)[seen]
    if np.linalg.matrix_rank(DESIGN[seen]) < DESIGN.shape[1]:
        return None
    found = fit_logit(pulls, by_pattern[seen] + SMOOTHING, tolerance=1e-9, least_information=1e-12)
    if not found:
        return None
    fit, covariance = found.theta, found.covariance
    weights = np.append(np.eye(4)[fit[:4].argmax()] - 0.5, 0)
    excess = Estimate(float(weights @ fit), float(np.sqrt(weights @ covariance @ weights)))
    errors = np.sqrt(covariance.diagonal())
    return [Estimate(float(fit[place]), float(errors[place])) for place in range(4)], excess
