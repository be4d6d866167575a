"""A compiled run of a lattice, repeated under shifted copies of a sampled policy for its errors."""

from dataclasses import replace

import numpy as np

from llm_lattice_tui import seeds
from llm_lattice_tui.engine.dynamics import Compiled, RunId, new_crowd
from llm_lattice_tui.engine.length import sweep_range
from llm_lattice_tui.engine.whole_run import Recorder, Result, Shift, Tables, compiled_recorder
from llm_lattice_tui.physics.patterns import HAS_K
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.physics.table import Table
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.progress import Progress


def lattice_tables(preset: Preset, policy: Policy, temperature: float, sector: int) -> Tables:
    """Return the table of the policy and, if it was sampled, those of its shifted copies."""
    protocol = preset.protocol(sector)
    rng = np.random.default_rng(seeds.seed(preset.seed, temperature))
    copies = policy.shifted(rng, invalid_too=protocol.on_invalid != "retry")
    return Tables(Table.of(policy, protocol), [Table.of(copy, protocol) for copy in copies])


def run_lattice(preset: Preset, run: RunId, tables: Tables, progress: Progress) -> Result:
    """Make one run, and repeat it on the same random numbers under each shifted table."""
    recorder = compiled_recorder(preset, run, tables.measured, progress)
    result = recorder.run()
    entropy = tables.measured.entropy_production(recorder.late_counts)
    extra_sweeps = result.sweeps - sweep_range(preset.run, run.size**2)[0]
    progress.extend(extra_sweeps * run.size**2 * len(tables.shifted))
    shifts = []
    for table in tables.shifted:
        recorder = Recorder(preset, run, Compiled(new_crowd(preset, run), table), progress)
        moments = recorder.measure(result.sweeps - result.late_sweeps, result.late_sweeps).moments
        by_k = HAS_K @ recorder.unflipped()[0].sum(axis=(0, 2))
        shifts.append(Shift(moments, by_k, table.entropy_production(recorder.late_counts)))
    return replace(result, entropy_production=entropy, shifts=shifts)
