"""Testing log-probabilities against live replies, for any number of labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.agents.logprobs import CHECK_LEVEL, NoLogprobs
from llm_lattice_tui.agents.recording import logit_jitter
from llm_lattice_tui.analysis.logprob_check import agreement
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.physics.policy import Policy, log_odds

# The chances and the live replies by [prompt, (one label, the others, unusable)], and their T.
Comparison = tuple[Floats, Ints, float]


def against_rest(amounts: NDArray[Any], label: int) -> NDArray[Any]:
    """Turn amounts by [..., label or, last, unusable] into (this label, the others, unusable)."""
    others = np.delete(amounts[..., :-1], label, axis=-1).sum(axis=-1)
    return np.stack([amounts[..., label], others, amounts[..., -1]], axis=-1)


def require_agreement(comparisons: Sequence[Comparison], *, strict: bool) -> float:
    """Return the p-value of all comparisons together, or raise NoLogprobs if it is too small."""
    p_values = []
    for chances, tallies, temperature in comparisons:
        label, others, unusable = chances.T
        policy = Policy(log_odds(label, others), unusable, jitter=logit_jitter(temperature))
        p_values.append(agreement(policy, tallies, strict=strict))
    if (p_value := min(1.0, len(p_values) * min(p_values))) < CHECK_LEVEL:
        raise NoLogprobs(f"live replies disagree with the log-probabilities (p = {p_value:.1g})")
    return p_value
