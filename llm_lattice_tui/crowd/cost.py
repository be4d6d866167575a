"""The time and the disk that the runs of a grid take, apart from model calls.

The constants come from the CPU time and the folders of the cases of `benchmarks/costs.py`.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from llm_lattice_tui.agents.calls import Span
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.crowd.schedule import MAX_SERIES, sweep_range, update_range
from llm_lattice_tui.preset.grid import RunId, RunSettings
from llm_lattice_tui.study.kind import Work

if TYPE_CHECKING:
    from llm_lattice_tui.crowd.kind import CrowdKind
    from llm_lattice_tui.study.plan import Plan

# Seconds that one core spends, however many there are: on starting the program, and on the files
# and the analysis of a study, a size and temperature, a run, a stored sweep and a logged update.
START_SECONDS, STUDY_SECONDS, POINT_SECONDS, RUN_SECONDS = 1.6, 0.15, 0.01, 0.0005
ROW_SECONDS, LOGGED_SECONDS = 5e-7, 2e-7
# Seconds for the moments of a sweep, which the cores share as they do the updates.
SWEEP_SECONDS = 5e-8
# Compressed sizes. Each batch of finished runs has files of its own.
FOLDER_BYTES, BATCH_BYTES, POINT_BYTES = 17_000, 10_000, 150
UPDATE_BYTES, FROZEN_SWEEP_BYTES = 4, 0.1
# Trial runs are made if a study has more sweeps than this, and take about so many updates each.
FEW_SWEEPS, TRIAL_UPDATES, TRIAL_SWEEPS = 10_000, 10**6, 2000
TRIAL_TEMPERATURES, TRIALS_OF_GROUPS = 4, 4
# A live reply in the journal and in the log, compressed.
REPLY_BYTES = 70


def length_notes(run: RunSettings) -> list[str]:
    """Return what a reader of the costs must know of runs that decide their own length."""
    if run.sweeps != "auto":
        return []
    return ['With sweeps = "auto", each run stops between its first length and the cap.']


@dataclass(frozen=True)
class Rates:
    """What is particular to the runs of one kind and size."""

    update_seconds: float
    # Of the tables other than the series and the log.
    run_bytes: float
    # The numbers in a row of the series.
    columns: int = 1


@dataclass(frozen=True)
class _Trial:
    # The share of the sweeps that change m. A series that stands still takes almost no room.
    activity: float = 1
    # The mean sweeps until a group is unanimous.
    stops_after: float = math.inf


def grid_cost(
    plan: "Plan",
    runs: Sequence[RunId],
    rates: Callable[[int], Rates],
    passes: Callable[[float], tuple[float, float]],
    waiting: Span,
    *,
    logged: bool,
) -> tuple[Span, Span]:
    """Return the seconds of computing and the bytes: as expected, and at most.

    `passes` says how often each run of a temperature is made at either end, and `waiting` the
    seconds of live calls.
    """
    if not runs:
        return Span(0, 0), Span(0, 0)
    preset, points = plan.preset, Counter((run.size, run.temperature) for run in runs)
    lengths = {size: sweep_range(preset.run, preset.agents(size)) for size, _ in points}
    tried = not plan.source.called and sum(lengths[run.size][0] for run in runs) > FEW_SWEEPS
    trial = _trials(plan) if tried else lambda *_: _Trial()
    seconds, disk = [], []
    for end in (0, 1):
        alone, shared, size_on_disk = STUDY_SECONDS, 0.0, float(FOLDER_BYTES)
        for (size, temperature), count in points.items():
            agents, own, made = preset.agents(size), rates(size), passes(temperature)[end]
            found = _Trial() if end else trial(size, temperature)
            sweeps = min(lengths[size][end], found.stops_after)
            # A long series is thinned by halves.
            rows = sweeps if sweeps <= MAX_SERIES else 0.75 * MAX_SERIES
            kept = sweeps * agents if logged else 0
            row_bytes = FROZEN_SWEEP_BYTES + found.activity * own.columns * math.log2(agents) / 4.5
            alone += POINT_SECONDS + count * (
                RUN_SECONDS * made + rows * ROW_SECONDS + kept * LOGGED_SECONDS
            )
            shared += count * made * sweeps * (agents * own.update_seconds + SWEEP_SECONDS)
            size_on_disk += POINT_BYTES + count * (
                own.run_bytes + rows * row_bytes + kept * UPDATE_BYTES
            )
        running = alone + shared / plan.setup.threads(len(runs))
        seconds.append(running + (0 if plan.turn else START_SECONDS))
        disk.append(size_on_disk + BATCH_BYTES * min(len(runs), _batches(running + waiting[end])))
    return Span(*seconds), Span(*disk)


def _batches(seconds: float) -> float:
    """Return how many batches the writer makes in this time: every 2 s at first, at last 60 s."""
    slowing = 50 * math.log(min(max(seconds, 100), 3000) / 100)
    return 1 + min(seconds, 100) // 2 + slowing + max(seconds - 3000, 0) / 60


def _trials(plan: "Plan") -> Callable[[int, float], _Trial]:
    """Return a function that tells what a short run does, at the nearest of a few temperatures."""
    preset, grid = plan.preset, plan.preset.run.temperatures
    few = [grid[round(n)] for n in np.linspace(0, len(grid) - 1, TRIAL_TEMPERATURES)]

    @cache
    def made(size: int, temperature: float) -> _Trial:
        agents, series = preset.agents(size), []
        sweeps = min(TRIAL_SWEEPS, TRIAL_UPDATES // agents, sweep_range(preset.run, agents)[0])
        if sweeps < 8:
            return _Trial()
        for replica in range(TRIALS_OF_GROUPS):
            crowd = plan.kind.simulation(plan.source, RunId(size, temperature, replica))
            series.append(m := crowd.step(sweeps))
            if not crowd.finished:
                return _Trial(float(np.mean(np.diff(m[sweeps // 2 :]) != 0)))
        return _Trial(stops_after=float(np.mean([*map(len, series)])))

    return lambda size, temperature: made(size, min(few, key=lambda t: abs(t - temperature)))


def crowd_work(
    kind: "CrowdKind", source: PolicySource, plan: "Plan", runs: list[RunId], *, cached: bool
) -> Work:
    """Return what these runs take, at their fewest updates and at their most."""
    preset = source.preset
    notes = [*length_notes(preset.run), *kind.cost_notes]
    if plan.setup.scheduler:
        notes.append("The time is for this machine's cores, not the cluster's.")
    live_calls = None
    if source.live:
        live_calls = dict.fromkeys(preset.policy_sizes, Span())
        for run in runs:
            size = preset.policy_size(run.size)
            live_calls[size] = live_calls[size].plus(Span(*update_range(preset, run.size)))
    calls = source.cost(cached=cached, updates=live_calls)
    updates = Span(*(sum(update_range(preset, run.size)[end] for run in runs) for end in (0, 1)))
    # Only the mode of a model or a function can still be open.
    least, most = (source.mode or (m if source.called else None) for m in ("logprobs", "sampled"))
    seconds, disk = grid_cost(
        plan,
        runs,
        lambda size: Rates(0 if source.live else kind.update_seconds(size), kind.run_bytes(size)),
        lambda at: (kind.passes(preset, least, at), kind.passes(preset, most, at)),
        calls.seconds if source.live else Span(0, 0),
        logged=source.live or preset.run.log_updates,
    )
    if source.live:
        disk = Span(*(own + n * REPLY_BYTES for own, n in zip(disk, updates, strict=True)))
    return Work(updates, calls, seconds, Span(*map(round, disk)), notes)
