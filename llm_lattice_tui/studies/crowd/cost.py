"""What the runs of a crowd will take, worked out without a model call."""

from typing import TYPE_CHECKING

import numpy as np

from llm_lattice_tui.agents.calls import Span, estimate_calls
from llm_lattice_tui.agents.sources import PolicySource
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.history import MAX_SERIES
from llm_lattice_tui.engine.length import update_range
from llm_lattice_tui.studies.kind import Work

if TYPE_CHECKING:
    from llm_lattice_tui.studies.crowd.kind import CrowdKind
    from llm_lattice_tui.studies.plan import Setup

RUN_SECONDS = 0.0005
# Compressed sizes, from folders of the bundled presets.
FOLDER_BYTES, RUN_BYTES, SWEEP_BYTES, UPDATE_BYTES, REPLY_BYTES = 30_000, 300, 2, 4, 70


def crowd_work(
    kind: "CrowdKind", source: PolicySource, setup: "Setup", runs: list[RunId], *, cached: bool
) -> Work:
    """Return what these runs take, at their fewest updates and at their most."""
    preset, notes = source.preset, []
    if preset.run.sweeps == "auto":
        notes.append('With sweeps = "auto", each run stops between its first length and the cap.')
    notes += kind.cost_notes
    if setup.scheduler:
        notes.append("The time is for this machine's cores, not the cluster's.")
    live_calls = None
    if source.live:
        live_calls = {size: np.zeros(2) for size in preset.policy_sizes}
        for run in runs:
            live_calls[preset.policy_size(run.size)] += update_range(preset, run.size)
    threads = setup.threads(len(runs))
    return Work(
        Span(*(sum(update_range(preset, run.size)[end] for run in runs) for end in (0, 1))),
        estimate_calls(preset, source.model, source.recording, cached, live_calls),
        Span(*(_compute_seconds(kind, source, runs, end) / threads for end in (0, 1))),
        Span(*(_disk_bytes(source, runs, end) for end in (0, 1))),
        notes,
    )


def _compute_seconds(kind: "CrowdKind", source: PolicySource, runs: list[RunId], end: int) -> float:
    """Return the seconds that these runs take on one core, at their fewest or most updates."""
    if source.live:
        return 0
    preset, mode = source.preset, source.mode or ("logprobs", "sampled")[end]
    updating = sum(update_range(preset, r.size)[end] * kind.update_seconds(r.size) for r in runs)
    return (RUN_SECONDS * len(runs) + updating) * kind.passes(preset, mode)


def _disk_bytes(source: PolicySource, runs: list[RunId], end: int) -> float:
    preset = source.preset
    per_update = UPDATE_BYTES if preset.run.log_updates else 0
    if source.live:
        per_update = UPDATE_BYTES + REPLY_BYTES
    total = FOLDER_BYTES if runs else 0
    for run in runs:
        updates = update_range(preset, run.size)[end]
        sweeps = min(updates // preset.agents(run.size), MAX_SERIES)
        total += RUN_BYTES + sweeps * SWEEP_BYTES + updates * per_update
    return total
