"""How a study of lattices is run, costed and analysed."""

import time
from collections.abc import Sequence
from functools import cache

import numpy as np

from llm_lattice_tui.agents.policy import Policy, shifted_copies
from llm_lattice_tui.agents.recording import jitter_shows
from llm_lattice_tui.agents.rules import voter
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.kind import CrowdKind
from llm_lattice_tui.crowd.recorder import Result
from llm_lattice_tui.kinds.lattice.analysis import LatticeFindings
from llm_lattice_tui.kinds.lattice.crowd import Lattice, warm_up
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.study.folder import Folder


class LatticeKind(CrowdKind):
    def tables(
        self, preset: Preset, policy: Policy, temperature: float, sector: int
    ) -> list[Table]:
        """Return the table of the policy and, if its noise shows, those of its shifted copies."""
        protocol = preset.protocol(sector)
        # Samples differ between temperatures, but one reading of log-probabilities serves all.
        noise = None if policy.tallies is None else temperature
        rng = np.random.default_rng(seeds.seed(preset.seed, noise))
        copies = policy.shifted(rng, invalid_too=protocol.on_invalid != "retry")
        return [Table.of(each, protocol) for each in (policy, *copies)]

    @staticmethod
    def run_compiled(preset: Preset, run: RunId, tables: list[Table], progress: Progress) -> Result:
        result = CrowdKind.run_compiled(preset, run, tables, progress)
        for measures, table in zip([result, *result.shifts], tables, strict=True):
            measures.entropy_production = table.entropy_production(measures.counts[1])
        return result

    def passes(self, preset: Preset, mode: str | None, temperature: float) -> int:
        if mode == "sampled" or (mode == "logprobs" and jitter_shows(temperature)):
            return 1 + shifted_copies(invalid_too=preset.prompt.on_invalid != "retry")
        return 1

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
    lattice = Lattice(size, "random", 0).follow(Table.of(voter(1, noise=0.5), Protocol()))
    updates, started = 2**20, time.thread_time()
    lattice.advance(updates)
    return (time.thread_time() - started) / updates


STUDY = LatticeKind()
