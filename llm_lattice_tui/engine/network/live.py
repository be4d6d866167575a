"""A network in which some member answers each update with a call of its model."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui import seeds
from llm_lattice_tui.agents.members.models import member_preset
from llm_lattice_tui.agents.members.recording import Asker
from llm_lattice_tui.agents.network.prompts import NetworkWording, question
from llm_lattice_tui.agents.usable import MAX_TRIES, refuse
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.physics.network.crowd import Network, Swept
from llm_lattice_tui.physics.network.situations import Situations
from llm_lattice_tui.preset import Preset


@dataclass(frozen=True)
class Turn:
    """One agent's view at one update. Its labels are as they are printed."""

    agent: int
    member: int
    own: int
    shown: list[int]
    # The label that is printed for each of the crowd's.
    printed: list[int]


def turn_of(crowd: Network, agent: int, rng: random.Random, *, shuffle_labels: bool) -> Turn:
    """Return what an agent is shown: some or all of its neighbours, in a random order."""
    printed = list(range(crowd.labels))
    if shuffle_labels:
        rng.shuffle(printed)
    neighbours = crowd.graph.neighbours.of_agent(agent)
    picked = neighbours[rng.sample(range(len(neighbours)), int(crowd.graph.shown[agent]))]
    shown = [printed[label] for label in crowd.held[picked]]
    return Turn(agent, int(crowd.seating.member[agent]), printed[crowd.held[agent]], shown, printed)


class LiveUpdates:
    """Makes one update at a time. The same replies give the same run, so a journal replays it."""

    def __init__(
        self,
        preset: Preset,
        temperature: float,
        situations: Situations,
        tables: Sequence[Floats | None],
        askers: Mapping[str, Asker],
    ) -> None:
        """`tables` has each member's P(after) by [situation, own, after], or None if it is live."""
        self._preset, self._members = preset, preset.members()
        self._wording = NetworkWording(preset.prompt)
        self._temperature = temperature
        self.situations = situations
        self._tables = tables
        self._askers = askers
        # Live replies by (member, situation, own, label or None), as they were printed.
        self.counts = Counter[tuple[int, int, int, int | None]]()
        # The reply behind each update, or None where it was drawn from a table.
        self.replies: list[str | None] = []

    def choose(self, crowd: Network) -> tuple[Turn, int, Reply | None]:
        """Return the next turn, the label that the agent takes, and its reply. Nothing changes."""
        rng = random.Random(seeds.seed(crowd.key, crowd.step))
        free = crowd.seating.free
        agent = int(free[rng.randrange(len(free))])
        table = self._tables[crowd.seating.member[agent]]
        # A table has the shuffle of the labels folded in.
        shuffle = table is None and self._preset.prompt.shuffle_labels
        turn = turn_of(crowd, agent, rng, shuffle_labels=shuffle)
        situation = int(
            self.situations.numbers(
                np.array([turn.shown.count(label) for label in range(crowd.labels)])
            )
        )
        if table is not None:
            return turn, rng.choices(range(crowd.labels), table[situation, turn.own])[0], None
        said, reply = self._ask(turn, situation, (crowd.key, crowd.step))
        return turn, turn.printed.index(said), reply

    def _ask(self, turn: Turn, situation: int, occasion: object) -> tuple[int, Reply]:
        member, unusable = self._members[turn.member], list[Reply]()
        prompt, on_invalid = (
            self._wording.write(turn.own, turn.shown),
            self._preset.prompt.on_invalid,
        )
        while len(unusable) < MAX_TRIES:
            number = seeds.seed(occasion, len(unusable), bits=48) if self._temperature else 0
            reply = self._askers[member.name](question(prompt, self._temperature, number), number)
            said = self._wording.read(reply)
            self.counts[turn.member, situation, turn.own, said] += 1
            if said is not None:
                return said, reply
            if on_invalid != "retry":
                return turn.own if on_invalid == "keep" else 1, reply
            unusable.append(reply)
        cause = f"{MAX_TRIES} replies in a row at T = {self._temperature:g} were unusable"
        raise refuse(member_preset(self._preset, member), cause, unusable)

    def advance(self, crowd: Network, updates: int) -> Swept:
        assert updates == 1
        turn, after, reply = self.choose(crowd)
        log = np.array([[turn.agent, crowd.held[turn.agent], after]], np.uint32)
        crowd.held[turn.agent] = after
        crowd.step += 1
        self.replies.append(reply.text if reply else None)
        if crowd.step % crowd.agents:
            return Swept(np.empty((0, crowd.labels)), np.zeros_like(crowd.tally()), log)
        return Swept(crowd.shares[None], crowd.tally(), log)
