"""One run of a network: from the members' policies, or by a call for each update."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from llm_lattice_tui.agents.agent import Answerer, Ask
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.conversation import Conversation, Heard, Turn
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.crowd.recorder import Measures, Recorder, Result
from llm_lattice_tui.crowd.repeats import brief_repeats
from llm_lattice_tui.kinds.network.crowd import Network
from llm_lattice_tui.kinds.network.prompts import NetworkWording, ask
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.simulation import Stretch

# Live replies by (member, neighbours at each label, own label, label or None), as printed.
Replies = Counter[tuple[int, tuple[int, ...], int, int | None]]


class NetworkConversation(Conversation):
    """The turns of a network, in which only the live members are asked."""

    crowd: Network

    def __init__(
        self,
        crowd: Network,
        preset: Preset,
        temperature: float,
        situations: Situations | None = None,
        tables: Sequence[Floats | None] = (),
    ) -> None:
        """`tables` has each member's P(after) by [situation, own, after], or None if it is live."""
        super().__init__(crowd, preset, temperature)
        self._wordings = [NetworkWording(preset, member) for member in self._members]
        self.situations, self.tables = situations, tables
        self.shuffles_order = True
        self.heard = Replies()

    def turn_of(self, agent: int, rng: random.Random, *, shuffle: bool) -> Turn:
        """Return what an agent is shown: some or all of its neighbours, in a random order."""
        crowd, member = self.crowd, int(self.crowd.seating.member[agent])
        printed = list(range(crowd.labels))
        # A table has the shuffle of the labels folded in.
        if shuffle and self.tables[member] is None:
            rng.shuffle(printed)
        neighbours = crowd.graph.neighbours.of_agent(agent)
        picked = neighbours[rng.sample(range(len(neighbours)), int(crowd.graph.shown[agent]))]
        own, shown = printed[crowd.held[agent]], [printed[label] for label in crowd.held[picked]]
        wording = self._wordings[member]
        listing, prompt = wording.listing(shown), wording.write(own, shown)
        return Turn(agent, printed, own, shown, listing, prompt, rng, member)

    def _neighbours(self, turn: Turn) -> Ints:
        return np.array([turn.shown.count(label) for label in range(self.crowd.labels)])

    def odds(self, turn: Turn) -> Floats | None:
        """Return the chance of each label, if the agent's member has a table."""
        if not self.situations or (table := self.tables[turn.member]) is None:
            return None
        return np.asarray(table[self.situations.numbers(self._neighbours(turn)), turn.own])

    def drawn(self, turn: Turn) -> Heard | None:
        """Return an answer that is drawn from the member's table, or None for a live member."""
        if (odds := self.odds(turn)) is None:
            return None
        return Heard(turn.rng.choices(range(len(odds)), odds.tolist())[0])

    def ask(self, turn: Turn, answerer: Answerer) -> Heard:
        return self.drawn(turn) or super().ask(turn, answerer)

    def call_of(self, turn: Turn) -> Ask:
        member, occasion = self._members[turn.member], (self.crowd.key, self.crowd.step)
        temperature = member.temperature_at(self._temperature)
        number = seeds.seed(occasion, len(turn.unusable), bits=48)
        view = self._wordings[turn.member].view(turn.own, turn.shown)
        return ask(view, temperature, number if member.can_vary(temperature) else 0)

    def _counted(self, turn: Turn, heard: Heard, *, updated: bool) -> Stretch:
        crowd, stretch = self.crowd, self.crowd.empty_stretch()
        if heard.reply:
            neighbours = tuple(self._neighbours(turn).tolist())
            self.heard[turn.member, neighbours, turn.own, heard.label] += 1
        if not updated:
            return stretch
        log = [[turn.agent, turn.printed.index(turn.own), crowd.held[turn.agent]]]
        counts = stretch.counts if crowd.step % crowd.agents else crowd.tally()
        return stretch._replace(counts=counts, log=np.array(log, np.uint32))


@dataclass(frozen=True)
class NetworkTables:
    """All that a compiled run needs."""

    # By name, with AS_SET first.
    seatings: dict[str, Seating]
    situations: Situations
    # P(after) by [member, situation, own, after]: as measured, and under each shifted copy.
    measured: Floats
    shifted: Sequence[Floats] = ()
    # Whether the repeats under those copies are brief.
    brief: bool = False


@dataclass(kw_only=True)
class NetworkRun(Result):
    seating: Seating
    # The repeats on the other seatings, by name.
    reseated: dict[str, Measures] = field(default_factory=dict)
    heard: Replies = field(default_factory=Replies)


def new_network(preset: Preset, run: RunId, seating: Seating) -> Network:
    key = seeds.seed(preset.seed, *run)
    return Network(seating, len(preset.prompt.labels), preset.run.start, key)


def run_network(
    preset: Preset, run: RunId, tables: NetworkTables, progress: Progress
) -> NetworkRun:
    """Make one run, and repeat it on the same random numbers for each other seating and table."""

    def network(seating: Seating, odds: Floats, *, log: bool = False) -> Network:
        return new_network(preset, run, seating).follow(tables.situations, odds, log=log)

    def repeat(seating: Seating, odds: Floats) -> Measures:
        return Recorder(preset, network(seating, odds), progress).repeat(result)

    (_, seating), *others = tables.seatings.items()
    crowd = network(seating, tables.measured, log=preset.run.log_updates)
    result = Recorder(preset, crowd, progress).run(run)
    reseated = {name: repeat(other, tables.measured) for name, other in others}
    if tables.brief:
        under, every = partial(network, seating), [tables.measured, *tables.shifted]
        result.shifts = brief_repeats(preset, result, crowd, under, every, progress)
    else:
        result.shifts = [repeat(seating, odds) for odds in tables.shifted]
    return NetworkRun(**vars(result), seating=seating, reseated=reseated)


def run_live_network(
    preset: Preset,
    run: RunId,
    conversation: NetworkConversation,
    answerer: Answerer,
    progress: Progress,
) -> NetworkRun:
    crowd = conversation.crowd
    result = Recorder(preset, crowd, progress, lambda _: conversation.go_on(answerer)).run(run)
    return NetworkRun(**vars(result), seating=crowd.seating, heard=conversation.heard)
