"""One whole run of a network, with the repeats that give its errors and its comparisons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui import seeds
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.history import Series, Window
from llm_lattice_tui.engine.length import sweep_range
from llm_lattice_tui.engine.network.live import LiveUpdates
from llm_lattice_tui.engine.schedule import MAX_STRETCH_SWEEPS, Schedule
from llm_lattice_tui.physics.network.crowd import Network, Seating, Swept, order_of
from llm_lattice_tui.physics.network.situations import Situations
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.network import AS_SET
from llm_lattice_tui.progress import Progress

# Updates between two looks at the clock. Each call of the kernel first passes over all edges, so
# a large crowd gets at least a few sweeps.
STRIDE, STRIDE_SWEEPS = 2**22, 8

Advance = Callable[[Network, int], Swept]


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
    from llm_lattice_tui.physics.network import kernel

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
