"""A policy's own J̃ and h̃, and the verdict on five agents who follow it and all see each other."""

import math
from dataclasses import dataclass, replace

import numpy as np

from llm_lattice_tui.agents.policy import (
    HAS_K,
    PATTERNS,
    SPINS,
    K,
    Policy,
    bounded_logits,
    log_odds,
)
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.verdict import (
    NEGLIGIBLE,
    Verdict,
    allowing_misreading,
    decide,
    within_two_sigma,
)
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.stats.estimate import Estimate

AS_PRINTED = Protocol()
# A bound on h̃ is loose if it may misplace the order of uncoupled agents by so much.
LOOSE = 0.1
# The shares of a normal distribution that lie below −2σ and below +2σ.
TWO_SIGMA = np.array([[0.02275], [0.97725]])
# [others at +1, pattern]: the chance of each pattern when the others are listed in random order.
ANY_ORDER = HAS_K / HAS_K.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Fingerprint:
    coupling: Estimate
    field: Estimate
    # Right, left, down, up.
    by_position: list[Estimate]
    # Some probability is 0 or 1, so the values are only bounds.
    saturated: bool

    def pushed(self, field: float) -> "Fingerprint":
        """Return the fingerprint with an outside field added."""
        return replace(self, field=replace(self.field, value=self.field.value + field))

    def contradicts(self, coupling: Estimate, field: Estimate) -> bool:
        """Return whether a fit on k, which weighs the visited patterns, is far from the policy."""
        scale = max(abs(self.coupling.value), abs(self.field.value))
        gaps = (
            abs(fitted.value - own.value) - 3 * math.hypot(fitted.err or 0, own.err or 0)
            for fitted, own in ((coupling, self.coupling), (field, self.field))
        )
        return not self.saturated and max(gaps) > max(NEGLIGIBLE, scale / 5)


def fingerprint(policy: Policy) -> Fingerprint | None:
    """Return the least squares of ½ logit p on the four spins, or None if a p is not known."""
    logit, variance = bounded_logits(policy)
    if np.isnan(logit).any():
        return None
    if policy.tallies is not None:
        # A label that came once or twice may be far rarer than that. The variance of the
        # logarithm of its rate is then the trigamma function of its count, about 1/(count − ½).
        counts = policy.tallies[:, :2]
        variance = (1 / (counts + np.where(np.isin(counts, (1, 2)), -0.5, 0.5))).sum(axis=1)

    def project(onto: Floats) -> Estimate:
        # The 16 patterns are an orthogonal design, so each coefficient is a plain mean.
        weights = onto / (2 * PATTERNS)
        return Estimate(round(float(weights @ logit), 12), float(np.sqrt(weights**2 @ variance)))

    return Fingerprint(
        coupling=project(SPINS.mean(axis=1)),
        field=project(np.ones(PATTERNS)),
        by_position=[project(column) for column in SPINS.T],
        saturated=bool(np.isinf(policy.logit).any()),
    )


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
    verdict = decide(acting.coupling, acting.field, tables, copying=within_two_sigma(excess))
    if printed.saturated and not protocol.shuffle_labels:
        verdict = replace(verdict, field_is_loose=_is_loose(printed.field, policy, verdict))
    if protocol.on_invalid != "retry":
        return verdict
    return allowing_misreading(verdict, policy, lambda other: judge_policy(other, protocol))


def _is_loose(field: Estimate, policy: Policy, verdict: Verdict) -> bool:
    """Return whether the h̃ of a saturated policy may be far from that of the agents.

    A pattern and its mirror image that both saturate cancel, whatever the field. So the bound is
    held against the field of the other pairs.
    """
    is_open = np.isfinite(policy.logit) & np.isfinite(policy.logit[::-1])
    if policy.tallies is None or not is_open.any():
        return verdict.has_partial_bias
    gap = math.tanh(policy.logit[is_open].mean() / 2) - math.tanh(field.value)
    return verdict.name != "bias-dominated" and abs(gap) > LOOSE


def judge_line(coupling: Estimate, field: Estimate, excess: Estimate | None = None) -> Verdict:
    """Return the verdict on a fit on k.

    Since k has no places, "copying" needs the `excess` of one place over half the summed coupling.
    """
    line = 2 * (coupling.value * K + field.value)
    logits = [line]
    for error in (2 * (coupling.err or 0) * K, 2 * (field.err or 0)):
        logits += [line - 2 * error, line + 2 * error]
    return _decide(coupling, field, [*map(Policy.from_logits, logits)], excess)


def judge_counts(by_k: Ints | Floats, excess: Estimate | None = None) -> Verdict:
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
    copying = within_two_sigma(excess) if excess else (0, 0)
    return decide(coupling, field, _tables(policies, AS_PRINTED), copying=copying)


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
