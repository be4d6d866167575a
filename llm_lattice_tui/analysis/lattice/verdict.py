"""The verdict on a lattice's policy. Five agents who all see each other have its 16 prompts."""

from dataclasses import replace

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint, fingerprint
from llm_lattice_tui.analysis.verdict import Verdict, decide, within_two_sigma
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.physics.patterns import HAS_K, PATTERNS, K
from llm_lattice_tui.physics.policy import Policy, log_odds
from llm_lattice_tui.physics.table import Protocol, Table

AS_PRINTED = Protocol()
# The shares of a normal distribution that lie below −2σ and below +2σ.
TWO_SIGMA = np.array([[0.02275], [0.97725]])
# [others at +1, pattern]: the chance of each pattern when the others are listed in random order.
ANY_ORDER = HAS_K / HAS_K.sum(axis=1, keepdims=True)


def judge_policy(policy: Policy, protocol: Protocol = AS_PRINTED) -> Verdict:
    """Return the verdict on agents who follow the policy under the protocol."""
    if protocol.on_invalid != "retry":
        # A prompt that never has a usable reply still has an outcome.
        policy = replace(policy, logit=np.where(np.isnan(policy.logit), 0, policy.logit))
    if not (printed := fingerprint(policy)):
        return Verdict()
    tables = _tables([policy, *_moved(policy)], protocol)
    acting = _acting(policy, protocol, printed)
    pulls = [each.value for each in printed.by_position]
    excess = Estimate(round(max(pulls) - sum(pulls) / 2, 9), printed.by_position[0].err)
    return decide(acting.coupling, acting.field, tables, copying=within_two_sigma(excess))


def judge_line(coupling: Estimate, field: Estimate, excess: Estimate | None = None) -> Verdict:
    """Return the verdict on a fit on k.

    Since k has no places, "copying" needs the `excess` of one place over half the summed coupling.
    """
    line = 2 * (coupling.value * K + field.value)
    logits = [line]
    for error in (2 * (coupling.err or 0) * K, 2 * (field.err or 0)):
        logits += [line - 2 * error, line + 2 * error]
    return _decide(coupling, field, [*map(Policy.from_logits, logits)], excess)


def judge_counts(by_k: Ints, excess: Estimate | None = None) -> Verdict:
    """Return the verdict on counts by [value of k, after], each of which must be positive."""
    logit, error = log_odds(by_k[:, 1], by_k[:, 0]), np.sqrt((1 / by_k).sum(axis=1))
    logits = [logit]
    for move in np.diag(2 * error):
        logits += [logit - move, logit + move]
    # As for a policy, each value of k weighs as much as its patterns do.
    weights = (HAS_K @ K / (8 * PATTERNS), HAS_K.sum(axis=1) / (2 * PATTERNS))
    coupling, field = (
        Estimate(float(w @ logit), float(np.linalg.norm(w * error))) for w in weights
    )
    policies = [Policy.from_logits(each @ HAS_K) for each in logits]
    return _decide(coupling, field, policies, excess)


def _decide(
    coupling: Estimate, field: Estimate, policies: list[Policy], excess: Estimate | None
) -> Verdict:
    tables = _tables(policies, AS_PRINTED)
    if excess:
        return decide(coupling, field, tables, copying=within_two_sigma(excess))
    return decide(coupling, field, tables)


def _tables(policies: list[Policy], protocol: Protocol) -> Floats:
    """Return the updates of five agents, by [policy, others at +1, before, after]."""
    tables = np.array([Table.of(each, protocol).probability for each in policies])
    return np.asarray(np.einsum("kp,tpba->tkba", ANY_ORDER, tables))


def _moved(policy: Policy) -> list[Policy]:
    """Return two copies for each pattern, with its logit 2σ lower and 2σ higher."""
    if policy.tallies is not None:
        from scipy.special import betaincinv

        up, down = policy.tallies[:, :2].T + 0.5
        p = betaincinv(up, down, TWO_SIGMA)
        ends = log_odds(p, 1 - p)
    elif policy.jitter:
        ends = policy.logit + np.array([[-2], [2]]) * policy.jitter
    else:
        return []
    return [
        replace(policy, logit=np.where(np.arange(PATTERNS) == pattern, end, policy.logit))
        for pattern in range(PATTERNS)
        for end in ends
    ]


def _acting(policy: Policy, protocol: Protocol, printed: Fingerprint) -> Fingerprint:
    """Return J̃ and h̃ of the updates themselves, with the errors of the policy as printed."""
    if replace(protocol, flip="none", shuffle_order=False, outside_field=0) == AS_PRINTED:
        return printed.pushed(protocol.outside_field)
    changes = Table.of(policy, protocol).probability
    logit = log_odds(changes[:, 0, 1], changes[:, 1, 0])
    # Agents who always keep their state have no odds, and are pulled neither way.
    logit = np.where(np.isnan(logit), 0, logit)
    acting = fingerprint(replace(policy, logit=logit, tallies=None))
    assert acting
    field_error = 0 if protocol.shuffle_labels else printed.field.err
    return replace(
        acting,
        coupling=Estimate(acting.coupling.value, printed.coupling.err),
        field=Estimate(acting.field.value, field_error),
    )
