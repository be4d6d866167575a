"""One run of a network: from the members' policies, or by a call for each update."""

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.agents.members import member_preset
from llm_lattice_tui.agents.reply_recording import Asker
from llm_lattice_tui.agents.usable import MAX_TRIES, refuse
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.schedule import MAX_STRETCH_SWEEPS, Schedule, Series, Window, sweep_range
from llm_lattice_tui.kinds.network.crowd import Network, Seating, Swept, order_of
from llm_lattice_tui.kinds.network.prompts import NetworkWording, question
from llm_lattice_tui.kinds.network.settings import AS_SET
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.grid import RunId
from llm_lattice_tui.study.simulation import Simulation

# Updates between two looks at the clock. Each call of the kernel first passes over all edges, so
# a large crowd gets at least a few sweeps.
STRIDE, STRIDE_SWEEPS = 2**22, 8
Advance = Callable[[Network, int], Swept]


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


@dataclass(frozen=True)
class NetworkTables:
    """All that a compiled run needs."""

    # By name, with AS_SET first.
    seatings: dict[str, Seating]
    situations: Situations
    # P(after) by [member, situation, own, after]: as measured, and under each shifted copy.
    measured: Floats
    shifted: Sequence[Floats] = ()


@dataclass(frozen=True)
class Late:
    """The means over a run's late window."""

    # ⟨m⟩, ⟨|m|⟩, ⟨m²⟩ and ⟨m⁴⟩ of the order parameter.
    moments: Floats
    # The agents by [member or, last, the stubborn; label].
    tally: Floats

    @property
    def shares(self) -> Floats:
        return np.asarray(self.tally.sum(axis=0) / self.tally.sum())


@dataclass
class NetworkResult:
    """All that is kept of one finished run."""

    run: RunId
    seating: Seating
    late_sweeps: int
    tau: float | None
    # Each label's share.
    series: Series
    # For each logged update: the agent, and its label before and after.
    log: NDArray[np.uint32]
    # By seating, and under each shifted copy of the policies.
    late: dict[str, Late]
    shifts: list[Late] = field(default_factory=list)
    live: LiveUpdates | None = None


def new_network(preset: Preset, run: RunId, seating: Seating) -> Network:
    key = seeds.seed(preset.seed, *run)
    return Network(seating, len(preset.prompt.labels), preset.run.start, key)


def run_network(
    preset: Preset, run: RunId, tables: NetworkTables, progress: Progress
) -> NetworkResult:
    """Make one run, and repeat it on the same random numbers for each other seating and table."""
    from llm_lattice_tui.kinds.network import kernel

    def recorder(seating: Seating, odds: Floats, *, log: bool = False) -> _Recorder:
        table = kernel.KernelTable.of(tables.situations, odds)
        stride = max(STRIDE, STRIDE_SWEEPS * seating.graph.agents)
        advance = partial(kernel.advance, table=table, log=log)
        return _Recorder(preset, run, seating, advance, stride, progress)

    (_, seating), *others = tables.seatings.items()
    result = recorder(seating, tables.measured, log=preset.run.log_updates).run()
    sweeps, agents = result.series.length, seating.graph.agents
    repeats = len(others) + len(tables.shifted)
    progress.extend((sweeps - sweep_range(preset.run, agents)[0]) * agents * repeats)
    for name, other in others:
        result.late[name] = recorder(other, tables.measured).repeat(result)
    result.shifts = [recorder(seating, odds).repeat(result) for odds in tables.shifted]
    return result


def run_live_network(
    preset: Preset, run: RunId, seating: Seating, live: LiveUpdates, progress: Progress
) -> NetworkResult:
    result = _Recorder(preset, run, seating, live.advance, 1, progress).run()
    result.live = live
    return result


class _Recorder(Schedule):
    """Drives a network through one run, and keeps its series and its log."""

    def __init__(
        self,
        preset: Preset,
        run: RunId,
        seating: Seating,
        advance: Advance,
        stride: int,
        progress: Progress,
    ) -> None:
        super().__init__(preset.run, seating.graph.agents, progress)
        self._run, self._seating = run, seating
        self._crowd = new_network(preset, run, seating)
        self._advance = advance
        self._stride = min(stride, MAX_STRETCH_SWEEPS * self._agents)
        self._series = Series(self._crowd.labels)
        self._summed = np.zeros((seating.members + 1, self._crowd.labels))
        self._logs: list[NDArray[np.uint32]] = []

    def run(self) -> NetworkResult:
        window = self.whole_run()
        log, late = np.concatenate(self._logs), {AS_SET: self._late(window)}
        return NetworkResult(
            self._run, self._seating, window.length, window.tau(), self._series, log, late
        )

    def repeat(self, result: NetworkResult) -> Late:
        """Run for as long as an earlier run did."""
        early = result.series.length - result.late_sweeps
        return self._late(self.measure(early, result.late_sweeps))

    def _late(self, window: Window) -> Late:
        return Late(window.moments, self._summed / window.length)

    def _sweep(self, sweeps: int, window: Window | None, *, late: bool) -> None:
        for left in range(sweeps * self._agents, 0, -self._stride):
            self._progress.check()
            swept = self._advance(self._crowd, updates := min(left, self._stride))
            self._logs.append(swept.log)
            if len(swept.shares):
                self._series.add(swept.shares)
                if window:
                    window.add(order_of(swept.shares))
                if late:
                    self._summed += swept.summed
            self._progress.advance(updates)


class NetworkSimulation(Simulation):
    def __init__(
        self, crowd: Network, shape: tuple[int, ...], situations: Situations, odds: Floats
    ) -> None:
        """`odds` has P(after) by [member, situation, own, after]."""
        from llm_lattice_tui.kinds.network.kernel import KernelTable

        super().__init__(shape, [*range(crowd.labels)])
        self._crowd, self._table = crowd, KernelTable.of(situations, odds)

    @property
    def m(self) -> float:
        return float(order_of(self._crowd.shares))

    def _held(self) -> Ints:
        return self._crowd.held.astype(np.int64)

    def _hold(self, values: Ints) -> None:
        np.copyto(self._crowd.held, values.astype(np.uint8), where=~self._crowd.seating.stubborn)

    def _sweep(self, sweeps: int) -> Floats:
        from llm_lattice_tui.kinds.network.kernel import advance

        return order_of(advance(self._crowd, sweeps * self._crowd.agents, self._table).shares)
