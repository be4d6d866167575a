"""What a study will take, worked out without a model call and without writing anything."""

import re
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents import measure
from llm_lattice_tui.agents.sampler import Sampler
from llm_lattice_tui.agents.situations import Situations
from llm_lattice_tui.engine.dynamics import Compiled, RunId, warm_up
from llm_lattice_tui.engine.history import MAX_SERIES
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.machine import cores
from llm_lattice_tui.physics.lattice import Lattice
from llm_lattice_tui.physics.rules import voter
from llm_lattice_tui.physics.table import Protocol, Table
from llm_lattice_tui.studies.plan import Plan

# Used until the cache holds timed calls of the model.
ASSUMED_CALL_SECONDS = 0.5
RUN_SECONDS = 0.0005
GROUP_UPDATE_SECONDS = 5e-9
# A chat template's own tokens, and those beyond one that a random name takes.
TEMPLATE_TOKENS, EXTRA_NAME_TOKENS = 12, 1.5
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
    # Those of the prompts, and the most that the replies can take.
    tokens: Span
    seconds: Span
    disk_bytes: Span
    notes: list[str]


def estimate_cost(plan: Plan) -> Cost:
    source, preset, notes = plan.source, plan.preset, []
    folder, cached = plan.folder(), True
    try:
        source.identity()
    except LatticeError as error:
        cached = False
        notes.append(f"The cache was not looked at, because {error}.")
    if folder and cached:
        plan.resume(folder)
    left = plan.runs_left(folder)
    updates = Span(*(sum(plan.updates(run)[end] for run in left) for end in (0, 1)))
    if preset.run.sweeps == "auto":
        notes.append('With sweeps = "auto", each run stops between its first length and the cap.')
    if preset.group:
        notes.append("A group stops at consensus, so it may take far fewer updates.")
    if plan.setup.scheduler:
        notes.append("The time is for this machine's cores, not the cluster's.")

    calls, tokens, waiting = np.zeros((3, 2))
    for size in preset.policy_sizes if source.model else ():
        assert source.model
        meter = Sampler(preset, source.model, Situations.of(preset, size), cached=cached)
        own = [run for run in left if preset.policy_size(run.size) == size]
        needed = np.array(_calls(plan, meter, own, notes))
        calls += needed
        tokens += needed * (_prompt_tokens(meter) + preset.agent.max_tokens)
        if needed.any() and meter.seconds_per_call() is None:
            notes.append(f"No such call is timed yet, so {ASSUMED_CALL_SECONDS} s is assumed.")
        waiting += needed * (meter.seconds_per_call() or ASSUMED_CALL_SECONDS)
    threads = max(1, min(plan.setup.workers or cores(), cores(), len(left)))
    modes = [source.mode or "logprobs", source.mode or "sampled"]
    compute = [0 if source.live else _compute(plan, left, end, modes[end]) for end in (0, 1)]
    return Cost(
        runs=len(left),
        runs_done=preset.run_count - len(left),
        updates=updates,
        calls=Span(*map(int, calls)),
        tokens=Span(*map(int, tokens)),
        seconds=Span(*(np.array(compute) / threads + waiting).tolist()),
        disk_bytes=Span(*(_disk(plan, left, end) for end in (0, 1))),
        notes=list(dict.fromkeys(notes)),
    )


def total_cost(costs: Sequence[Cost]) -> Cost:
    def added(name: str) -> Span:
        return Span(*map(sum, zip(*(getattr(cost, name) for cost in costs), strict=True)))

    return Cost(
        sum(cost.runs for cost in costs),
        sum(cost.runs_done for cost in costs),
        updates=added("updates"),
        calls=added("calls"),
        tokens=added("tokens"),
        seconds=added("seconds"),
        disk_bytes=added("disk_bytes"),
        notes=list(dict.fromkeys(note for cost in costs for note in cost.notes)),
    )


def _calls(plan: Plan, meter: Sampler, runs: list[RunId], notes: list[str]) -> Span:
    """Those that one policy size still takes."""
    source, preset, size = plan.source, plan.preset, meter.situations.size
    if source.live:
        if preset.prompt.on_invalid == "retry":
            notes.append("Each unusable reply costs one more call.")
        return Span(*(sum(plan.updates(run)[end] for run in runs) for end in (0, 1)))
    known = source.recording
    new = [each for each in preset.run.temperatures if not (known and known.covers(each, size))]
    sampling = sum(meter.uncached(meter.sample_asks(each, preset.agent.samples)) for each in new)
    if not new or source.mode == "sampled" or measure.logprobs_obstacle(preset):
        return Span(sampling, sampling)
    reading = meter.uncached(meter.token_asks())
    if source.mode == "logprobs":
        return Span(reading, reading)
    if size == preset.policy_sizes[0]:
        for temperature in measure.check_temperatures(preset):
            reading += meter.uncached(meter.sample_asks(temperature, measure.CHECK_SAMPLES))
    notes.append("The larger figures apply if `auto` finds that it must sample.")
    return Span(reading, reading + sampling)


def _prompt_tokens(meter: Sampler) -> float:
    """As the server counted them, if it has; else about what common tokenisers make of it."""
    if counted := meter.prompt_tokens():
        return statistics.mean(counted)
    situations = meter.situations
    text = f"{situations.wording.prompt.system} {situations.prompt(0, 0)}"
    names = (situations.size or 1) - 1
    return TEMPLATE_TOKENS + len(re.findall(r"\w{1,8}|[^\w ]", text)) + EXTRA_NAME_TOKENS * names


def _compute(plan: Plan, runs: list[RunId], end: int, mode: str | None) -> float:
    def each(run: RunId) -> float:
        return GROUP_UPDATE_SECONDS if plan.preset.group else _update_seconds(run.size)

    return sum(RUN_SECONDS + plan.updates(run)[end] * each(run) for run in runs) * plan.passes(mode)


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
        sweeps = min(updates // plan.preset.agents(run.size), MAX_SERIES)
        total += RUN_BYTES + sweeps * SWEEP_BYTES + updates * per_update
    return total
