"""An agent's answer distribution at one temperature."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from llm_lattice_tui.arrays import Floats, Ints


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

    @property
    def p_up(self) -> Floats:
        return logistic(self.logit)

    def pushed(self, field: float) -> Self:
        """Return the policy with an outside field added to ½ logit P(first label)."""
        return replace(self, logit=self.logit + 2 * field) if field else self

    def shifted(self, rng: np.random.Generator, *, invalid_too: bool) -> list["Policy"]:
        """Return copies of a sampled policy with every entry moved 1σ up or down.

        The signs are the rows of a Hadamard matrix (balanced repeated replication), so the mean
        square change of a result over the copies is its variance, exactly to first order.
        """
        if self.tallies is None:
            return []
        from scipy.linalg import hadamard
        from scipy.special import betaincinv, ndtr

        up, down, invalid = self.tallies.T
        size = len(up)
        order = shifted_copies(invalid_too=invalid_too)
        # Samples at two temperatures are independent, so their signs must not agree.
        levels = ndtr(hadamard(order) * rng.choice([-1.0, 1.0], order))
        copies = []
        for level in levels:
            p_up = betaincinv(up + 0.5, down + 0.5, level[:size])
            p_invalid = self.p_invalid
            if invalid_too:
                p_invalid = betaincinv(invalid + 0.5, up + down + 0.5, level[size:])
            copies.append(Policy(log_odds(p_up, 1 - p_up), p_invalid))
        return copies


def shifted_copies(*, invalid_too: bool) -> int:
    """Return how many copies `Policy.shifted` makes: one for each uncertain number."""
    return 32 if invalid_too else 16
