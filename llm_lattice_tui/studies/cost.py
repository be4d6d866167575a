"""What a study will take, worked out without a model call and without writing anything."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from llm_lattice_tui.agents import measure
from llm_lattice_tui.engine.dynamics import Compiled, RunId, warm_up
from llm_lattice_tui.engine.history import MAX_SERIES
from llm_lattice_tui.errors import InputError, ServerError
from llm_lattice_tui.physics.lattice import Lattice
from llm_lattice_tui.physics.rules import voter
from llm_lattice_tui.physics.table import Protocol, Table
from llm_lattice_tui.studies.machine import cores
from llm_lattice_tui.studies.plan import Plan

# Used until the cache holds timed calls of the model.
ASSUMED_CALL_SECONDS = 0.5
RUN_SECONDS = 0.0005
# Compressed sizes, from folders of the bundled presets.
FOLDER_BYTES, RUN_BYTES, SWEEP_BYTES, UPDATE_BYTES, REPLY_BYTES = 30_000, 300, 2, 4, 70


class Span(NamedTuple):
    """What is expected, and the most where that can be more."""

    least: float
    most: float


@dataclass(frozen=True)
class Cost:
    runs: int
    runs_done: int
    updates: Span
    calls: Span
    seconds: Span
    disk_bytes: Span
    notes: list[str]


def estimate_cost(plan: Plan) -> Cost:
    source, preset, notes = plan.source, plan.preset, []
    folder, meter = plan.folder(), None
    try:
        if folder:
            plan.resume(folder)
        if source.model:
            meter = measure.Meter(preset, source.model)
    except (ServerError, InputError) as error:
        if folder and isinstance(error, InputError):
            raise
        notes.append(f"The cache was not looked at, because {error}.")
    left = plan.runs_left(folder)
    updates = Span(*(sum(plan.updates(run)[end] for run in left) for end in (0, 1)))
    if preset.run.sweeps == "auto":
        notes.append('With sweeps = "auto", each run stops between its first length and the cap.')

    if plan.setup.scheduler:
        notes.append("The time is for this machine's cores, not the cluster's.")
    if source.live:
        calls, compute = updates, Span(0, 0)
        if preset.prompt.on_invalid == "retry":
            notes.append("Each unusable reply costs one more call.")
    else:
        calls, modes = _measuring(plan, meter, notes)
        threads = max(1, min(plan.setup.workers or cores(), cores(), len(left)))
        compute = Span(*(_compute(plan, left, end, modes[end]) / threads for end in (0, 1)))
    timed = meter.seconds_per_call() if meter else None
    if calls.most and timed is None:
        notes.append(f"No call of this model is timed yet, so {ASSUMED_CALL_SECONDS} s is assumed.")
    per_call = timed or ASSUMED_CALL_SECONDS
    return Cost(
        runs=len(left),
        runs_done=preset.run_count - len(left),
        updates=updates,
        calls=calls,
        seconds=Span(*(compute[end] + calls[end] * per_call for end in (0, 1))),
        disk_bytes=Span(*(_disk(plan, left, end) for end in (0, 1))),
        notes=notes,
    )


def total_cost(costs: Sequence[Cost]) -> Cost:
    def added(name: str) -> Span:
        return Span(*map(sum, zip(*(getattr(cost, name) for cost in costs), strict=True)))

    return Cost(
        sum(cost.runs for cost in costs),
        sum(cost.runs_done for cost in costs),
        updates=added("updates"),
        calls=added("calls"),
        seconds=added("seconds"),
        disk_bytes=added("disk_bytes"),
        notes=list(dict.fromkeys(note for cost in costs for note in cost.notes)),
    )


def _measuring(
    plan: Plan, meter: measure.Meter | None, notes: list[str]
) -> tuple[Span, tuple[str | None, str | None]]:
    """The calls that the policy still takes, and the mode behind each end of that span."""
    source, preset = plan.source, plan.preset
    mode = source.mode
    if not source.model or (source.recording and mode == "logprobs"):
        return Span(0, 0), (mode, mode)

    def uncached(asks: list[measure.Ask]) -> int:
        return meter.uncached(asks) if meter else len(asks)

    held = (source.recording.temperatures if source.recording else None) or []
    new = set(preset.run.temperatures) - set(held)
    sampling = sum(uncached(measure.sample_asks(each, preset.agent.samples)) for each in new)
    if mode == "sampled" or measure.logprobs_obstacle(preset):
        return Span(sampling, sampling), ("sampled", "sampled")
    reading = uncached(measure.token_asks())
    if mode == "logprobs":
        return Span(reading, reading), (mode, mode)
    for temperature in measure.check_temperatures(preset):
        reading += uncached(measure.sample_asks(temperature, measure.CHECK_SAMPLES))
    notes.append("The larger figures apply if `auto` finds that it must sample.")
    return Span(reading, reading + sampling), ("logprobs", "sampled")


def _compute(plan: Plan, runs: list[RunId], end: int, mode: str | None) -> float:
    seconds = sum(RUN_SECONDS + plan.updates(run)[end] * _update_seconds(run.size) for run in runs)
    return seconds * plan.passes(mode)


@cache
def _update_seconds(size: int) -> float:
    """Timed here and now: a large lattice falls out of the processor's cache."""
    warm_up()
    dynamics = Compiled(Lattice(size, "random", 0), Table.of(voter(1, noise=0.5), Protocol()))
    updates, started = 2**20, time.perf_counter()
    dynamics.advance(updates)
    return (time.perf_counter() - started) / updates


def _disk(plan: Plan, runs: list[RunId], end: int) -> float:
    live = plan.source.live
    per_update = UPDATE_BYTES + REPLY_BYTES * live if live or plan.preset.run.log_updates else 0
    total = FOLDER_BYTES if runs else 0
    for run in runs:
        updates = plan.updates(run)[end]
        sweeps = min(updates // run.size**2, MAX_SERIES)
        total += RUN_BYTES + sweeps * SWEEP_BYTES + updates * per_update
    return total
