"""What a study will take, worked out without a model call and without writing anything."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents import measure
from llm_lattice_tui.agents.kinds import situations_of
from llm_lattice_tui.agents.sampler import Sampler
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.history import MAX_SERIES
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.machine import cores
from llm_lattice_tui.studies.plan import Plan

# Used until the cache holds timed calls of the model.
ASSUMED_CALL_SECONDS = 0.5
RUN_SECONDS = 0.0005
# A chat template's own tokens, and those beyond one that a random name takes.
TEMPLATE_TOKENS, EXTRA_NAME_TOKENS = 12, 1.5
# Compressed sizes, from folders of the bundled presets.
FOLDER_BYTES, RUN_BYTES, SWEEP_BYTES, UPDATE_BYTES, REPLY_BYTES = 30_000, 300, 2, 4, 70


class Span(NamedTuple):
    """An expected amount, and the most that it can be."""

    least: float
    most: float


@dataclass(frozen=True)
class Cost:
    """What a study has left to do, and what that will take."""

    runs: int
    runs_done: int
    updates: Span
    calls: Span
    # The tokens of the prompts, and the most that the replies can take.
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
    notes += plan.kind.cost_notes
    if plan.setup.scheduler:
        notes.append("The time is for this machine's cores, not the cluster's.")

    calls, tokens, waiting = np.zeros((3, 2))
    for size in preset.policy_sizes if source.model else ():
        assert source.model
        sampler = Sampler(preset, source.model, situations_of(preset, size), cached=cached)
        own = [run for run in left if preset.policy_size(run.size) == size]
        needed = np.array(_calls(plan, sampler, own, notes))
        calls += needed
        tokens += needed * (_prompt_tokens(sampler) + preset.agent.max_tokens)
        if needed.any() and sampler.seconds_per_call() is None:
            notes.append(f"No such call is timed yet, so {ASSUMED_CALL_SECONDS} s is assumed.")
        waiting += needed * (sampler.seconds_per_call() or ASSUMED_CALL_SECONDS)
    threads = max(1, min(plan.setup.workers or cores(), cores(), len(left)))
    modes = [source.mode or "logprobs", source.mode or "sampled"]
    compute = [
        0 if source.live else _compute_seconds(plan, left, end, modes[end]) for end in (0, 1)
    ]
    return Cost(
        runs=len(left),
        runs_done=preset.run_count - len(left),
        updates=updates,
        calls=Span(*map(int, calls)),
        tokens=Span(*map(int, tokens)),
        seconds=Span(*(np.array(compute) / threads + waiting).tolist()),
        disk_bytes=Span(*(_disk_bytes(plan, left, end) for end in (0, 1))),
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


def _calls(plan: Plan, sampler: Sampler, runs: list[RunId], notes: list[str]) -> Span:
    """Return the model calls still needed to measure the policy at one size."""
    source, preset, size = plan.source, plan.preset, sampler.situations.size
    if source.live:
        if preset.prompt.on_invalid == "retry":
            notes.append("Each unusable reply costs one more call.")
        return Span(*(sum(plan.updates(run)[end] for run in runs) for end in (0, 1)))
    known = source.recording
    new = [each for each in preset.run.temperatures if not (known and known.covers(each, size))]
    sampling = sum(
        sampler.uncached(sampler.sample_asks(each, preset.agent.samples)) for each in new
    )
    if not new or source.mode == "sampled" or measure.logprobs_obstacle(preset):
        return Span(sampling, sampling)
    reading = sampler.uncached(sampler.token_asks())
    if source.mode == "logprobs":
        return Span(reading, reading)
    if size == preset.policy_sizes[0]:
        for temperature in measure.check_temperatures(preset):
            reading += sampler.uncached(sampler.sample_asks(temperature, measure.CHECK_SAMPLES))
    notes.append("The larger figures apply if `auto` finds that it must sample.")
    return Span(reading, reading + sampling)


def _prompt_tokens(sampler: Sampler) -> float:
    """Return a prompt's tokens as the server counted them, or else as tokenisers commonly do."""
    if counted := sampler.prompt_tokens():
        return statistics.mean(counted)
    situations = sampler.situations
    text = f"{situations.wording.prompt.system} {situations.prompt(0, 0)}"
    pieces = len(re.findall(r"\w{1,8}|[^\w ]", text))
    return TEMPLATE_TOKENS + pieces + EXTRA_NAME_TOKENS * situations.names


def _compute_seconds(plan: Plan, runs: list[RunId], end: int, mode: str | None) -> float:
    """Return the seconds that these runs take on one core, at their fewest or most updates."""
    updating = sum(plan.updates(run)[end] * plan.kind.update_seconds(run.size) for run in runs)
    return (RUN_SECONDS * len(runs) + updating) * plan.kind.passes(plan.preset, mode)


def _disk_bytes(plan: Plan, runs: list[RunId], end: int) -> float:
    per_update = UPDATE_BYTES if plan.preset.run.log_updates else 0
    if plan.source.live:
        per_update = UPDATE_BYTES + REPLY_BYTES
    total = FOLDER_BYTES if runs else 0
    for run in runs:
        updates = plan.updates(run)[end]
        sweeps = min(updates // plan.preset.agents(run.size), MAX_SERIES)
        total += RUN_BYTES + sweeps * SWEEP_BYTES + updates * per_update
    return total
