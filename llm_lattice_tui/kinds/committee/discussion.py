"""A committee's discussion, played literally: all answer alone, and then again in each round."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.agent import View
from llm_lattice_tui.agents.reader import without_thoughts
from llm_lattice_tui.base import seeds
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import Item
from llm_lattice_tui.kinds.committee.respondent import Odds, Respondent
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member, seats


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
    member: Respondent
    ballot: Ballot
    peers: list[int]
    # Draws this agent's answers, and the order in which it sees its peers.
    rng: random.Random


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


def ballot_and_luck(
    preset: Preset, member: Member, item: Item, replica: int, agent: int
) -> tuple[Ballot, random.Random]:
    """Return the question as one agent sees it, and the generator of its further draws."""
    # Without the size and the temperature, so that designs are compared on the same luck.
    rng = random.Random(seeds.seed(preset.seed, item.number, replica, agent))
    order = list(range(len(item.choices)))
    if preset.prompt.shuffle_labels:
        rng.shuffle(order)
    return Ballot(item, tuple(order), preset.prompt_of(member)), rng


class Committee:
    """The agents of one sitting, who can be asked alone or together."""

    def __init__(
        self, preset: Preset, members: Sequence[Respondent], item: Item, sitting: SittingId
    ) -> None:
        self.settings = CommitteeSettings.of(preset)
        self.item = item
        self.id = sitting
        # Whether an agent whose reply is unusable keeps its last answer, or casts no vote.
        self.keeps_answers = preset.prompt.on_invalid != "abstain"
        self.agents = []
        for number, seat in enumerate(seats([each.member for each in members], sitting.size)):
            ballot, rng = ballot_and_luck(
                preset, members[seat].member, item, sitting.replica, number
            )
            peers = self.settings.peers(sitting.size, number)
            self.agents.append(Seat(number, members[seat], ballot, peers, rng))

    def ask(self, agent: Seat, view: View, arm: str, round: int) -> Odds:
        """Return the agent's odds. A live reply is its own for this arm and round."""
        occasion = (self.id.replica, agent.number, arm, round)
        return agent.member.odds(agent.ballot, view, self.id.temperature, occasion)

    def takes_calls(self, agent: Seat, views: Sequence[View]) -> bool:
        """Return whether any of these views needs a live call for each answer of the agent."""
        return agent.member.takes_calls(agent.ballot, views, self.id.temperature)

    def baselines(self) -> list[Odds]:
        """Return each agent's answer at T = 0, to the very ballot that it has in the other arms."""
        found: dict[tuple[str, tuple[int, ...]], Odds] = {}
        for agent in self.agents:
            if (key := (agent.member.name, agent.ballot.order)) not in found:
                occasion = (self.id.replica, agent.number, "greedy")
                found[key] = agent.member.baseline(agent.ballot, self.id.temperature, occasion)
        return [found[agent.member.name, agent.ballot.order] for agent in self.agents]

    def discuss(self) -> Iterator[Speech]:
        """Yield each agent's answer, round by round. Round 0 is answered alone."""
        last: list[Speech] = []
        for round in range(self.settings.rounds + 1):
            answers = []
            for agent in self.agents:
                answers.append(self._answer(agent, round, last))
                yield answers[-1]
            last = answers

    def _answer(self, agent: Seat, round: int, last: list[Speech]) -> Speech:
        luck, own, peers = agent.rng.random(), None, []
        view = agent.ballot.alone()
        if round:
            # Models favour the first in a list, so each agent has an order of its own.
            order = agent.rng.sample(agent.peers, len(agent.peers))
            heard = [last[peer] for peer in order if last[peer].choice is not None]
            own, peers = last[agent.number].choice, [each.choice or 0 for each in heard]
            view = agent.ballot.discuss(own, peers, [self._told(each, agent) for each in heard])
        odds = self.ask(agent, view, "discussion", round)
        drawn = int(np.searchsorted(odds.chances[:-1].cumsum(), luck, side="right"))
        unanswered = own if self.keeps_answers else None
        choice = drawn if drawn < len(self.item.choices) else unanswered
        return Speech(agent, round, choice, own, peers, view, odds)

    def _told(self, answer: Speech, listener: Seat) -> str:
        """Return what a listener is shown of an answer: its letter, or its whole reply."""
        reply = answer.odds.reply
        if self.settings.exchange == "reasons" and reply and not answer.odds.chances[-1]:
            return " ".join(without_thoughts(reply.text).split())
        return listener.ballot.letter(answer.choice)
