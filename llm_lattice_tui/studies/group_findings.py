"""Everything that can be said about a group's results folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from llm_lattice_tui.agents.model import Access
from llm_lattice_tui.agents.sources import open_source
from llm_lattice_tui.analysis.consensus_time import exact_time
from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.analysis.groups import Consensus, Groups, summarise_runs
from llm_lattice_tui.analysis.majority_force import fit_force
from llm_lattice_tui.analysis.points import POINT
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.files.folder import Folder
from llm_lattice_tui.physics.group import AdoptionCurve, observed
from llm_lattice_tui.studies.findings import Findings, header, source_caveats, unusable_shares


@dataclass(frozen=True)
class GroupFindings:
    folder: Folder
    groups: Groups
    caveats: list[Caveat]

    @classmethod
    def of(cls, folder: Folder) -> "GroupFindings":
        preset, recording = folder.preset, folder.recording()
        runs, counts = folder.read("runs").sort(*POINT, "replica"), folder.read("counts")
        limit, live = int(preset.run.sweeps), folder.manifest.mode == "live"
        seen = counts.partition_by(POINT, as_dict=True) if live else {}
        points, forces = [], []
        for (size, temperature), own in runs.partition_by(POINT, as_dict=True).items():
            exact = None
            if live:
                curve = _heard(seen.get((size, temperature), counts.clear()), size)
            else:
                curve = (recording or open_source(preset, Access())).curve(temperature, size)
                exact = exact_time(curve, size, preset.protocol(1), preset.run.start)
            summary = summarise_runs(own["consensus_time"].to_list(), limit, exact)
            never = not (live or exact) and preset.run.start in ("split", "random")
            points.append(Consensus(size, temperature, **summary, log10_exact=exact, never=never))
            forces.append(fit_force(size, temperature, curve, weighted=live))
        groups = Groups(points, forces, limit, preset.prompt.shuffle_labels)
        caveats = source_caveats(folder, recording, len(runs), unusable_shares(counts, preset))
        if live:
            message = "A live run visits only part of the curve, so there is no exact time."
            caveats.append(Caveat("live-curve", message))
        return cls(folder, groups, caveats + groups.caveats())

    @property
    def sentences(self) -> list[str]:
        return self.groups.sentences()

    def document(self) -> dict[str, Any]:
        warnings = [vars(caveat) for caveat in self.caveats]
        return header(self.folder) | self.groups.document() | {"warnings": warnings}


def _heard(counts: pl.DataFrame, size: int) -> AdoptionCurve:
    tallies = np.zeros((2 * size, 2), np.int64)
    situation = (counts["others_up"] + size * counts["swapped"].cast(pl.Int32)).to_numpy()
    np.add.at(tallies, situation, counts.select(pl.col("n") - pl.col("n_up"), "n_up").to_numpy())
    return observed(tallies)


def analyse(
    folder: Folder, fit_sizes: Sequence[int] | None = None, pool: int = 1
) -> Findings | GroupFindings:
    if folder.preset.lattice:
        return Findings.of(folder, fit_sizes, pool)
    if fit_sizes or pool > 1:
        raise InputError(f"{folder.path} holds groups; --fit-sizes and --pool are for lattices")
    return GroupFindings.of(folder)
