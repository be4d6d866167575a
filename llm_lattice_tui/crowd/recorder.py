"""One whole run of any crowd: burn-in, measurement, and what is kept of it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.agents.agent import Answerer
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.conversation import SpinConversation
from llm_lattice_tui.crowd.schedule import (
    AUTO_TAUS,
    Series,
    Window,
    auto_trials,
    fixed_sweeps,
    late_sweeps,
    sweep_range,
)
from llm_lattice_tui.crowd.spins import new_crowd
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.simulation import Crowd, Stretch

# Keeps the arrays of one stretch of updates small when the crowd is.
MAX_STRETCH_SWEEPS = 2**16


@dataclass(kw_only=True)
class Measures:
    """What is kept of a run, and also of each repeat of it."""

    # Late-time ⟨m⟩, ⟨|m|⟩, ⟨m²⟩ and ⟨m⁴⟩.
    moments: Floats
    # The stretches' counts, added up before the late window and within it.
    counts: Ints
    # Per late update, where the kind works it out.
    entropy_production: float = np.nan


@dataclass(kw_only=True)
class Result(Measures):
    """All that is kept of one finished run."""

    run: RunId
    late_sweeps: int
    tau: float | None
    series: Series
    # These three are the stretches' own, and the first goes by early and late as `counts` does.
    unusable: Ints
    log: NDArray[np.uint32]
    replies: list[str | None]
    first_m: float
    # In sweeps; None unless a group became unanimous.
    consensus_time: float | None
    # The repeats under the shifted copies of a policy that was measured with noise.
    shifts: list[Measures] = field(default_factory=list)


def run_live(preset: Preset, run: RunId, ask: Answerer, progress: Progress) -> Result:
    """Make one run of a lattice or a group, in which `ask` answers each update."""
    crowd, sector = new_crowd(preset, run), preset.sector(run.replica)
    conversation = SpinConversation(crowd, preset, run.temperature, sector)
    return Recorder(preset, crowd, progress, lambda _: conversation.go_on(ask)).run(run)


class Recorder:
    """Drives a crowd through one run, and keeps its series, counts and log."""

    def __init__(
        self,
        preset: Preset,
        crowd: Crowd,
        progress: Progress,
        advance: Callable[[int], Stretch] | None = None,
    ) -> None:
        """`advance` makes at most so many updates, in the place of the crowd's kernel."""
        self._settings, self._crowd, self._progress = preset.run, crowd, progress
        self._advance = advance or crowd.advance
        self._fewest_sweeps = sweep_range(preset.run, crowd.agents)[0]
        empty = crowd.empty_stretch()
        self._series = Series(*crowd.reading.shape)
        self._counts, self._unusable = np.stack([empty.counts] * 2), np.stack([empty.unusable] * 2)
        self._logs = [empty.log]
        self._replies: list[str | None] = []

    def run(self, run: RunId) -> Result:
        """Run to the end, and return the result."""
        crowd, first_m = self._crowd, self._crowd.m
        if sweeps := fixed_sweeps(self._settings, crowd.agents):
            late = late_sweeps(self._settings, sweeps)
            window = self._measure(sweeps - late, late)
        else:
            # Fresh sweeps: the window that passed the test is one that fluctuated little.
            window = self._measure(0, self._settle())
        if crowd.step % crowd.agents:
            self._series.add(crowd.reading[None])  # the sweep that consensus cut short
        return Result(
            run=run,
            moments=window.moments,
            counts=self._counts,
            late_sweeps=window.length,
            tau=window.tau(),
            series=self._series,
            unusable=self._unusable,
            log=np.concatenate(self._logs),
            replies=self._replies,
            first_m=first_m,
            consensus_time=crowd.sweeps if crowd.finished else None,
        )

    def repeat(self, result: Result) -> Measures:
        """Run for as long as an earlier run did. With the same key, the random numbers are its."""
        sweeps = result.series.length
        self._progress.extend((sweeps - self._fewest_sweeps) * self._crowd.agents)
        return self.measures(sweeps - result.late_sweeps, result.late_sweeps)

    def measures(self, early: int, late: int) -> Measures:
        """Make `early` sweeps and then `late` ones, and return what a repeat keeps of them."""
        return Measures(moments=self._measure(early, late).moments, counts=self._counts)

    def _measure(self, early: int, late: int) -> Window:
        """Make `early` sweeps and then `late` ones, and return the window over the late ones."""
        self._sweep(early, None, late=False)
        window = Window()
        self._sweep(late, window, late=True)
        return window

    def _settle(self) -> int:
        """Double the run until its late window is long against τ, and return its length."""
        history, planned = Window(), self._fewest_sweeps
        for trial in auto_trials(self._settings, self._crowd.agents):
            late = late_sweeps(self._settings, trial)
            self._progress.extend((trial + late - planned) * self._crowd.agents)
            planned = trial + late
            self._sweep(trial - history.length, history, late=False)
            # Near a transition, a window alone can miss the rare large swings that set τ.
            tau = max(history.tau(last) or 0 for last in (late, trial * 7 // 8))
            if late >= AUTO_TAUS * tau:
                break
        return late

    def _sweep(self, sweeps: int, window: Window | None, *, late: bool) -> None:
        """Make so many sweeps, and add m after each to the window."""
        crowd = self._crowd
        end = crowd.step + sweeps * crowd.agents
        stride = min(crowd.stride, MAX_STRETCH_SWEEPS * crowd.agents)
        while (begun := crowd.step) < end and not crowd.finished:
            self._progress.check()
            stretch = self._advance(min(end - begun, stride))
            self._counts[int(late)] += stretch.counts
            self._unusable[int(late)] += stretch.unusable
            self._logs.append(stretch.log)
            self._replies += stretch.replies
            if len(stretch.series):
                self._series.add(stretch.series)
                if window:
                    window.add(crowd.order(stretch.series))
            self._progress.advance(crowd.step - begun)
        self._progress.advance(end - crowd.step)
