"""How each member of a network follows its neighbours: from its odds, or from its live replies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.kinds.network.couplings import Answers, NetworkCoupling, fit_coupling
from llm_lattice_tui.kinds.network.dynamics import Replies
from llm_lattice_tui.kinds.network.policy import NetworkPolicy
from llm_lattice_tui.kinds.network.situations import Situations, share_of_lists
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.stats.estimate import Estimate

# With fewer replies than this, a fit's errors cannot be trusted.
FEWEST_FITTED = 30


@dataclass(frozen=True)
class DegreeRow:
    """The agents who are shown so many neighbours."""

    degree: int
    agents: int
    # The chance of a label, by the neighbours who hold it. NaN where a live model has not met that.
    chances: Floats
    coupling: Estimate | None


@dataclass(frozen=True)
class Adoption:
    rows: list[DegreeRow]
    fit: NetworkCoupling | None
    # A live member's replies so far, and the unusable ones among them.
    replies: int | None = None
    unusable: int = 0


def _degrees_of(seating: Seating, member: int) -> Ints:
    """Return how many of a member's free agents are shown each number of neighbours."""
    shown = seating.graph.shown
    return np.bincount(shown[seating.groups == member], minlength=shown.max() + 1)


def from_policy(
    member: int, policy: NetworkPolicy, situations: Situations, seating: Seating
) -> Adoption:
    """Return the adoption with the weights of a report: each degree by its agents."""
    labels, agents = situations.labels, _degrees_of(seating, member)
    neighbours = np.repeat(situations.counts, labels, axis=0)
    weights = agents[neighbours.sum(axis=1)] * share_of_lists(neighbours)
    said = weights[:, None] * policy.outcomes().reshape(-1, labels)
    own = np.tile(np.arange(labels), len(situations))
    answers = Answers(neighbours, own, said, False, np.empty((0, *said.shape)))
    return Adoption(_rows(answers, agents), _fit(answers))


def from_replies(member: int, replies: Replies, labels: int, seating: Seating) -> Adoption:
    cells = [
        (own, labels if said is None else said, count, *neighbours)
        for (speaker, neighbours, own, said), count in replies.items()
        if speaker == member
    ]
    table = np.array(cells, np.int64).reshape(-1, 3 + labels)
    own, said, count = table[:, :3].T
    answers = Answers.of_replies(table[:, 3:], own, said, count)
    rows, unusable = _rows(answers, _degrees_of(seating, member)), count[said == labels].sum()
    return Adoption(rows, _fit(answers), int(count.sum()), int(unusable))


def _fit(answers: Answers) -> NetworkCoupling | None:
    few = answers.counted and answers.said.sum() < FEWEST_FITTED
    return None if few else fit_coupling(answers)


def _rows(answers: Answers, agents: Ints) -> list[DegreeRow]:
    rows = []
    for degree in np.flatnonzero(agents).tolist():
        own = answers.at_degree(degree)
        offered = np.broadcast_to(own.said.sum(axis=1, keepdims=True), own.said.shape)
        taken, total = (
            np.bincount(own.neighbours.ravel(), each.ravel(), degree + 1)
            for each in (own.said, offered)
        )
        chances = np.divide(taken, total, out=np.full(degree + 1, np.nan), where=total > 0)
        fit = _fit(own) if degree else None
        coupling = fit.coupling if fit and not fit.rough else None
        rows.append(DegreeRow(degree, int(agents[degree]), chances, coupling))
    return rows


def uncoupled_shares(members: Sequence[Adoption], tally: Ints, protocol: Protocol) -> Floats | None:
    """Return each label's share of the free agents if they ignored each other, if the fits tell.

    `tally` counts the agents in the shape (members + 1, labels). The last row is the stubborn.
    """
    agents = np.zeros(tally.shape[1])
    for member, count in zip(members, tally[:-1].sum(axis=1), strict=True):
        if not count:
            continue
        if not member.fit:
            return None
        # A shuffle of the labels hides the fields.
        fields = np.array([0.0 if protocol.shuffle_labels else h.value for h in member.fit.fields])
        fields[0] += protocol.outside_field
        agents += count * member.fit.uncoupled(fields)
    return np.asarray(agents / tally[:-1].sum())
