"""Agents as they would be with more or less coupling, or with another bias.

A policy's situations are in an order that reverses when every spin is flipped. The part of the
log-odds that then changes sign is the coupling, and the part that stays is the bias.
"""

import numpy as np

from llm_lattice_tui.analysis.lattice.fingerprint import bounded_logits
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.physics.policy import Policy


def _finite_logits(policy: Policy) -> Floats:
    return np.nan_to_num(bounded_logits(policy)[0])


def bias_of(policy: Policy) -> float:
    """Return the mean of ½ logit P(first label) over all situations, which on a lattice is h̃."""
    return round(float(_finite_logits(policy).mean()) / 2, 12)


def altered(policy: Policy, controls: Controls) -> Policy:
    """Return the policy with its coupling scaled, and its bias replaced, as the controls say.

    A bias that is set is the same in every situation, so at 0 the labels are exactly alike.
    With a coupling of 0, the agents ignore each other completely.
    """
    if not controls.altered:
        return policy
    logit, bias = _finite_logits(policy), controls.bias
    if bias is None:
        bias = bias_of(policy)
        from_others = logit - 2 * bias
    else:
        from_others = (logit - logit[::-1]) / 2
    return Policy(controls.coupling * from_others + 2 * bias, policy.p_invalid)
