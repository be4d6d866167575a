"""What can be said about a results folder of groups."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from llm_lattice_tui.agents.policy_source import open_source
from llm_lattice_tui.analysis.answer import DEAF, Answer, Place
from llm_lattice_tui.analysis.ended import Ended, describe_camps, has_winner
from llm_lattice_tui.analysis.estimate import POINT, Caveat
from llm_lattice_tui.analysis.group import stubborn
from llm_lattice_tui.analysis.group.answer import answer, describe_group
from llm_lattice_tui.analysis.group.consensus import Consensus, Groups, summarise_runs
from llm_lattice_tui.analysis.group.consensus_time import exact_time
from llm_lattice_tui.analysis.group.majority_force import Force, fit_force
from llm_lattice_tui.analysis.group.tipping import flip_chance_of
from llm_lattice_tui.analysis.group.tipping_words import describe_tipping
from llm_lattice_tui.analysis.results import Estimates
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.physics.crowd import starting_spin
from llm_lattice_tui.physics.group import AdoptionCurve, observed
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.ended import SPIN_SHARES, judge_runs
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
        assert preset.group
        points, forces, steered = [], [], bool(preset.group.stubborn)
        for (size, temperature), own in runs.partition_by(POINT, as_dict=True).items():
            exact = None
            if live:
                curve = _observed_curve(seen.get((size, temperature), counts.clear()), size)
            else:
                curve = (recording or open_source(preset, Access())).curve(temperature, size)
                if not steered:
                    exact = exact_time(curve, size, preset.protocol(1), preset.run.start)
            summary = summarise_runs(own["consensus_time"].to_list(), limit, exact)
            never = not (live or exact or steered) and preset.run.start in ("split", "random")
            points.append(Consensus(size, temperature, **summary, log10_exact=exact, never=never))
            forces.append(fit_force(size, temperature, curve, weighted=live))
        flips = _flips(folder, counts, forces) if steered and forces else {}
        groups = Groups(points, forces, limit, preset.protocol(1), flips=flips)
        caveats = source_caveats(folder, recording, len(runs), unusable_shares(counts, preset))
        if live:
            message = "A live run visits only part of the curve, so there is no exact time."
            caveats.append(Caveat("live-curve", message))
        return cls(folder, caveats + groups.caveats(), groups)

    @cached_property
    def ended(self) -> dict[tuple[int, float], Ended]:
        """How the runs ended, by size and temperature."""
        group, runs = self.folder.preset.group, self.folder.read("runs")
        assert group
        return judge_runs(self.folder, runs, SPIN_SHARES, self.labels, group.stubborn_agents)

    @cached_property
    def answer(self) -> Answer:
        groups, preset = self.groups, self.folder.preset
        if not (groups.flips and preset.group):
            return answer(groups, self.ended, self.labels, preset.run.start)
        flips, tippings = [*groups.flips.values()], [*groups.tippings.values()]
        share = preset.group.stubborn
        found = stubborn.answer(flips, share, int(groups.limit), tippings, self.labels)
        opening, *others = found.sentences
        if all(place in groups.verdicts and groups.verdicts[place].deaf for place in self.ended):
            # Without them the rest would go over just as often, so no flip is theirs.
            opening, others = DEAF, [describe_group(self.ended, max(self.ended))]
        elif not any(each.agreed for each in self.ended.values()):
            # A group that never agrees changes its majority by chance, which is no flip.
            opening, others = describe_group(self.ended, max(self.ended)), others[1:]
        size, temperature = max(self.ended, key=lambda place: len(self.ended[place].opposed))
        camps = describe_camps(
            self.ended[size, temperature], f"N = {size:,} and T = {temperature:.3g}"
        )
        winner = found.winner if has_winner([*self.ended.values()]) else None
        return Answer([opening, *camps, *others], winner)

    @property
    def notes(self) -> list[str]:
        groups = self.groups
        if groups.flips:
            return groups.bias_sentences(self.labels)
        return [
            *describe_tipping([*groups.tippings.values()], self.labels),
            *groups.critical_sentences()[:1],
            *groups.bias_sentences(self.labels),
        ]

    @property
    def details(self) -> list[str]:
        return [] if self.groups.flips else self.groups.critical_sentences()[1:]

    def estimates(self) -> Estimates:
        estimates = self.groups.estimates()
        points = [
            row | {"ended": self.ended[row["size"], row["temperature"]].document()}
            for row in estimates.points or ()
        ]
        return replace(estimates, points=points, conclusion=self.answer_document())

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
        runs = runs.with_columns(lean=lean, order=lean.abs(), sweeps=limit)
        return states_of(runs, {}, self.ended)


def _flips(
    folder: Folder, counts: pl.DataFrame, forces: list[Force]
) -> dict[Place, stubborn.Flips]:
    """Return what the stubborn agents did at each place. All agents at +1 are among the rest."""
    preset, run = folder.preset, [*POINT, "replica"]
    assert preset.group
    last = pl.col("m").sort_by("sweep").last()
    # An update that ends at −1 leaves just the others at +1, so the counts show the fewest ever.
    fewest = pl.col("others_up").filter(pl.col("n") > pl.col("n_up")).min()
    ends = (
        folder.read("series")
        .group_by(run)
        .agg(last=((last + 1) * pl.col("size").first() / 2).round())
        .join(folder.read("runs").select(run), on=run)
        .join(counts.group_by(run).agg(fewest=fewest), on=run, how="left")
        .partition_by(POINT, as_dict=True)
    )
    opposed, found = starting_spin(preset.run.start) > 0, dict[Place, stubborn.Flips]()
    for force in forces:
        size, temperature = force.size, force.temperature
        assert size
        assert temperature is not None
        own, agents = ends[size, temperature], preset.group.stubborn_agents(size)
        half, flipped, chance = (size - agents) / 2, None, None
        if opposed:
            flipped = int((own["fewest"] < half).sum())
        if opposed and folder.manifest.mode != "live":
            sweeps = int(preset.run.sweeps)
            chance = flip_chance_of(force.curve, size, preset.protocol(1), agents, sweeps)
        ended = int((own["last"] > half).sum()), int((own["last"] < half).sum())
        found[size, temperature] = stubborn.Flips(
            size, temperature, agents, len(own), flipped, chance, ended
        )
    return found


def _observed_curve(counts: pl.DataFrame, size: int) -> AdoptionCurve:
    """Return the adoption curve that the updates of live runs show."""
    tallies = np.zeros((2 * size, 2), np.int64)
    situation = (counts["others_up"] + size * counts["swapped"].cast(pl.Int32)).to_numpy()
    np.add.at(tallies, situation, counts.select(pl.col("n") - pl.col("n_up"), "n_up").to_numpy())
    return observed(tallies)
