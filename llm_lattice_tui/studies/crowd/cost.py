"""What the runs of a crowd will take, worked out without a model call."""

from typing import TYPE_CHECKING

import numpy as np

from llm_lattice_tui.agents.calls import Span, estimate_calls
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.length import update_range
from llm_lattice_tui.studies.grid_cost import Rates, grid_cost, length_notes
from llm_lattice_tui.studies.kind import Work

if TYPE_CHECKING:
    from llm_lattice_tui.studies.crowd.kind import CrowdKind
    from llm_lattice_tui.studies.plan import Plan

# A live reply in the journal and in the log, compressed.
REPLY_BYTES = 70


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
        live_calls = {size: np.zeros(2) for size in preset.policy_sizes}
        for run in runs:
            live_calls[preset.policy_size(run.size)] += update_range(preset, run.size)
    calls = estimate_calls(preset, source.model, source.recording, cached, live_calls)
    updates = Span(*(sum(update_range(preset, run.size)[end] for run in runs) for end in (0, 1)))
    # Only a model's mode can still be open.
    least, most = (source.mode or (m if source.model else None) for m in ("logprobs", "sampled"))
    seconds, disk = grid_cost(
        plan,
        runs,
        lambda size: Rates(0 if source.live else kind.update_seconds(size), kind.run_bytes(size)),
        (kind.passes(preset, least), kind.passes(preset, most)),
        calls.seconds if source.live else Span(0, 0),
        logged=source.live or preset.run.log_updates,
    )
    if source.live:
        disk = Span(*(own + n * REPLY_BYTES for own, n in zip(disk, updates, strict=True)))
    return Work(updates, calls, seconds, Span(*map(round, disk)), notes)
