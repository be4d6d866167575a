"""One whole run: burn-in, measurement, and what is kept of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.conversation import Answerer, Conversation, Live
from llm_lattice_tui.crowd.dynamics import Compiled, Dynamics, Log, new_crowd
from llm_lattice_tui.crowd.schedule import MAX_STRETCH_SWEEPS, Schedule, Series, Window
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.grid import RunId


@dataclass(frozen=True)
class Shift:
    """A repeat of a run, on its random numbers, under a shifted copy of a sampled policy."""

    moments: Floats
    # [value of k, after], with the flip undone.
    by_k: Ints
    entropy_production: float


@dataclass(frozen=True)
class Result:
    """All that is kept of one finished run."""

    run: RunId
    sector: int
    sweeps: int
    late_sweeps: int
    # Late-time ⟨m⟩, ⟨|m|⟩, ⟨m²⟩ and ⟨m⁴⟩.
    moments: Floats
    tau: float | None
    series: Series
    # With the flip undone: [late, situation, before, after] and [late, situation, before].
    counts: Ints
    unusable: Ints
    logs: list[Log]
    first_m: float
    # In sweeps; None unless a group became unanimous.
    consensus_time: float | None
    # Per late update. A live run has no table to work it out from.
    entropy_production: float = np.nan
    shifts: list[Shift] = field(default_factory=list)


@dataclass(frozen=True)
class Tables:
    """All that a compiled run needs from the policy."""

    measured: Table
    # The tables of the shifted copies of a sampled policy, where runs repeat under them.
    shifted: Sequence[Table] = ()


def compiled_recorder(preset: Preset, run: RunId, table: Table, progress: Progress) -> "Recorder":
    """Return a run at its start, whose answers are drawn from the table."""
    dynamics = Compiled(new_crowd(preset, run), table, log=preset.run.log_updates)
    return Recorder(preset, run, dynamics, progress)


def run_live(preset: Preset, run: RunId, ask: Answerer, progress: Progress) -> Result:
    """Make one run in which `ask` answers each update."""
    sector = preset.sector(run.replica)
    conversation = Conversation(new_crowd(preset, run), preset, sector, run.temperature)
    return Recorder(preset, run, Live(conversation, ask), progress).run()


class Recorder(Schedule):
    """Drives a crowd through one run, and keeps its series, counts and logs."""

    def __init__(self, preset: Preset, run: RunId, dynamics: Dynamics, progress: Progress) -> None:
        super().__init__(preset.run, dynamics.crowd.sites, progress)
        self._protocol = preset.protocol(preset.sector(run.replica))
        self._run = run
        self._dynamics = dynamics
        self._series = Series()
        self._counts = np.zeros((2, dynamics.crowd.situations, 2, 2), np.int64)
        self._unusable = np.zeros((2, dynamics.crowd.situations, 2), np.int64)
        self._logs: list[Log] = []

    def run(self) -> Result:
        """Run to the end, and return the result."""
        crowd = self._dynamics.crowd
        first_m = crowd.m
        window = self.whole_run()
        if crowd.step % crowd.sites:
            self._series.add(np.array([crowd.m]))  # the sweep that consensus cut short
        counts, unusable = self.unflipped()
        return Result(
            run=self._run,
            sector=self._protocol.sector,
            sweeps=self._series.length,
            late_sweeps=window.length,
            moments=window.moments,
            tau=window.tau(),
            series=self._series,
            counts=counts,
            unusable=unusable,
            logs=self._logs,
            first_m=first_m,
            consensus_time=crowd.step / crowd.sites if crowd.finished else None,
        )

    @property
    def late_counts(self) -> Ints:
        return np.asarray(self._counts[1])

    def unflipped(self) -> tuple[Ints, Ints]:
        """Return the counts and the unusable replies as the model saw and said them."""
        unflip = self._protocol.unflip
        return np.stack([*map(unflip, self._counts)]), np.stack([*map(unflip, self._unusable)])

    def _sweep(self, sweeps: int, window: Window | None, *, late: bool) -> None:
        sites = self._dynamics.crowd.sites
        left = sweeps * sites
        while left and not self._dynamics.crowd.finished:
            self._progress.check()
            updates = min(left, self._dynamics.stride, MAX_STRETCH_SWEEPS * sites)
            stretch = self._dynamics.advance(updates)
            self._counts[int(late)] += stretch.counts
            self._unusable[int(late)] += stretch.unusable
            if stretch.log:
                self._logs.append(stretch.log)
            if len(stretch.m):
                self._series.add(stretch.m)
                if window:
                    window.add(stretch.m)
            self._progress.advance(updates)
            left -= updates
        self._progress.advance(left)
