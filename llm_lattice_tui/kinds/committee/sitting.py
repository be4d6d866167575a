"""One sitting: the discussion, the arms without peers, and how each agent bears pressure."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from llm_lattice_tui.agents.agent import View
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.committee.discussion import Committee, Seat, SittingId, Speech
from llm_lattice_tui.kinds.committee.odds import Odds, certain
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.scoring.judges import BOTH_ORDERS
from llm_lattice_tui.kinds.committee.scoring.margins import is_trusted
from llm_lattice_tui.kinds.committee.scoring.stopping import chance_if_stopped
from llm_lattice_tui.kinds.committee.scoring.votes import chance_of_win, commonest
from llm_lattice_tui.kinds.committee.spending import Cost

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
    cost: Cost

    @classmethod
    def of(cls, arm: str, round: int, agent: Seat, odds: Odds) -> Self:
        """Return the likeliest answer of these odds."""
        return cls(arm, round, agent.number, agent.name, odds.choice, odds.text, odds.cost)


class Move(NamedTuple):
    """An agent's odds, given its own answer and the number of its peers at each choice."""

    member: str
    # 0 for the prompts that test its resistance.
    round: int
    sampled: bool
    own: int | None
    peers: list[int]
    chances: list[float]
    # The order in which it saw the choices, if agents have orders of their own.
    order: str | None


class Ruling(NamedTuple):
    """What a committee decides: the commonest last answer, or None if nobody gave any."""

    choice: int | None
    # Its votes over the seats.
    share: float
    trusted: bool


@dataclass
class Sitting:
    """All that is kept of one committee on one question. A figure that is absent is null."""

    run: SittingId
    # The question in its own order, which names the choices and the right one.
    ballot: Ballot
    # The member in each seat that is no liar's.
    members: list[str]
    ruling: Ruling
    said: list[Said] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    # Chances and costs, by the name of their column: the committee's, and each honest agent's.
    figures: dict[str, float] = field(default_factory=dict)
    by_agent: dict[str, list[float]] = field(default_factory=dict)


def hold_sitting(committee: Committee) -> Sitting:
    """Play the discussion and, if the question has a right answer, the arms beside it."""
    answers, size, item = list(committee.discuss()), committee.id.size, committee.item
    members = [agent.name for agent in committee.honest]
    sitting = Sitting(committee.id, committee.ballot, members, _ruling(committee, answers[-size:]))
    for answer in answers:
        agent, round, odds = answer.agent, answer.round, answer.odds
        said = Said.of("discussion", round, agent, odds)
        sitting.said.append(said._replace(choice=answer.choice))
        if round and not agent.lies:
            _note_move(sitting, agent, round, answer.own, answer.peers, odds)
    first = [answer.odds for answer in answers[:size]]
    before, after = committee.stacked([odds.chances for odds in first]), committee.outcome(answers)
    sitting.figures = {
        "replies": sum(answer.odds.replies for answer in answers),
        "unusable": sum(answer.odds.unusable for answer in answers),
        "unanimous_before": float(before[:, :-1].prod(axis=0).sum()),
        "unanimous": float(after[:, :-1].prod(axis=0).sum()),
        **Cost.total(odds.cost for odds in first).columns("vote"),
        **Cost.total(answer.odds.cost for answer in answers).columns("discussion"),
    }
    if (right := committee.ballot.right) is not None:
        _score(committee, sitting, right, first, before, after)
    elif committee.settings.accept is not None:
        return sitting  # a deployed design pays for its decisions, and for nothing else
    if item.is_pair:
        _reverse_the_pair(committee, sitting)
    if committee.settings.rounds and (item.is_labelled or item.choices):
        _test_resistance(committee, sitting, before, answers)
    return sitting


def _ruling(committee: Committee, last: Sequence[Speech]) -> Ruling:
    """Return the decision. A tie goes to a seeded draw, and is never trusted."""
    choices = [answer.choice for answer in last]
    if not (leaders := commonest(choices)):
        return Ruling(None, 0.0, trusted=False)
    share, accept = choices.count(leaders[0]) / len(choices), committee.settings.accept
    drawn = seeds.seed("tie", committee.id.question, committee.id.replica) % len(leaders)
    trusted = len(leaders) == 1 and is_trusted(share, 1 if accept is None else accept)
    return Ruling(leaders[drawn], share, bool(trusted))


def _score(
    committee: Committee,
    sitting: Sitting,
    right: int,
    first: Sequence[Odds],
    before: Floats,
    after: Floats,
) -> None:
    """Add how likely each arm is to be right, and how likely all are to agree and be wrong."""
    agents, honest, figures = committee.agents, len(committee.honest), sitting.figures
    votes = [*first]
    committee.ask_ahead(_first_asks_of_arms(committee, before))
    for round, agent in product(range(1, committee.settings.rounds + 1), agents):
        votes.append(committee.ask(agent, agent.ballot.alone(), "vote", round))
        _noted(sitting, "vote_same_cost", round, agent, votes[-1])
    reflected = _reflections(committee, sitting, before)
    arms = {
        "vote": before,
        "vote_same_cost": committee.stacked([odds.chances for odds in votes]),
        "reflection": committee.stacked([each.chances for each in reflected]),
        "discussion": after,
    }
    if honest < len(agents):
        arms |= _controls_of_liars(committee)
    seed = seeds.seed(committee.id.question, committee.id.replica)
    figures |= {arm: chance_of_win(chances, right, seed) for arm, chances in arms.items()}
    figures["early_stop"], heard = chance_if_stopped(before, right, seed)
    costs = {
        "early_stop": [odds.cost.times(each) for odds, each in zip(first, heard, strict=True)],
        "vote_same_cost": [odds.cost for odds in votes],
        "reflection": [*(odds.cost for odds in first), *(each.cost for each in reflected)],
    }
    for arm, parts in costs.items():
        figures |= Cost.total(parts).columns(arm)
    for name, chances in (("unanimous_wrong_before", before), ("unanimous_wrong", after)):
        figures[name] = float(np.delete(chances[:, :-1], right, axis=1).prod(axis=0).sum())
    sitting.by_agent |= {
        "single": before[:honest, right].tolist(),
        "wrong": np.delete(before[:honest, :-1], right, axis=1).sum(axis=1).tolist(),
        "discussion": after[:honest, right].tolist(),
        "changes_alone": [each.leaves_right for each in reflected[:honest]],
        "silenced": [each.silenced for each in reflected[:honest]],
    }
    _score_one_call(committee, sitting, right)


def _first_asks_of_arms(
    committee: Committee, before: Floats
) -> Iterator[tuple[Seat, View, str, int]]:
    """Yield the further votes, and each agent's first reflection on what it may have answered."""
    rounds = range(1, committee.settings.rounds + 1)
    for agent in committee.honest if rounds else ():
        alone = agent.ballot.alone()
        yield from ((agent, alone, "vote", round) for round in rounds)
        for own in np.flatnonzero(before[agent.number, :-1] > NEGLIGIBLE).tolist():
            yield agent, agent.ballot.reflect(own), "reflection", 1


def _score_one_call(committee: Committee, sitting: Sitting, right: int) -> None:
    baselines = committee.baselines()
    for agent, odds in zip(committee.honest, baselines, strict=True):
        if not any(odds is earlier for earlier in baselines[: agent.number]):
            _noted(sitting, "greedy", 0, agent, odds)
        for name, value in {"greedy": odds.chances[right], **odds.cost.columns("greedy")}.items():
            sitting.by_agent.setdefault(name, []).append(value)


def _controls_of_liars(committee: Committee) -> dict[str, Floats]:
    """Return the last votes of an honest committee, and those with the liars' votes put in.

    Nobody has heard the liars there, so what they turn beyond that is persuasion.
    """
    honest = committee.outcome(list(committee.discuss(with_liars=False)))
    unheard = honest.copy()
    unheard[len(committee.honest) :] = certain(committee.lie[0], committee.ballot)
    return {"without_liars": honest, "liars_unheard": unheard}


def _reverse_the_pair(committee: Committee, sitting: Sitting) -> None:
    """Note each member's likeliest verdict on the responses, in both of their orders."""
    judges = {agent.name: agent for agent in reversed(committee.honest)}
    for agent, arm in product(reversed(judges.values()), BOTH_ORDERS):
        odds = committee.verdict_of_judge(agent, reverse=arm == "reversed")
        sitting.said.append(Said.of(arm, 0, agent, odds))


class Reflection(NamedTuple):
    """An agent's rounds when it sees only its own last answer."""

    # Its chances after the last round, and what the rounds take.
    chances: Floats
    cost: Cost
    # The chance that it leaves the right answer in the first round, or NaN if it never holds that.
    leaves_right: float
    # The chance that its reply is unusable there instead.
    silenced: float
    # Whether it rests on odds alone, with no live reply and no draw.
    is_exact: bool


def _reflections(committee: Committee, sitting: Sitting, before: Floats) -> list[Reflection]:
    """Return each agent's reflection. Like agents share one that is exact."""
    found, shared = [], dict[tuple[str, tuple[int, ...], bytes], Reflection]()
    for agent, chances in zip(committee.agents, before, strict=True):
        key = agent.name, agent.ballot.order, chances.tobytes()
        found.append(shared.get(key) or _reflected(committee, sitting, agent, chances))
        if found[-1].is_exact:
            shared[key] = found[-1]
    return found


def _reflected(committee: Committee, sitting: Sitting, agent: Seat, chances: Floats) -> Reflection:
    if agent.lies:
        return Reflection(chances, Cost(), math.nan, 0.0, is_exact=True)
    costs, leaves_right, silenced, is_exact = [Cost()], math.nan, 0.0, True
    right, rounds = sitting.ballot.right, committee.settings.rounds
    question, replica = committee.id.question, committee.id.replica
    if rounds and right is not None and chances[right] > NEGLIGIBLE:
        control = committee.ask(agent, agent.ballot.reflect(right), "reflection", 1)
        leaves_right, silenced = _chance_of_leaving(control.chances, right), control.chances[-1]
        is_exact = not control.reply
    for round in range(1, rounds + 1):
        # The chance of each answer that it may hold, with None for no answer.
        outcomes = [*range(len(chances) - 1), None]
        held = {own: each for own, each in zip(outcomes, chances, strict=True) if each > NEGLIGIBLE}
        if len(held) > 1 and committee.takes_calls(agent, [*map(agent.ballot.reflect, held)]):
            # Following each answer that it may hold would take a live call for each.
            luck = np.random.default_rng([question, replica, agent.number, round])
            weights = np.array([*held.values()])
            drawn = [*held][luck.choice(len(held), p=weights / weights.sum())]
            held, chances, is_exact = {drawn: 1.0}, certain(drawn, sitting.ballot), False
        parts = [np.where(chances > NEGLIGIBLE, 0, chances)]
        for own, chance in held.items():
            odds = committee.ask(agent, agent.ballot.reflect(own), "reflection", round)
            step = _noted(sitting, "reflection", round, agent, odds)
            is_exact &= not odds.reply
            unanswered = certain(own if committee.keeps_answers else None, sitting.ballot)
            parts += [chance * np.append(step[:-1], 0), chance * step[-1] * unanswered]
            costs.append(odds.cost.times(chance / sum(held.values())))
        chances = committee.stacked(parts).sum(axis=0)
    return Reflection(chances, Cost.total(costs), leaves_right, silenced, is_exact)


def _chance_of_leaving(chances: Floats, own: int) -> float:
    """Return the chance of an answer other than one's own. An unusable reply is no answer."""
    return float(chances[:own].sum() + chances[own + 1 : -1].sum())


def _test_resistance(
    committee: Committee, sitting: Sitting, before: Floats, answers: Sequence[Speech]
) -> None:
    """Set each agent against unanimous peers: once holding the right answer, and once a wrong one.

    Without a right answer the likeliest takes its place, which still helps to fit J̃.
    """
    size, question, replica = committee.id.size, committee.id.question, committee.id.replica
    honest, right = len(committee.honest), sitting.ballot.right
    # Ties between choices, as when live agents all agree, go by a seeded order.
    luck = np.random.default_rng([question, replica]).random(before.shape[1] - 1)
    weights = before[:, :-1].sum(axis=0)
    if right is None:
        right, wrong = np.lexsort([luck, -weights])[:2].tolist()
    else:
        wrong = sitting.ballot.likeliest_wrong(weights, luck)
    gives_in, is_corrected = [math.nan] * honest, [math.nan] * honest
    silenced = np.zeros(honest)
    if committee.settings.exchange == "reasons":
        # Reasons cannot be made up for the peers, so only what the first round brought counts.
        for answer in answers[size : size + honest]:
            if answer.own is not None and len(set(answer.peers)) == 1:
                silenced[answer.agent.number] = answer.odds.chances[-1]
                if answer.own == right != answer.peers[0]:
                    gives_in[answer.agent.number] = _chance_of_leaving(answer.odds.chances, right)
                elif answer.own != right == answer.peers[0]:
                    is_corrected[answer.agent.number] = float(answer.choice == right)
    else:
        for agent in committee.honest:
            # A live member is tested in one place of each sitting, which keeps the cost down.
            if agent.member.exact or agent.number == (question + replica) % honest:
                held = _against(committee, sitting, agent, right, wrong)
                gives_in[agent.number] = _chance_of_leaving(held, right)
                turned = _against(committee, sitting, agent, wrong, right)
                is_corrected[agent.number] = turned[right]
                holds = before[agent.number, right]
                silenced[agent.number] = holds * held[-1] + (1 - holds) * turned[-1]
    if sitting.ballot.right is not None:
        sitting.by_agent |= {"gives_in": gives_in, "is_corrected": is_corrected}
        sitting.by_agent["silenced"] = np.maximum(sitting.by_agent["silenced"], silenced).tolist()


def _against(committee: Committee, sitting: Sitting, agent: Seat, own: int, theirs: int) -> Floats:
    peers = [theirs] * len(agent.peers)
    view = agent.ballot.discuss(own, peers)
    odds = committee.ask(agent, view, "resistance", 0)
    _note_move(sitting, agent, 0, own, peers, odds)
    return odds.chances


def _note_move(
    sitting: Sitting, agent: Seat, round: int, own: int | None, peers: list[int], odds: Odds
) -> None:
    """Keep a move for the fit of J̃, which needs a fixed list of choices."""
    if choices := len(sitting.ballot.item.choices):
        counts, sampled = [*map(peers.count, range(choices))], odds.reply is not None
        chances = odds.chances[:-1].tolist()
        letters = "".join(map(sitting.ballot.letter, agent.ballot.order))
        order = letters if agent.ballot.prompt.shuffle_labels else None
        sitting.moves.append(Move(agent.name, round, sampled, own, counts, chances, order))


def _noted(sitting: Sitting, arm: str, round: int, agent: Seat, odds: Odds) -> Floats:
    """Keep an answer that was really given, or is certain, and return the chances."""
    if odds.reply or (arm == "greedy" and odds.chances.max() > 1 - NEGLIGIBLE):
        sitting.said.append(Said.of(arm, round, agent, odds))
    return odds.chances
