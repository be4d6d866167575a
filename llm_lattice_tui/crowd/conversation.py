"""The papers' literal protocol: one model call for each update."""

import random
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.agent import Answerer, Ask, Draw
from llm_lattice_tui.agents.usable import give_up, tries
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.base import seeds
from llm_lattice_tui.crowd.spins import SpinCrowd
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.study.simulation import Crowd, Stretch


@dataclass(frozen=True)
class Turn:
    """One agent's view at one update."""

    agent: int
    # The label that is printed for each of the crowd's values, and the agent's own.
    printed: list[int]
    own: int
    # The others as the prompt lists them: labels in a network, and else +1 for the first label.
    shown: list[int]
    # That list as text, and the prompt around it.
    listing: str
    prompt: str
    # The rest of the update's random numbers.
    rng: random.Random
    member: int = 0
    # The replies to this turn so far.
    unusable: tuple[Reply, ...] = ()


class Heard(NamedTuple):
    # The label as it was printed, or None for an unusable reply.
    label: int | None
    # None where the label was drawn from odds.
    reply: Reply | None = None


class Conversation(ABC):
    """A run that gives out turns and takes in replies, so that its caller makes the calls.

    A turn depends only on the run and on the replies so far. Feeding the same replies in again
    therefore replays a run exactly.
    """

    def __init__(self, crowd: Crowd, preset: Preset, temperature: float) -> None:
        self.crowd, self._preset, self._temperature = crowd, preset, temperature
        self._members = preset.members()
        self.shuffles_order = preset.prompt.order == "shuffled"
        self._turn: Turn | None = None

    @property
    def turn(self) -> Turn:
        """The turn of the next update."""
        if not self._turn:
            crowd = self.crowd
            rng = random.Random(seeds.seed(crowd.key, crowd.step))
            place = rng.randrange(len(crowd.free) or crowd.agents)
            agent = int(crowd.free[place]) if len(crowd.free) else place
            self._turn = self.turn_of(agent, rng, shuffle=self._preset.prompt.shuffle_labels)
        return self._turn

    def forget_turn(self) -> None:
        """Drop the turn, since the crowd has changed under it."""
        self._turn = None

    @abstractmethod
    def turn_of(self, agent: int, rng: random.Random, *, shuffle: bool) -> Turn:
        """Return what an agent is shown, with the labels shuffled or not."""

    @abstractmethod
    def call_of(self, turn: Turn) -> Ask:
        """Return the view and the draw with which a turn is put."""

    def ask(self, turn: Turn, answerer: Answerer) -> Heard:
        """Return the answer to a turn, or refuse an agent who never gives one. Nothing changes."""
        member, ask = self._members[turn.member], self.call_of(turn)
        if len(turn.unusable) >= tries(self._preset.prompt.on_invalid):
            preset = self._preset.of_member(member)
            raise give_up(preset, ask.draw.temperature, turn.prompt, turn.unusable)
        return Heard(*answerer(member.name, ask))

    def go_on(self, answerer: Answerer) -> Stretch:
        """Ask once, and apply the answer."""
        return self.hear(self.ask(self.turn, answerer))

    def hear(self, heard: Heard) -> Stretch:
        """Apply the answer to the turn. A reply that must be asked for again makes no update."""
        crowd, turn, label = self.crowd, self.turn, heard.label
        on_invalid = self._preset.prompt.on_invalid
        if label is None and on_invalid == "retry":
            assert heard.reply
            self._turn = replace(self._again(turn), unusable=(*turn.unusable, heard.reply))
            return self._counted(turn, heard, updated=False)
        if label is None:
            label = turn.own if on_invalid == "keep" else 1
        crowd.held[turn.agent] = turn.printed.index(label)
        crowd.step += 1
        self.forget_turn()
        stretch = self._counted(turn, heard, updated=True)
        series = stretch.series if crowd.step % crowd.agents else crowd.reading[None]
        return stretch._replace(series=series, replies=[heard.reply.text if heard.reply else None])

    def _again(self, turn: Turn) -> Turn:
        """Return the turn as it is put after an unusable reply."""
        return turn

    @abstractmethod
    def _counted(self, turn: Turn, heard: Heard, *, updated: bool) -> Stretch:
        """Return the counts and the log of an answer that has just been applied."""


class SpinConversation(Conversation):
    """The turns of a lattice or a group."""

    crowd: SpinCrowd

    def __init__(self, crowd: SpinCrowd, preset: Preset, temperature: float, sector: int) -> None:
        super().__init__(crowd, preset, temperature)
        self.wording = Wording(preset.prompt)
        self._protocol = preset.protocol(sector)

    def turn_of(self, agent: int, rng: random.Random, *, shuffle: bool) -> Turn:
        return self._swapped_turn(agent, rng, rng.choice((1, -1)) if shuffle else 1)

    def _swapped_turn(self, agent: int, rng: random.Random, swap: int) -> Turn:
        shown = (self.crowd.around(agent) * self._protocol.prompt_sign * swap).tolist()
        if self.shuffles_order:
            rng.shuffle(shown)
        listing = self.wording.listing(shown, rng if self._preset.crowd.NAMED_AGENTS else None)
        printed = [1, 0] if swap == self._protocol.sector else [0, 1]
        own = printed[self.crowd.held[agent]]
        return Turn(agent, printed, own, shown, listing, self.wording.around(listing), rng)

    def swap_of(self, turn: Turn) -> int:
        """Return −1 if the shuffle has swapped the labels in this turn, and else +1."""
        return self.crowd.values[turn.printed.index(0)] * self._protocol.sector

    def _again(self, turn: Turn) -> Turn:
        if not self._preset.crowd.NAMED_AGENTS:
            return turn
        # A new list, as a measured curve weighs each list by its usable replies.
        return self._swapped_turn(turn.agent, turn.rng, self.swap_of(turn))

    def call_of(self, turn: Turn) -> Ask:
        seed = seeds.seed(self.crowd.key, self.crowd.step, len(turn.unusable), bits=31)
        # The run's own journal keeps the reply, so it gets no number.
        return Ask(self.wording.view(turn.prompt, turn.shown), Draw(self._temperature, seed, None))

    def _counted(self, turn: Turn, heard: Heard, *, updated: bool) -> Stretch:
        crowd, stretch = self.crowd, self.crowd.empty_stretch()
        situation = crowd.situation(crowd.around(turn.agent), swapped=self.swap_of(turn) < 0)
        before = turn.printed.index(turn.own)
        stretch.unusable[situation, before] = heard.label is None
        if not updated:
            return stretch
        stretch.counts[situation, before, crowd.held[turn.agent]] = 1
        event = np.flatnonzero(stretch.counts)[0]
        return stretch._replace(log=np.array([[turn.agent, event]], np.uint32))
