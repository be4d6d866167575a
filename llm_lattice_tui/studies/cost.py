"""What a study will take, worked out without a model call and without writing anything."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.agents.calls import Span, estimate_calls
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.history import MAX_SERIES
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.machine import cores
from llm_lattice_tui.studies.plan import Plan

RUN_SECONDS = 0.0005
# Compressed sizes, from folders of the bundled presets.
FOLDER_BYTES, RUN_BYTES, SWEEP_BYTES, UPDATE_BYTES, REPLY_BYTES = 30_000, 300, 2, 4, 70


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

    live_calls = None
    if source.live:
        live_calls = {size: np.zeros(2) for size in preset.policy_sizes}
        for run in left:
            live_calls[preset.policy_size(run.size)] += plan.updates(run)
    calls = estimate_calls(preset, source.model, source.recording, cached, live_calls)
    threads = max(1, min(plan.setup.workers or cores(), cores(), len(left)))
    modes = [source.mode or "logprobs", source.mode or "sampled"]
    compute = [
        0 if source.live else _compute_seconds(plan, left, end, modes[end]) for end in (0, 1)
    ]
    return Cost(
        runs=len(left),
        runs_done=preset.run_count - len(left),
        updates=updates,
        calls=calls.calls,
        tokens=calls.tokens,
        seconds=Span(*(np.array(compute) / threads + calls.seconds).tolist()),
        disk_bytes=Span(*(_disk_bytes(plan, left, end) for end in (0, 1))),
        notes=notes + calls.notes,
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
