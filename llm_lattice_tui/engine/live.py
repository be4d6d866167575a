"""The papers' literal protocol: one model call for each update."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui import seeds
from llm_lattice_tui.agents.server import Question
from llm_lattice_tui.agents.usable import refuse
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.engine.dynamics import Log, Stretch, no_counts
from llm_lattice_tui.physics.lattice import Lattice
from llm_lattice_tui.physics.patterns import Ints, pattern_of
from llm_lattice_tui.physics.table import Protocol
from llm_lattice_tui.preset import Preset

# A model with a third of its replies usable fails this once in ten million updates.
MAX_TRIES = 40


@dataclass(frozen=True)
class Turn:
    """One agent's view of its neighbours."""

    site: int
    # The neighbours as the prompt lists them: +1 for the first label.
    shown: list[int]
    # The spin that the first label gives.
    meaning: int


def take_turn(site: int, around: Ints, protocol: Protocol, rng: random.Random) -> Turn:
    swap = rng.choice((1, -1)) if protocol.shuffle_labels else 1
    shown = (around * protocol.prompt_sign * swap).tolist()
    if protocol.shuffle_order:
        rng.shuffle(shown)
    return Turn(site, shown, protocol.sector * swap)


class Conversation:
    """Questions out and replies in. The caller makes the call, so it can wait as it likes.

    A question depends only on the run and on the replies so far. Feeding the same replies in
    again therefore replays a run exactly.
    """

    def __init__(self, lattice: Lattice, preset: Preset, sector: int, temperature: float) -> None:
        self.lattice = lattice
        self._preset = preset
        self._protocol = preset.protocol(sector)
        self._temperature = temperature
        self.wording = Wording(preset.prompt)
        self._next_turn()

    def _next_turn(self) -> None:
        rng = random.Random(seeds.seed(self.lattice.key, self.lattice.step))
        site = rng.randrange(self.lattice.sites)
        self.turn = take_turn(site, self.lattice.around(site), self._protocol, rng)
        self._unusable: list[str] = []

    def question(self) -> Question:
        if len(self._unusable) >= MAX_TRIES:
            cause = f"{MAX_TRIES} replies in a row at T = {self._temperature:g} were unusable"
            raise refuse(self._preset, cause, self._unusable)
        seed = seeds.seed(self.lattice.key, self.lattice.step, len(self._unusable), bits=31)
        return Question(self.wording.write(self.turn.shown), self._temperature, seed)

    def hear(self, reply: str, said: int | None) -> Stretch:
        """Apply a reply, read as `said`. One that must be asked for again makes no update."""
        lattice, site = self.lattice, self.turn.site
        pattern, before = pattern_of(lattice.around(site)), int(lattice.spins[site])
        counts, unusable = no_counts()
        if said is None:
            unusable[pattern, before] = 1
            if self._protocol.on_invalid == "retry":
                self._unusable.append(reply)
                return Stretch(np.empty(0), counts, unusable, None)
        if said is None and self._protocol.on_invalid == "keep":
            after = before
        else:
            after = int((said or -1) * self.turn.meaning > 0)
        lattice.spins[site] = after
        lattice.step += 1
        counts[pattern, before, after] = 1
        self._next_turn()
        m = np.array([] if lattice.step % lattice.sites else [lattice.m])
        log = Log(np.array([site], np.uint32), np.flatnonzero(counts).astype(np.uint8), [reply])
        return Stretch(m, counts, unusable, log)


class Live:
    stride = 1

    def __init__(self, conversation: Conversation, ask: Callable[[Question], str]) -> None:
        self.lattice = conversation.lattice
        self._conversation = conversation
        self._ask = ask

    def advance(self, updates: int) -> Stretch:
        assert updates == self.stride
        unusable = no_counts()[1]
        while True:
            reply = self._ask(self._conversation.question())
            heard = self._conversation.hear(reply, self._conversation.wording.read(reply))
            unusable += heard.unusable
            if heard.log:
                return Stretch(heard.m, heard.counts, unusable, heard.log)
