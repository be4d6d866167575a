"""What can be said about a results folder of groups."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from llm_lattice_tui.agents.sources import open_source
from llm_lattice_tui.analysis.answer import Answer, Ending
from llm_lattice_tui.analysis.estimate import POINT, Caveat
from llm_lattice_tui.analysis.group.answer import answer
from llm_lattice_tui.analysis.group.consensus import Consensus, Groups, summarise_runs
from llm_lattice_tui.analysis.group.consensus_time import exact_time
from llm_lattice_tui.analysis.group.majority_force import fit_force
from llm_lattice_tui.analysis.results import Estimates
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.physics.group import AdoptionCurve, observed
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.findings import Findings, source_caveats, unusable_shares
from llm_lattice_tui.studies.states import States, states_of


@dataclass(frozen=True)
class GroupFindings(Findings):
    """The majority force and the times to consensus of a study of groups."""

    groups: Groups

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
                curve = _observed_curve(seen.get((size, temperature), counts.clear()), size)
            else:
                curve = (recording or open_source(preset, Access())).curve(temperature, size)
                exact = exact_time(curve, size, preset.protocol(1), preset.run.start)
            summary = summarise_runs(own["consensus_time"].to_list(), limit, exact)
            never = not (live or exact) and preset.run.start in ("split", "random")
            points.append(Consensus(size, temperature, **summary, log10_exact=exact, never=never))
            forces.append(fit_force(size, temperature, curve, weighted=live))
        groups = Groups(points, forces, limit, preset.protocol(1))
        caveats = source_caveats(folder, recording, len(runs), unusable_shares(counts, preset))
        if live:
            message = "A live run visits only part of the curve, so there is no exact time."
            caveats.append(Caveat("live-curve", message))
        return cls(folder, caveats + groups.caveats(), groups)

    @cached_property
    def answer(self) -> Answer:
        return answer(self.groups, self._endings(), self.labels, self.folder.preset.run.start)

    @property
    def notes(self) -> list[str]:
        return self.groups.critical_sentences()[:1] + self.groups.bias_sentences(self.labels)

    @property
    def details(self) -> list[str]:
        return self.groups.critical_sentences()[1:]

    def estimates(self) -> Estimates:
        return replace(self.groups.estimates(), conclusion=self.answer_document())

    def states(self) -> States:
        """Return how the runs ended. A group stops at consensus, so it has no χ."""
        run, m, time = [*POINT, "replica"], pl.col("last"), pl.col("consensus_time")
        ends = (
            self.folder.read("series").group_by(run).agg(last=pl.col("m").sort_by("sweep").last())
        )
        # A long series is thinned, and may lack the sweep of the consensus.
        lean = pl.when(time.is_not_null()).then(m.sign()).otherwise(m)
        limit = pl.when(time == 0).then(0).otherwise(int(self.folder.preset.run.sweeps))
        runs = self.folder.read("runs").join(ends, on=run)
        return states_of(runs.with_columns(lean=lean, order=lean.abs(), sweeps=limit), {})

    def _endings(self) -> list[Ending]:
        """Return where each run that reached consensus started, if unanimous, and ended."""
        run, m = [*POINT, "replica"], pl.col("m").sort_by("sweep")
        agreed = self.folder.read("runs").drop_nulls("consensus_time").select(run)
        series = self.folder.read("series").join(agreed, on=run)
        ends = series.group_by(run).agg(first=m.first(), last=m.last().sign())
        return [
            Ending((size, temperature), int(first), int(last))
            for size, temperature, _, first, last in ends.iter_rows()
        ]


def _observed_curve(counts: pl.DataFrame, size: int) -> AdoptionCurve:
    """Return the adoption curve that the updates of live runs show."""
    tallies = np.zeros((2 * size, 2), np.int64)
    situation = (counts["others_up"] + size * counts["swapped"].cast(pl.Int32)).to_numpy()
    np.add.at(tallies, situation, counts.select(pl.col("n") - pl.col("n_up"), "n_up").to_numpy())
    return observed(tallies)
