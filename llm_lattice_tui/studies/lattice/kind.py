"""How a study of lattices is run, costed and analysed."""

import time
from collections.abc import Sequence
from functools import cache

from llm_lattice_tui.engine.dynamics import Compiled
from llm_lattice_tui.engine.lattice import lattice_tables, run_lattice
from llm_lattice_tui.physics.lattice import Lattice, warm_up
from llm_lattice_tui.physics.policy import shifted_copies
from llm_lattice_tui.physics.rules import voter
from llm_lattice_tui.physics.table import Protocol, Table
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.crowd.kind import CrowdKind
from llm_lattice_tui.studies.lattice.findings import LatticeFindings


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
