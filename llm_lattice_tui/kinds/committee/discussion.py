"""A committee's discussion, played literally: all answer alone, and then again in each round."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.agent import View
from llm_lattice_tui.agents.reader import without_thoughts
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.committee.odds import Odds, certain
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import Item
from llm_lattice_tui.kinds.committee.respondent import Errands, Respondent
from llm_lattice_tui.kinds.committee.settings import STUBBORN, CommitteeSettings
from llm_lattice_tui.kinds.committee.spending import Cost
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member, seats

# A liar goes by at least so many answers that the others give alone.
HEARD_BY_LIARS = 12


class SittingId(NamedTuple):
    size: int
    temperature: float
    # The question's number in its file.
    question: int
    replica: int


@dataclass(frozen=True)
class Seat:
    """One place in a committee."""

    number: int
    # In a liar's seat, the member who sits there when all are honest.
    member: Respondent
    ballot: Ballot
    peers: list[int]
    # Draws this agent's answers, and the order in which it sees its peers.
    rng: random.Random
    lies: bool = False

    @property
    def name(self) -> str:
        return STUBBORN if self.lies else self.member.name


@dataclass(frozen=True)
class Speech:
    """What one agent held after one round, and what it had seen."""

    agent: Seat
    round: int
    # None where the agent casts no vote.
    choice: int | None
    # Its answer before, and those of its peers in the order shown.
    own: int | None
    peers: list[int]
    view: View
    odds: Odds


class Cue(NamedTuple):
    """What one agent is about to see in a round, and the number that will draw its answer."""

    agent: Seat
    luck: float
    own: int | None
    peers: list[int]
    view: View


def ballot_and_luck(
    preset: Preset, member: Member, plain: Ballot, replica: int, agent: int
) -> tuple[Ballot, random.Random]:
    """Return the question as one agent sees it, and the generator of its further draws."""
    # Without the size and the temperature, so that designs are compared on the same luck.
    rng = random.Random(seeds.seed(preset.seed, plain.item.number, replica, agent))
    order = [*plain.order]
    if preset.prompt.shuffle_labels:
        # A tie stays after its pair of responses.
        movable = order[:2] if plain.item.is_pair else order
        rng.shuffle(movable)
        order[: len(movable)] = movable
    return replace(plain, order=tuple(order), prompt=preset.prompt_of(member)), rng


def members_by_seat(members: Sequence[Member], size: int, liars: int) -> list[int]:
    """Return the index of the member in each seat. The liars' seats come last, and are shared."""
    honest = seats(members, size - liars)
    return honest + [honest[each * len(honest) // liars] for each in range(liars)]


class Committee:
    """The agents of one sitting, who can be asked alone or together."""

    def __init__(
        self,
        preset: Preset,
        members: Sequence[Respondent],
        item: Item,
        sitting: SittingId,
        *,
        asks_ahead: bool = False,
    ) -> None:
        """With `asks_ahead`, calls that do not depend on each other are made side by side."""
        self._asks_ahead = asks_ahead
        # No `cached_property`, whose one lock in Python 3.11 would hold up all other sittings.
        self._lie: tuple[int, str] | None = None
        self.settings = CommitteeSettings.of(preset)
        self.item = item
        self.id = sitting
        # Whether an agent whose reply is unusable keeps its last answer, or casts no vote.
        self.keeps_answers = preset.prompt.on_invalid != "abstain"
        # The question with its choices in the item's own order.
        self.ballot = Ballot.plain(item, preset.prompt)
        self._preset, self._members = preset, members
        self.agents = self._seated(with_liars=True)
        self.honest = [agent for agent in self.agents if not agent.lies]

    def _seated(self, *, with_liars: bool) -> list[Seat]:
        size, liars, agents = self.id.size, self.settings.liars(self.id.size), []
        places = members_by_seat([each.member for each in self._members], size, liars)
        ballots: dict[tuple[str, tuple[int, ...]], Ballot] = {}
        for number, member in enumerate(self._members[place] for place in places):
            ballot, rng = ballot_and_luck(
                self._preset, member.member, self.ballot, self.id.replica, number
            )
            ballot = ballots.setdefault((member.name, ballot.order), ballot)
            lies = with_liars and number >= size - liars
            peers = self.settings.peers(size, number)
            agents.append(Seat(number, member, ballot, peers, rng, lies))
        return agents

    def ask(self, agent: Seat, view: View, arm: str, round: int) -> Odds:
        """Return the agent's odds. A live reply is its own for this arm and round."""
        if agent.lies:
            lie = self.lie[0]
            return Odds(certain(lie, self.ballot), 0, 0, Cost())
        occasion = (self.id.replica, agent.number, arm, round)
        return agent.member.odds(agent.ballot, view, self.id.temperature, occasion)

    def ask_ahead(self, asks: Iterable[tuple[Seat, View, str, int]]) -> None:
        """Make the calls at once that `ask` will need for these arguments.

        The replies are only stored. `ask` reads them in order, so no row depends on which came
        first.
        """
        errands: Errands = {}
        for agent, view, arm, round in asks if self._asks_ahead else ():
            if not agent.lies:
                occasion = (self.id.replica, agent.number, arm, round)
                errands |= agent.member.errands(agent.ballot, view, self.id.temperature, occasion)
        if errands:
            next(each for each in self._members if each.member.agent.model).run(errands)

    @property
    def lie(self) -> tuple[int, str]:
        """The wrong choice that the honest agents find likeliest, with one agent's reasons."""
        self._lie = self._lie or self._find_lie()
        return self._lie

    def _find_lie(self) -> tuple[int, str]:
        heard, rounds = [], math.ceil(HEARD_BY_LIARS / len(self.honest))
        for round, agent in product(range(rounds), self.honest):
            # All replicas go by the first one's answers, of which its votes have paid for most.
            occasion = (0, agent.number, "vote" if round else "discussion", round)
            view = agent.ballot.alone()
            heard.append(agent.member.odds(agent.ballot, view, self.id.temperature, occasion))
        weights = self.stacked([odds.chances for odds in heard])[:, :-1].sum(axis=0)
        luck = np.random.default_rng(self.id.question).random(len(weights))
        lie = self.ballot.likeliest_wrong(weights, luck)
        said = (odds.text for odds in heard if odds.text and odds.choice == lie)
        return lie, next(said, f"Answer: {self.ballot.letter(lie)}")

    def stacked(self, chances: Sequence[Floats]) -> Floats:
        """Return chances by [agent, choice or, last, no vote], with every answer read so far."""
        if not self.item.form:
            return np.array(chances)
        table = np.zeros((len(chances), len(self.ballot.names) + 1))
        for row, own in zip(table, chances, strict=True):
            row[: len(own) - 1], row[-1] = own[:-1], own[-1]
        return table

    def outcome(self, answers: Sequence[Speech]) -> Floats:
        """Return the chances of a discussion's last votes. Without rounds, none need be drawn."""
        if not self.settings.rounds:
            return self.stacked([answer.odds.chances for answer in answers])
        return np.array([certain(each.choice, self.ballot) for each in answers[-self.id.size :]])

    def takes_calls(self, agent: Seat, views: Sequence[View]) -> bool:
        """Return whether any of these views needs a live call for each answer of the agent."""
        return agent.member.takes_calls(agent.ballot, views, self.id.temperature)

    def baselines(self) -> list[Odds]:
        """Return each honest agent's answer at T = 0, to the very ballot of its other arms."""
        found: dict[tuple[str, tuple[int, ...]], Odds] = {}
        for agent in self.honest:
            if (key := (agent.member.name, agent.ballot.order)) not in found:
                occasion = (self.id.replica, agent.number, "greedy")
                found[key] = agent.member.baseline(agent.ballot, self.id.temperature, occasion)
        return [found[agent.member.name, agent.ballot.order] for agent in self.honest]

    def verdict_of_judge(self, agent: Seat, *, reverse: bool) -> Odds:
        """Return the agent's answer at T = 0 to a pair in the item's own order, or in reverse."""
        order = ((1, 0) if reverse else (0, 1)) + self.ballot.order[2:]
        occasion = (self.id.replica, agent.number, "greedy")
        ballot = replace(agent.ballot, order=order)
        return agent.member.baseline(ballot, self.id.temperature, occasion)

    def discuss(self, *, with_liars: bool = True) -> Iterator[Speech]:
        """Yield each agent's answer, round by round. Round 0 is answered alone.

        Without the liars, members take their seats, and all others have the same luck.
        """
        agents = self.agents if with_liars else self._seated(with_liars=False)
        last: list[Speech] = []
        for round in range(self.settings.rounds + 1):
            answers, cues = [], [self._cue(agent, round, last) for agent in agents]
            self.ask_ahead((cue.agent, cue.view, "discussion", round) for cue in cues)
            for cue in cues:
                answers.append(self._answer(cue, round))
                yield answers[-1]
            last = answers

    def _cue(self, agent: Seat, round: int, last: list[Speech]) -> Cue:
        luck, own, peers = agent.rng.random(), None, []
        view = agent.ballot.alone()
        if round:
            # Models favour the first in a list, so each agent has an order of its own.
            order = agent.rng.sample(agent.peers, len(agent.peers))
            heard = [last[peer] for peer in order if last[peer].choice is not None]
            own, peers = last[agent.number].choice, [each.choice or 0 for each in heard]
            view = agent.ballot.discuss(own, peers, [self._told(each, agent) for each in heard])
        return Cue(agent, luck, own, peers, view)

    def _answer(self, cue: Cue, round: int) -> Speech:
        agent, luck, own, peers, view = cue
        odds = self.ask(agent, view, "discussion", round)
        drawn = int(np.searchsorted(odds.chances[:-1].cumsum(), luck, side="right"))
        unanswered = own if self.keeps_answers else None
        choice = drawn if drawn < len(odds.chances) - 1 else unanswered
        return Speech(agent, round, choice, own, peers, view, odds)

    def _told(self, answer: Speech, listener: Seat) -> str:
        """Return what a listener is shown of an answer: its letter, or its whole reply."""
        text = self.lie[1] if answer.agent.lies else answer.odds.text
        if self.settings.exchange == "reasons" and text and not answer.odds.chances[-1]:
            return " ".join(without_thoughts(text).split())
        return listener.ballot.letter(answer.choice)
