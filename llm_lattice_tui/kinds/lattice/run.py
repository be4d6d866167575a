"""How a study of lattices is run, costed and analysed."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from llm_lattice_tui.agents.policy import HAS_K, Policy, shifted_copies
from llm_lattice_tui.agents.rules import voter
from llm_lattice_tui.agents.table import Protocol, Table
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.dynamics import Compiled, new_crowd
from llm_lattice_tui.crowd.kind import CrowdKind
from llm_lattice_tui.crowd.recorder import Recorder, Result, Shift, Tables, compiled_recorder
from llm_lattice_tui.crowd.schedule import sweep_range
from llm_lattice_tui.kinds.lattice.analysis import LatticeFindings
from llm_lattice_tui.kinds.lattice.crowd import Lattice, warm_up
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.grid import RunId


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


class LatticeKind(CrowdKind):
    tables = staticmethod(lattice_tables)
    run_compiled = staticmethod(run_lattice)

    def passes(self, preset: Preset, mode: str | None) -> int:
        if mode != "sampled":
            return 1
        return 1 + shifted_copies(invalid_too=preset.prompt.on_invalid != "retry")

    def update_seconds(self, size: int) -> float:
        return _update_seconds(size)

    def run_bytes(self, size: int) -> float:
        return 160

    def analyse(
        self, folder: Folder, fit_sizes: Sequence[int] | None, pool: int
    ) -> LatticeFindings:
        return LatticeFindings.of(folder, fit_sizes, pool)


@cache
def _update_seconds(size: int) -> float:
    """Time an update on this machine, since a large lattice falls out of the processor's cache."""
    warm_up()
    dynamics = Compiled(Lattice(size, "random", 0), Table.of(voter(1, noise=0.5), Protocol()))
    updates, started = 2**20, time.thread_time()
    dynamics.advance(updates)
    return (time.thread_time() - started) / updates


STUDY = LatticeKind()
