"""How a study of lattices is run, costed and analysed."""

import time
from collections.abc import Sequence
from functools import cache

import numpy as np

from llm_lattice_tui.agents.policy import Policy, shifted_copies
from llm_lattice_tui.agents.recording import is_slight, logit_jitter
from llm_lattice_tui.agents.rules import voter
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.kind import CrowdKind, Tables
from llm_lattice_tui.crowd.recorder import Result
from llm_lattice_tui.crowd.repeats import BRIEF_SHARE
from llm_lattice_tui.kinds.lattice.analysis import LatticeFindings
from llm_lattice_tui.kinds.lattice.crowd import Lattice, warm_up
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.study.folder import Folder


class LatticeKind(CrowdKind):
    def tables(self, preset: Preset, policy: Policy, temperature: float, sector: int) -> Tables:
        """Return the table of the policy and, if it is noisy, those of its shifted copies."""
        protocol = preset.protocol(sector)
        # Samples differ between temperatures, but one reading of log-probabilities serves all.
        noise = None if policy.tallies is None else temperature
        rng = np.random.default_rng(seeds.seed(preset.seed, noise))
        copies = policy.shifted(rng, invalid_too=protocol.on_invalid != "retry")
        measured, *shifted = (Table.of(each, protocol) for each in (policy, *copies))
        return Tables(measured, shifted, is_slight(policy.jitter))

    @staticmethod
    def run_compiled(preset: Preset, run: RunId, tables: Tables, progress: Progress) -> Result:
        result = CrowdKind.run_compiled(preset, run, tables, progress)
        every = [tables.measured, *tables.shifted]
        for measures, table in zip([result, *result.shifts], every, strict=True):
            measures.entropy_production = table.entropy_production(measures.counts[1])
        return result

    def passes(self, preset: Preset, mode: str | None, temperature: float) -> float:
        jitter = logit_jitter(temperature) if mode == "logprobs" else 0
        if is_slight(jitter):
            return 1 + BRIEF_SHARE
        if mode == "sampled" or jitter:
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
