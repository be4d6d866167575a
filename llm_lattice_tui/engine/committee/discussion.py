"""A committee's discussion, played literally: all answer alone, and then again in each round."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llm_lattice_tui import seeds
from llm_lattice_tui.agents.committee.prompts import Ballot
from llm_lattice_tui.agents.committee.questions import Item
from llm_lattice_tui.agents.committee.respondent import Odds, Respondent
from llm_lattice_tui.agents.reader import without_thoughts
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import seats


class SittingId(NamedTuple):
    size: int
    temperature: float
    # The question's number in its file.
    question: int
    replica: int


@dataclass(frozen=True)
class Agent:
    """One place in a committee."""

    number: int
    member: Respondent
    ballot: Ballot
    peers: list[int]
    # Draws this agent's answers, and the order in which it sees its peers.
    rng: random.Random


@dataclass(frozen=True)
class Answer:
    """What one agent held after one round, and what it had seen."""

    agent: Agent
    round: int
    # None while the agent has given no usable answer. An unusable one leaves its last as it is.
    choice: int | None
    # Its answer before, and those of its peers in the order shown.
    own: int | None
    peers: list[int]
    prompt: str
    odds: Odds


class Committee:
    """The agents of one sitting, who can be asked alone or together."""

    def __init__(
        self, preset: Preset, members: Sequence[Respondent], item: Item, sitting: SittingId
    ) -> None:
        assert preset.committee
        self.settings = preset.committee
        self.item = item
        self.id = sitting
        self.agents = []
        for number, seat in enumerate(seats(preset.members(), sitting.size)):
            # Without the size and the temperature, so that designs are compared on the same luck.
            rng = random.Random(seeds.seed(preset.seed, item.number, sitting.replica, number))
            order = list(range(len(item.choices)))
            if preset.prompt.shuffle_labels:
                rng.shuffle(order)
            ballot = Ballot(item, tuple(order), preset.prompt)
            peers = self.settings.peers(sitting.size, number)
            self.agents.append(Agent(number, members[seat], ballot, peers, rng))

    def ask(self, agent: Agent, prompt: str, arm: str, round: int) -> Odds:
        """Return the agent's odds. A live reply is its own for this arm and round."""
        occasion = (self.id.replica, agent.number, arm, round)
        return agent.member.odds(agent.ballot, prompt, self.id.temperature, occasion)

    def discuss(self) -> Iterator[Answer]:
        """Yield each agent's answer, round by round. Round 0 is answered alone."""
        last: list[Answer] = []
        for round in range(self.settings.rounds + 1):
            answers = []
            for agent in self.agents:
                answers.append(self._answer(agent, round, last))
                yield answers[-1]
            last = answers

    def _answer(self, agent: Agent, round: int, last: list[Answer]) -> Answer:
        luck, own, peers = agent.rng.random(), None, []
        prompt = agent.ballot.alone()
        if round:
            # Models favour the first in a list, so each agent has an order of its own.
            order = agent.rng.sample(agent.peers, len(agent.peers))
            heard = [last[peer] for peer in order if last[peer].choice is not None]
            own, peers = last[agent.number].choice, [each.choice or 0 for each in heard]
            prompt = agent.ballot.discuss(own, [self._told(each, agent) for each in heard])
        odds = self.ask(agent, prompt, "discussion", round)
        drawn = int(np.searchsorted(odds.chances[:-1].cumsum(), luck, side="right"))
        choice = drawn if drawn < len(self.item.choices) else own
        return Answer(agent, round, choice, own, peers, prompt, odds)

    def _told(self, answer: Answer, listener: Agent) -> str:
        """Return what a listener is shown of an answer: its letter, or its whole reply."""
        reply = answer.odds.reply
        if self.settings.exchange == "reasons" and reply and not answer.odds.chances[-1]:
            return " ".join(without_thoughts(reply.text).split())
        return listener.ballot.letter(answer.choice)
