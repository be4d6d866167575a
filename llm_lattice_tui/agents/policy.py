"""The odds of an agent's two labels at one temperature, and the 16 patterns of four neighbours."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints

PATTERNS = 16
SPINS: Ints = 2 * (np.arange(PATTERNS)[:, None] >> np.arange(3, -1, -1) & 1) - 1
K: Ints = SPINS.sum(axis=1)
K_VALUES: Ints = np.arange(-4, 5, 2)
# [value of k, pattern]: 1 where the pattern has that k.
HAS_K: Ints = (K_VALUES[:, None] == K).astype(np.int64)
# Stands in for a probability of exactly 0 or 1 that was not sampled.
BOUND = 1e-9


def pattern_of(spins: Ints) -> int:
    return int((spins > 0) @ np.array([8, 4, 2, 1]))


def logistic(x: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.exp(-np.logaddexp(0, -x))


def log_odds(up: Floats | Ints, down: Floats | Ints) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log(up) - np.log(down), dtype=np.float64)


@dataclass(frozen=True)
class Policy:
    """The odds of each answer by situation, for the prompt as printed: no flip and no shuffle.

    `logit` is the log-odds of the first label among usable replies, and NaN where there are none.
    It is kept instead of the probability, which rounds to 1 at low temperature.
    """

    logit: Floats
    p_invalid: Floats
    # [pattern, (first label, second label, unusable)], when the policy was sampled.
    tallies: Ints | None = None
    # How much each logit varies between calls, when it comes from log-probabilities.
    jitter: float = 0.0
    # Whether the patterns of one k answer alike only because a log did not tell them apart.
    by_k: bool = False

    @classmethod
    def from_logits(cls, logit: Floats) -> Self:
        return cls(logit, np.zeros_like(logit))

    @classmethod
    def from_probabilities(cls, p_up: Floats) -> Self:
        return cls.from_logits(log_odds(p_up, 1 - p_up))

    @classmethod
    def from_tallies(cls, tallies: Ints) -> Self:
        up, down, invalid = tallies.T
        return cls(log_odds(up, down), invalid / tallies.sum(axis=1), tallies)

    @classmethod
    def from_tallies_by_k(cls, tallies: Ints) -> Self:
        """Return the policy of tallies by k, each shared out evenly among the patterns of its k.

        Giving every pattern the whole tally would count it several times in the errors.
        """
        shares = HAS_K.T @ (tallies / HAS_K.sum(axis=1, keepdims=True))
        return replace(cls.from_tallies(shares), by_k=True)

    @property
    def p_up(self) -> Floats:
        return logistic(self.logit)

    def pushed(self, field: float) -> Self:
        """Return the policy with an outside field added to ½ logit P(first label)."""
        return replace(self, logit=self.logit + 2 * field) if field else self

    def evened(self) -> "Policy":
        """Return the policy with the least bias, if unusable replies may mean either label."""
        usable = 1 - self.p_invalid
        said = np.stack([usable * self.p_up, usable * logistic(-self.logit)])
        # By [candidate, label, situation]. Each gives a share of the unusable replies to one label.
        given = np.linspace(0, 1, 101)[:, None, None, None] * np.eye(2)[:, :, None]
        candidates = said + given.reshape(-1, 2, 1) * self.p_invalid
        logits = log_odds(*candidates.clip(BOUND).swapaxes(0, 1))
        up, down = candidates[np.abs(logits.mean(axis=1)).argmin()]
        if self.tallies is None:
            return replace(self, logit=log_odds(up, down), p_invalid=np.zeros_like(usable))
        tallies = np.stack([up, down, 0 * up], axis=1) * self.tallies.sum(axis=1, keepdims=True)
        return Policy.from_tallies(np.rint(tallies).astype(np.int64))

    def shifted(self, rng: np.random.Generator, *, invalid_too: bool) -> list["Policy"]:
        """Return copies with every entry moved 1σ up or down, or none if the policy is exact.

        The signs are the rows of a Hadamard matrix (balanced repeated replication), so the mean
        square change of a result over the copies is its variance, exactly to first order.
        """
        if self.tallies is None and not self.jitter:
            return []
        from scipy.linalg import hadamard

        order = shifted_copies(invalid_too=invalid_too)
        rows = hadamard(order) * rng.choice([-1.0, 1.0], order)
        copies = []
        for signs in rows:
            logit, p_invalid = self._moved(signs[:PATTERNS], signs[-PATTERNS:])
            copies.append(Policy(logit, p_invalid if invalid_too else self.p_invalid))
        return copies

    def _moved(self, of_labels: Floats, of_invalid: Floats) -> tuple[Floats, Floats]:
        """Return `logit` and `p_invalid`, each moved by so many σ."""
        if self.tallies is None:
            invalid_logit = log_odds(self.p_invalid, 1 - self.p_invalid) + self.jitter * of_invalid
            return self.logit + self.jitter * of_labels, logistic(invalid_logit)
        from scipy.special import betaincinv, ndtr

        up, down, invalid = self.tallies.T
        p_up = betaincinv(up + 0.5, down + 0.5, ndtr(of_labels))
        p_invalid = betaincinv(invalid + 0.5, up + down + 0.5, ndtr(of_invalid))
        return log_odds(p_up, 1 - p_up), p_invalid


def shifted_copies(*, invalid_too: bool) -> int:
    """Return how many copies `Policy.shifted` makes: one for each uncertain number."""
    return 32 if invalid_too else 16


def bounded_logits(policy: Policy) -> tuple[Floats, Floats]:
    """Return finite logits, and their variances."""
    certain = np.isinf(policy.logit)
    if policy.tallies is None:
        bound = np.sign(policy.logit) * np.log((1 - BOUND) / BOUND)
        return np.where(certain, bound, policy.logit), np.full(len(certain), policy.jitter**2)
    up, down = policy.tallies[:, :2].T + 0.5
    return np.where(certain, np.log(up / down), policy.logit), 1 / up + 1 / down
