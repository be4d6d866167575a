"""The verdict on a group that follows an adoption curve."""

from dataclasses import replace

import numpy as np

from llm_lattice_tui.agents.curve import AdoptionCurve, opinion
from llm_lattice_tui.agents.policy import Policy, bounded_logits
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.crowd.verdict import (
    BOTH_WAYS,
    MANY_UNUSABLE,
    Verdict,
    allowing_misreading,
    decide,
    within_two_sigma,
)
from llm_lattice_tui.kinds.group.force import Force, fit_force, is_whole, rises
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.stats.estimate import Estimate

AS_PRINTED = Protocol()
# A larger group is judged as one of this size with the same curve.
MAX_AGENTS = 1000


def judge_curve(force: Force, protocol: Protocol = AS_PRINTED) -> Verdict | None:
    """Return the verdict on a fitted curve, or None if it lacks a size or has too few points."""
    verdict = _judge_usable(force, protocol)
    if not verdict or protocol.on_invalid != "retry":
        return verdict

    def judge(policy: Policy) -> Verdict | None:
        curve = replace(force.curve, policy=policy)
        other = fit_force(force.size, force.temperature, curve, weighted=force.weighted)
        return _judge_usable(other, protocol)

    return allowing_misreading(verdict, force.curve.policy, judge)


def bias_may_be_loss(force: Force) -> bool:
    """Return whether the curve may be biased only because replies with one label were unusable."""
    if force.curve.policy.p_invalid.mean() <= MANY_UNUSABLE:
        return False
    verdict = judge_curve(force)
    return not (verdict and verdict.favoured) or verdict.lean_may_be_loss


def _judge_usable(force: Force, protocol: Protocol) -> Verdict | None:
    """Return the verdict that the usable replies give."""
    curve = force.curve
    if force.refused or np.isnan(curve.policy.logit).any():
        return Verdict()
    whole = is_whole(curve)
    if not force.size or not (whole or (force.beta_with_bias and force.bias)):
        return None
    beta, slope, bias = force_estimates(force)
    agents = min(force.size, MAX_AGENTS)
    m = opinion(np.arange(agents), agents)
    fitted = Policy.from_logits(2 * (slope.value * m + bias.value))
    policy = curve.everywhere(agents) if whole else fitted
    policies = [policy]
    for error in (2 * (slope.err or 0) * m, 2 * (bias.err or 0)):
        if np.any(error):
            policies += [replace(policy, logit=policy.logit + side * error) for side in (-2, 2)]
    tables = np.array([Table.of(each, protocol).probability for each in policies])
    if protocol.shuffle_labels:
        slope, bias = beta, Estimate(0, 0)
    if force.literal and not force.beta:
        # β = 1 parts order from disorder only for a tanh, so here the chain decides alone.
        verdict = decide(slope, bias, tables)
    else:
        verdict = decide(slope, bias, tables, force=within_two_sigma(beta))
    if not (force.literal or force).bias:
        # A step shows only bias/β, and so leaves the bias itself open.
        verdict = replace(verdict, field_is_loose=verdict.has_partial_bias)
    if not force.literal or (force.beta if protocol.shuffle_labels else force.bias):
        return verdict
    verdict = replace(verdict, coupling=None, field=None)
    p_up = tables[0, :, :, 1].mean(axis=1)
    # The slope of a withheld fit has a meaning only if the curve goes one way.
    return replace(verdict, possible=BOTH_WAYS) if rises(p_up) and rises(-p_up) else verdict


def force_estimates(force: Force) -> tuple[Estimate, Estimate, Estimate]:
    """Return the paper's β, and β and the bias of one fit, even where they are withheld.

    Bounds stand in for a missing fit.
    """
    force = force.literal or force
    if force.beta and force.beta_with_bias and force.bias:
        return force.beta, force.beta_with_bias, force.bias
    slope, bias = _bounds(force.curve)
    return force.beta or slope, slope, bias


def _bounds(curve: AdoptionCurve) -> tuple[Estimate, Estimate]:
    """Return β and the bias of a step, which has no tanh fit, from a line through its ½ logits."""
    logit, variance = bounded_logits(curve.policy)
    response = np.linalg.pinv(np.column_stack([curve.m, np.ones(len(curve.m))])) / 2
    slope, bias = map(
        Estimate, (response @ logit).round(9).tolist(), np.sqrt(response**2 @ variance).tolist()
    )
    if logit.min() < 0 < logit.max():
        # Where the step stands gives bias/β, to within the gap between two points.
        place = float(np.trapezoid(2 * curve.policy.p_up - 1, curve.m)) / 2
        gap = float(np.diff(curve.m).max()) / np.sqrt(12)
        bias = Estimate(round(place * abs(slope.value), 9), gap * abs(slope.value))
    return slope, bias
