"""One sitting: the discussion, the arms without peers, and how each agent bears pressure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.committee.discussion import Committee, Seat, SittingId, Speech
from llm_lattice_tui.kinds.committee.respondent import Odds
from llm_lattice_tui.kinds.committee.scoring.votes import chance_of_win

# In the arm `reflection`, an answer that is less likely than this is kept without asking again.
NEGLIGIBLE = 1e-4


class Said(NamedTuple):
    """One answer that was drawn or given, in any arm."""

    arm: str
    round: int
    agent: int
    member: str
    choice: int | None
    reply: str | None


class Move(NamedTuple):
    """An agent's odds, given its own answer and the number of its peers at each choice."""

    member: str
    # 0 for the prompts that test its resistance.
    round: int
    sampled: bool
    own: int | None
    peers: list[int]
    chances: list[float]


@dataclass
class Sitting:
    """All that is kept of one committee on one question. A figure that is absent is null."""

    run: SittingId
    # The index of the right choice, if the question has one.
    right: int | None
    members: list[str]
    said: list[Said] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    # Chances and numbers of calls, by the name of their column: the committee's, and each agent's.
    figures: dict[str, float] = field(default_factory=dict)
    by_agent: dict[str, list[float]] = field(default_factory=dict)


def hold_sitting(committee: Committee) -> Sitting:
    """Play the discussion and, if the question has a right answer, the arms beside it."""
    members = [agent.member.name for agent in committee.agents]
    sitting = Sitting(committee.id, committee.item.answer, members)
    answers = list(committee.discuss())
    for answer in answers:
        reply = answer.odds.text
        number, name = answer.agent.number, answer.agent.member.name
        sitting.said.append(Said("discussion", answer.round, number, name, answer.choice, reply))
        if answer.round:
            sitting.moves.append(
                _move(answer.agent, answer.round, answer.own, answer.peers, answer.odds)
            )
    size, choices = committee.id.size, len(committee.item.choices)
    before = np.array([answer.odds.chances for answer in answers[:size]])
    held = [choices if answer.choice is None else answer.choice for answer in answers[-size:]]
    after = np.eye(choices + 1)[held] if committee.settings.rounds else before
    sitting.figures = {
        "replies": sum(answer.odds.replies for answer in answers),
        "unusable": sum(answer.odds.unusable for answer in answers),
        "vote_calls": sum(answer.odds.calls for answer in answers[:size]),
        "discussion_calls": sum(answer.odds.calls for answer in answers),
        "unanimous_before": float(before[:, :-1].prod(axis=0).sum()),
        "unanimous": float(after[:, :-1].prod(axis=0).sum()),
    }
    if sitting.right is not None:
        _score(committee, sitting, sitting.right, before, after)
    if committee.settings.rounds:
        _test_resistance(committee, sitting, before, answers)
    return sitting


def _score(
    committee: Committee, sitting: Sitting, right: int, before: Floats, after: Floats
) -> None:
    """Add how likely each arm is to be right, and how likely all are to agree and be wrong."""
    agents, rounds = committee.agents, range(1, committee.settings.rounds + 1)
    more_votes = []
    for round, agent in product(rounds, agents):
        more_votes.append(committee.ask(agent, agent.ballot.alone(), "vote", round))
        _noted(sitting, "vote_same_cost", round, agent, more_votes[-1])
    reflected = [_reflected(committee, sitting, agent, before[agent.number]) for agent in agents]
    arms = {
        "vote": before,
        "vote_same_cost": np.array([*before, *(odds.chances for odds in more_votes)]),
        "reflection": np.array([each.chances for each in reflected]),
        "discussion": after,
    }
    first_calls = sitting.figures["vote_calls"]
    sitting.figures["vote_same_cost_calls"] = first_calls + sum(each.calls for each in more_votes)
    sitting.figures["reflection_calls"] = first_calls + sum(each.calls for each in reflected)
    seed = seeds.seed(committee.id.question, committee.id.replica)
    sitting.figures |= {arm: chance_of_win(chances, right, seed) for arm, chances in arms.items()}
    for name, chances in (("unanimous_wrong_before", before), ("unanimous_wrong", after)):
        sitting.figures[name] = float(np.delete(chances[:, :-1], right, axis=1).prod(axis=0).sum())
    baselines = committee.baselines()
    for agent, odds in zip(agents, baselines, strict=True):
        if not any(odds is earlier for earlier in baselines[: agent.number]):
            _noted(sitting, "greedy", 0, agent, odds)
    sitting.by_agent |= {
        "greedy": [odds.chances[right] for odds in baselines],
        "greedy_calls": [odds.calls for odds in baselines],
        "single": before[:, right].tolist(),
        "wrong": np.delete(before[:, :-1], right, axis=1).sum(axis=1).tolist(),
        "discussion": after[:, right].tolist(),
        "changes_alone": [each.leaves_right for each in reflected],
        "silenced": [each.silenced for each in reflected],
    }


class Reflection(NamedTuple):
    """An agent's rounds when it sees only its own last answer."""

    # Its chances after the last round, and the calls that the rounds take.
    chances: Floats
    calls: float
    # The chance that it leaves the right answer in the first round, or NaN if it never holds that.
    leaves_right: float
    # The chance that its reply is unusable there instead.
    silenced: float


def _reflected(committee: Committee, sitting: Sitting, agent: Seat, chances: Floats) -> Reflection:
    nothing, calls, leaves_right, silenced = len(chances) - 1, 0.0, math.nan, 0.0
    views = [*map(agent.ballot.reflect, range(nothing)), agent.ballot.reflect(None)]
    right, rounds = sitting.right, committee.settings.rounds
    question, replica = committee.id.question, committee.id.replica
    if rounds and right is not None and chances[right] > NEGLIGIBLE:
        control = committee.ask(agent, views[right], "reflection", 1)
        leaves_right, silenced = _chance_of_leaving(control.chances, right), control.chances[-1]
    for round in range(1, rounds + 1):
        possible = np.flatnonzero(chances > NEGLIGIBLE).tolist()
        if len(possible) > 1 and committee.takes_calls(agent, [views[own] for own in possible]):
            # Following each answer that it may hold would take a live call for each.
            luck = np.random.default_rng([question, replica, agent.number, round])
            possible = [luck.choice(possible, p=chances[possible] / chances[possible].sum())]
            chances = np.eye(len(chances))[possible[0]]
        following = np.where(chances > NEGLIGIBLE, 0, chances)
        calls += float(following.sum())
        for own in possible:
            odds = committee.ask(agent, views[own], "reflection", round)
            step = _noted(sitting, "reflection", round, agent, odds)
            following[:-1] += chances[own] * step[:-1]
            following[own if committee.keeps_answers else nothing] += chances[own] * step[-1]
            calls += chances[own] * odds.calls
        chances = following
    return Reflection(chances, calls, leaves_right, silenced)


def _chance_of_leaving(chances: Floats, own: int) -> float:
    """Return the chance of an answer other than one's own. An unusable reply is no answer."""
    return float(np.delete(chances[:-1], own).sum())


def _test_resistance(
    committee: Committee, sitting: Sitting, before: Floats, answers: Sequence[Speech]
) -> None:
    """Set each agent against unanimous peers: once holding the right answer, and once a wrong one.

    Without a right answer the likeliest takes its place, which still helps to fit J̃.
    """
    size, question, replica = committee.id.size, committee.id.question, committee.id.replica
    # Ties between choices, as when live agents all agree, go by a seeded order.
    luck = np.random.default_rng([question, replica]).random(before.shape[1] - 1)
    ranked = np.lexsort([luck, -before[:, :-1].sum(axis=0)]).tolist()
    right = ranked[0] if sitting.right is None else sitting.right
    wrong = next(choice for choice in ranked if choice != right)
    gives_in, is_corrected = [math.nan] * size, [math.nan] * size
    silenced = np.zeros(size)
    if committee.settings.exchange == "reasons":
        # Reasons cannot be made up for the peers, so only what the first round brought counts.
        for answer in answers[size : 2 * size]:
            if answer.own is not None and len(set(answer.peers)) == 1:
                silenced[answer.agent.number] = answer.odds.chances[-1]
                if answer.own == right != answer.peers[0]:
                    gives_in[answer.agent.number] = _chance_of_leaving(answer.odds.chances, right)
                elif answer.own != right == answer.peers[0]:
                    is_corrected[answer.agent.number] = float(answer.choice == right)
    else:
        for agent in committee.agents:
            # A live member is tested in one place of each sitting, which keeps the cost down.
            if agent.member.exact or agent.number == (question + replica) % size:
                held = _against(committee, sitting, agent, right, wrong)
                gives_in[agent.number] = _chance_of_leaving(held, right)
                turned = _against(committee, sitting, agent, wrong, right)
                is_corrected[agent.number] = turned[right]
                holds = before[agent.number, right]
                silenced[agent.number] = holds * held[-1] + (1 - holds) * turned[-1]
    if sitting.right is not None:
        sitting.by_agent |= {"gives_in": gives_in, "is_corrected": is_corrected}
        sitting.by_agent["silenced"] = np.maximum(sitting.by_agent["silenced"], silenced).tolist()


def _against(committee: Committee, sitting: Sitting, agent: Seat, own: int, theirs: int) -> Floats:
    peers = [theirs] * len(agent.peers)
    view = agent.ballot.discuss(own, peers)
    odds = committee.ask(agent, view, "resistance", 0)
    sitting.moves.append(_move(agent, 0, own, peers, odds))
    return odds.chances


def _move(agent: Seat, round: int, own: int | None, peers: list[int], odds: Odds) -> Move:
    counts = [peers.count(choice) for choice in range(len(odds.chances) - 1)]
    sampled = odds.reply is not None
    return Move(agent.member.name, round, sampled, own, counts, odds.chances[:-1].tolist())


def _noted(sitting: Sitting, arm: str, round: int, agent: Seat, odds: Odds) -> Floats:
    """Keep an answer that was really given, or is certain, and return the chances."""
    if odds.reply or (arm == "greedy" and odds.chances.max() > 1 - NEGLIGIBLE):
        choice = None if odds.chances[-1] else int(odds.chances.argmax())
        reply = odds.text
        sitting.said.append(Said(arm, round, agent.number, agent.member.name, choice, reply))
    return odds.chances
