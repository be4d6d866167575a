"""The verdict on a network's policy, by what an agent and its neighbours would do by themselves.

They all see each other, as in `crowd.outcome`, but may have any number of labels. With four
neighbours and two labels, they are the five agents of a lattice's verdict.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.crowd.outcome import SWEEPS, Outcome, estimate, majority_gains
from llm_lattice_tui.crowd.verdict import LEAST_LEAN, Verdict, possible_verdicts
from llm_lattice_tui.kinds.network.couplings import NetworkCoupling
from llm_lattice_tui.kinds.network.policy import NetworkPolicy
from llm_lattice_tui.kinds.network.situations import Situations, share_of_lists
from llm_lattice_tui.stats.estimate import Estimate


def judge_policies(
    policies: Sequence[NetworkPolicy],
    situations: Situations,
    degree: int,
    fit: NetworkCoupling,
    degrees: Sequence[int],
) -> tuple[Verdict, int | None]:
    """Return the verdict, and the label that the agents clearly lean to most, if there is one.

    `policies` has the measured one, and then its shifted copies. The verdict's `lean` is towards
    the likeliest label, and its field is the lead of the largest h̃. The gain is the mean over
    agents of these `degrees`, since with two neighbours following a majority is mere copying.
    """
    states = Situations(situations.labels, [degree + 1])
    found = np.array([_measures(each, situations, states) for each in policies])
    leans = found[:, 3:]
    second, first = np.argsort(leans[0])[-2:].tolist()
    measures = _in_pairs(found[:, [0, 1, 2, 3 + first]])
    lead = estimate(_in_pairs(leans[:, [first]] - leans[:, [second]])[:, 0])
    mean_gains = np.zeros(len(policies))
    for seen, agents in Counter(degrees).items():
        contests = [_contest(each, situations, seen, [first, second]) for each in policies]
        mean_gains += majority_gains(np.array(contests)) * agents / len(degrees)
    gains = _in_pairs(mean_gains[:, None])[:, 0]

    # The thresholds are made for a lattice's four neighbours, and more of them pull harder.
    scale = max(1.0, degree / 4)
    pull = Estimate(scale * fit.coupling.value, scale * (fit.coupling.err or 0))
    *rest, high = sorted(fit.fields, key=lambda each: each.value)
    # A dislike for a third label does not choose between the two that lead. It counts only where
    # nothing else moves the agents.
    for low in (rest[-1], rest[0]):
        gap = Estimate(high.value - low.value, 0.0, high.shifts - low.shifts)
        if "independent" not in (possible := possible_verdicts(pull, gap, measures, gains)):
            break
    outcome = Outcome(degree + 1, *map(estimate, measures.T))
    verdict = Verdict(possible, fit.coupling, gap, outcome)
    return verdict, first if lead.is_clear(2, LEAST_LEAN) else None


def bounded(policy: NetworkPolicy) -> NetworkPolicy:
    """Return a copy in which no label is impossible, so that a fit is finite."""
    # Jeffreys' rule adds half a reply.
    least = 0.5 / policy.samples if policy.samples else 1e-6
    return replace(policy, chances=policy.chances + least)


def _in_pairs(found: Floats) -> Floats:
    """Return the values of a policy and of its copies in the form that `outcome.reach` takes."""
    moves = 2 * (found[1:] - found[0]) / np.sqrt(max(1, len(found) - 1))
    pairs = np.stack([found[0] - moves, found[0] + moves], axis=1)
    return np.vstack([found[0], *pairs])


def _contest(policy: NetworkPolicy, situations: Situations, degree: int, pair: list[int]) -> Floats:
    """Return the updates among two labels alone, by [others at the second, before, after]."""
    others = np.zeros((degree + 1, situations.labels), np.int64)
    others[:, pair] = [(degree - count, count) for count in range(degree + 1)]
    odds = policy.among_usable("retry")[situations.numbers(others)][:, pair][:, :, pair]
    total = odds.sum(axis=2, keepdims=True)
    return np.asarray(np.divide(odds, total, out=np.zeros_like(odds), where=total > 0))


def _measures(policy: NetworkPolicy, situations: Situations, states: Situations) -> Floats:
    """Return the agreement, the chance of unanimity, the memory, and the lean to each label."""
    from scipy.sparse import csr_array

    counts, labels, (agents,) = states.counts, states.labels, states.degrees
    one = np.eye(labels, dtype=np.int64)
    state, own, after = np.nonzero(counts[:, :, None].repeat(labels, axis=2))
    others = counts[state] - one[own]
    odds = policy.among_usable("retry")[situations.numbers(others), own, after]
    moves = (states.numbers(others + one[after]), state)
    update = csr_array((counts[state, own] / agents * odds, moves), shape=(len(states),) * 2)

    # By [state, label]. Labels that tie share the lead.
    leads = counts == counts.max(axis=1, keepdims=True)
    leads = leads / leads.sum(axis=1, keepdims=True)
    # By [state, label that led at first].
    chances = share_of_lists(counts)[:, None] * leads
    for _ in range(SWEEPS * agents):
        chances = update @ chances
    last = chances.sum(axis=1)

    def beyond_chance(share: Floats) -> Floats:
        return (labels * share - 1) / (labels - 1)

    two_agree = last @ (counts * (counts - 1)).sum(axis=1) / (agents * (agents - 1))
    unanimous = last[counts.max(axis=1) == agents].sum()
    memory = beyond_chance((chances * leads).sum())
    return np.round([beyond_chance(two_agree), unanimous, memory, *beyond_chance(last @ leads)], 12)
