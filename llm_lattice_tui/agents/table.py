"""From a policy to what the kernel needs: shuffles, unusable replies and the flip, folded in."""

from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.agents.policy import HAS_K, Policy, logistic
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.preset.prompt import OnInvalid, Protocol

_ANY_ORDER = HAS_K.T @ (HAS_K / HAS_K.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Table:
    """The odds of an update, by [situation, before, after] in the crowd's spins (1 for +1)."""

    probability: Floats
    # The mean number of unusable replies behind one such update.
    unusable: Floats
    retries: bool

    @classmethod
    def of(cls, policy: Policy, protocol: Protocol) -> "Table":
        def outcomes(field: float) -> Floats:
            return np.stack(_outcomes(policy.pushed(field), protocol.on_invalid))

        both = outcomes(protocol.outside_field)
        if protocol.shuffle_labels:
            both = (both + outcomes(-protocol.outside_field)[:, ::-1, ::-1, ::-1]) / 2
        if protocol.shuffle_order:
            both = np.einsum("pq,xqba->xpba", _ANY_ORDER, both)
        probability, unusable = protocol.unflip(both[0]), protocol.unflip(both[1])
        share = np.divide(unusable, probability, out=np.zeros_like(unusable), where=probability > 0)
        return cls(probability, share, protocol.on_invalid == "retry")

    def entropy_production(self, counts: Ints) -> float:
        """Return the mean of ln(probability of a change / that of its reverse) over the updates.

        It is infinite if a change was made that cannot be undone, and NaN without updates.
        """
        made = counts > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(self.probability)
            return float(counts[made] @ (logs - logs.swapaxes(1, 2))[made] / counts.sum())

    def draw_unusable(self, counts: Ints, rng: np.random.Generator) -> Ints:
        """Return the unusable replies behind the counts, by [pattern, before].

        They are drawn afterwards, given each update's outcome, which keeps them out of the kernel.
        """
        if not self.unusable.any():
            return np.zeros(counts.shape[:2], dtype=np.int64)
        if self.retries:
            drawn = rng.negative_binomial(np.maximum(counts, 1), 1 / (1 + self.unusable))
            drawn *= counts > 0
        else:
            drawn = rng.binomial(counts, np.minimum(self.unusable, 1))
        return np.asarray(drawn.sum(axis=2))


def _outcomes(policy: Policy, on_invalid: OnInvalid) -> tuple[Floats, Floats]:
    """Return P(after), and the mean number of unusable replies that end there."""
    logit = np.where(np.isnan(policy.logit), 0, policy.logit)
    said = logistic(np.stack([-logit, logit], axis=1))[:, None, :].repeat(2, axis=1)
    invalid = policy.p_invalid[:, None, None]
    if on_invalid == "retry":
        return said, said * invalid / (1 - invalid)
    default = np.eye(2) if on_invalid == "keep" else np.array([[1.0, 0.0], [1.0, 0.0]])
    return (1 - invalid) * said + invalid * default, invalid * default
