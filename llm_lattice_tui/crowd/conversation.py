"""The papers' literal protocol: one model call for each update."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.agents.usable import MAX_TRIES, refuse
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.base import seeds
from llm_lattice_tui.crowd.dynamics import Log, Stretch, no_counts
from llm_lattice_tui.crowd.spins import Crowd
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.study.preset import Preset

# Gives the reply to a question, and the spin that it was read as.
Answerer = Callable[[Question], tuple[Reply, int | None]]


@dataclass(frozen=True)
class Turn:
    """One agent's view of the others."""

    site: int
    situation: int
    # The others as the prompt lists them, +1 for the first label, and that list as text.
    shown: list[int]
    listing: str
    # The spin that the first label gives.
    meaning: int


class Conversation:
    """A run that gives out questions and takes in replies, so that its caller makes the calls.

    A question depends only on the run and on the replies so far. Feeding the same replies in again
    therefore replays a run exactly.
    """

    def __init__(self, crowd: Crowd, preset: Preset, sector: int, temperature: float) -> None:
        self.crowd = crowd
        self.wording = Wording(preset.prompt)
        self._preset = preset
        self._protocol = preset.protocol(sector)
        self._temperature = temperature
        self._next_turn()

    def _next_turn(self) -> None:
        self._rng = random.Random(seeds.seed(self.crowd.key, self.crowd.step))
        self._unusable: list[Reply] = []
        free = self.crowd.free
        site = self._rng.randrange(len(free) or self.crowd.sites)
        site = int(free[site]) if len(free) else site
        swap = self._rng.choice((1, -1)) if self._protocol.shuffle_labels else 1
        self.turn = self.turn_of(site, self._rng, swap)

    def turn_of(self, site: int, rng: random.Random, swap: int = 1) -> Turn:
        """Return what the agent at a site is shown. A `swap` of −1 swaps the labels."""
        around = self.crowd.around(site)
        shown = (around * self._protocol.prompt_sign * swap).tolist()
        if self._preset.prompt.order == "shuffled":
            rng.shuffle(shown)
        listing = self.wording.listing(shown, rng if self._preset.crowd.NAMED_AGENTS else None)
        situation = self.crowd.situation(around, swapped=swap < 0)
        return Turn(site, situation, shown, listing, self._protocol.sector * swap)

    def question(self) -> Question:
        """Return the next question, or refuse a model that keeps giving unusable replies."""
        if len(self._unusable) >= MAX_TRIES:
            cause = f"{MAX_TRIES} replies in a row at T = {self._temperature:g} were unusable"
            raise refuse(self._preset, cause, self._unusable)
        seed = seeds.seed(self.crowd.key, self.crowd.step, len(self._unusable), bits=31)
        return Question(self.wording.around(self.turn.listing), self._temperature, seed)

    def hear(self, reply: Reply, said: int | None) -> Stretch:
        """Apply a reply, read as `said`. One that must be asked for again makes no update."""
        crowd, turn = self.crowd, self.turn
        before = int(crowd.spins[turn.site])
        counts, unusable = no_counts(crowd)
        if said is None:
            unusable[turn.situation, before] = 1
            if self._protocol.on_invalid == "retry":
                self._unusable.append(reply)
                if self._preset.crowd.NAMED_AGENTS:
                    # A new list, as a measured curve weighs each list by its usable replies.
                    self.turn = self.turn_of(turn.site, self._rng, turn.meaning)
                return Stretch(np.empty(0), counts, unusable, None)
        if said is None and self._protocol.on_invalid == "keep":
            after = before
        else:
            after = int((said or -1) * turn.meaning > 0)
        crowd.spins[turn.site] = after
        crowd.step += 1
        counts[turn.situation, before, after] = 1
        self._next_turn()
        m = np.array([] if crowd.step % crowd.sites else [crowd.m])
        event = np.flatnonzero(counts).astype(np.uint32)
        return Stretch(
            m, counts, unusable, Log(np.array([turn.site], np.uint32), event, [reply.text])
        )


class Live:
    """Dynamics in which each update asks the model."""

    stride = 1

    def __init__(self, conversation: Conversation, ask: Answerer) -> None:
        self.crowd = conversation.crowd
        self._conversation = conversation
        self._ask = ask

    def advance(self, updates: int) -> Stretch:
        assert updates == self.stride
        unusable = no_counts(self.crowd)[1]
        while True:
            heard = self._conversation.hear(*self._ask(self._conversation.question()))
            unusable += heard.unusable
            if heard.log:
                return Stretch(heard.m, heard.counts, unusable, heard.log)
