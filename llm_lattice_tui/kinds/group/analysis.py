"""What can be said about a results folder of groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from llm_lattice_tui.agents.curve import AdoptionCurve, observed
from llm_lattice_tui.crowd.answer import DEAF, Place, where
from llm_lattice_tui.crowd.ended import Ended, describe_camps, has_winner
from llm_lattice_tui.crowd.judging import SPIN_SHARES, judge_runs, states_of
from llm_lattice_tui.crowd.outcome import lasting_order
from llm_lattice_tui.kinds.group import stubborn
from llm_lattice_tui.kinds.group.answer import answer, describe_group
from llm_lattice_tui.kinds.group.chains import tables_of
from llm_lattice_tui.kinds.group.consensus import Consensus, Groups, summarise_runs, time_of
from llm_lattice_tui.kinds.group.force import Force, fit_force
from llm_lattice_tui.kinds.group.settings import GroupSettings
from llm_lattice_tui.kinds.group.stubborn import Flips, describe_tipping, from_paper
from llm_lattice_tui.kinds.group.tipping import Tipping, flip_chance_of
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset.grid import starting_spin
from llm_lattice_tui.report.kind import Focus, places_at
from llm_lattice_tui.stats.agreement import PlainAnswer
from llm_lattice_tui.stats.estimate import POINT, Caveat, Estimate, Estimates
from llm_lattice_tui.study.findings import Findings, no_result, source_caveats, unusable_shares
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.sources import open_source
from llm_lattice_tui.study.states import States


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
        points, forces, steered = [], [], bool(GroupSettings.of(preset).stubborn)
        for (size, temperature), own in runs.partition_by(POINT, as_dict=True).items():
            if live:
                rows = seen.get((size, temperature), counts.clear())
                curve = _observed_curve(rows, size, retried=preset.prompt.on_invalid == "retry")
            else:
                curve = (recording or open_source(preset, Access())).curve(temperature, size)
            forces.append(force := fit_force(size, temperature, curve, weighted=live))
            exact = None
            if not (live or steered):
                exact = time_of(force, size, preset.protocol(1), preset.run.start)
            summary = summarise_runs(own["consensus_time"].to_list(), limit, exact)
            if curve.p_err is None:
                # A log without counts hides the curve's noise, which can far outweigh the runs'.
                estimates = summary.keys() & {"time", "fraction"}
                summary |= {name: Estimate(summary[name].value, None) for name in estimates}
            never = not (live or exact or steered) and preset.run.start in ("split", "random")
            points.append(Consensus(size, temperature, **summary, log10_exact=exact, never=never))
        flips = _flips(folder, counts, forces) if steered and forces else {}
        groups = Groups(points, forces, limit, preset.protocol(1), flips=flips)
        caveats = source_caveats(folder, unusable_shares(counts, preset))
        if live:
            message = "A live run visits only part of the curve, so there is no exact time."
            caveats.append(Caveat("live-curve", message))
        return cls(folder, caveats + groups.caveats(), groups)

    @cached_property
    def ended(self) -> dict[tuple[int, float], Ended]:
        """How the runs ended, by size and temperature."""
        group, runs = GroupSettings.of(self.folder.preset), self.folder.read("runs")
        return judge_runs(self.folder, runs, SPIN_SHARES, self.labels, group.stubborn_agents)

    @cached_property
    def answer(self) -> PlainAnswer:
        groups, preset = self.groups, self.folder.preset
        if not groups.points:
            return no_result(self.folder)
        if not groups.flips:
            return answer(groups, self.ended, self.labels, preset.run.start)
        flips, tippings = [*groups.flips.values()], [*groups.tippings.values()]
        share = GroupSettings.of(preset).stubborn
        found = stubborn.answer(flips, share, int(groups.limit), tippings, self.labels)
        opening, *others = found.sentences
        if all(place in groups.verdicts and groups.verdicts[place].deaf for place in self.ended):
            # Without them the rest would go over just as often, so no flip is theirs.
            opening, others = DEAF, [self._describe_deaf(max(self.ended))]
        elif not any(each.agreed for each in self.ended.values()):
            # A group that never agrees changes its majority by chance, which is no flip.
            opening, others = describe_group(self.ended, max(self.ended)), others[1:]
        else:
            others = [*self._own_doing(), *others]
        size, temperature = max(self.ended, key=lambda place: len(self.ended[place].opposed))
        camps = describe_camps(
            self.ended[size, temperature], f"N = {size:,} and T = {temperature:.3g}"
        )
        winner = found.winner if has_winner([*self.ended.values()]) else None
        return PlainAnswer([opening, *camps, *others], winner)

    def _describe_deaf(self, place: tuple[int, float]) -> str:
        """Return how far agents who ignore each other agree. A stop at unanimity is no sign."""
        (point,) = (each for each in self.groups.points if (each.size, each.temperature) == place)
        if not (stopped := point.runs - point.censored):
            return describe_group(self.ended, place)
        return (
            f"At N = {place[0]:,} and T = {place[1]:.3g}, {stopped:,} of {point.runs:,} runs "
            "stopped at unanimity, which such agents reach only by chance or by their own bias."
        )

    def _own_doing(self) -> list[str]:
        """Return a sentence on where the rest may go to the stubborn agents' label unaided."""
        groups, grid = self.groups, [*self.groups.flips]
        if starting_spin(self.folder.preset.run.start) > 0:
            found = [at for at, each in groups.tippings.items() if each.shares[1].value == 0]
            does = "flip to it without any stubborn agent too"
        else:
            found = [at for at, each in groups.verdicts.items() if each.favoured < 0]
            does = "prefer it anyway, so these runs cannot tell what the stubborn add"
        return [f"At {where(found, grid)}, the agents {does}."] if found else []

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
            for row in estimates["points"]
        ]
        return estimates | {"points": points, "conclusion": self.answer_document()}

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
        states = states_of(runs, {}, self.ended)
        for force in () if self.groups.flips else self.groups.forces:
            assert force.size
            assert force.temperature is not None
            place = force.size, force.temperature
            if self.groups.verdict_name(*place) == "independent":
                # Such agents are unanimous only by chance, and would part if the run went on.
                (table,) = tables_of([force.curve], force.size, self.groups.protocol)
                measures = states[place].measures | {"order": Estimate(lasting_order(table), None)}
                states[place] = replace(states[place], measures=measures, agreed=0)
        return states


def _flips(
    folder: Folder, counts: pl.DataFrame, forces: list[Force]
) -> dict[Place, stubborn.Flips]:
    """Return what the stubborn agents did at each place. All agents at +1 are among the rest."""
    preset, run = folder.preset, [*POINT, "replica"]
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
        own, agents = ends[size, temperature], GroupSettings.of(preset).stubborn_agents(size)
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


def _observed_curve(counts: pl.DataFrame, size: int, *, retried: bool) -> AdoptionCurve:
    """Return the adoption curve that the updates of live runs show."""
    tallies = np.zeros((2 * size, 2), np.int64)
    situation = (counts["others_up"] + size * counts["swapped"].cast(pl.Int32)).to_numpy()
    np.add.at(tallies, situation, counts.select(pl.col("n") - pl.col("n_up"), "n_up").to_numpy())
    unusable = np.zeros(2 * size, np.int64)
    np.add.at(unusable, situation, counts["n_invalid"].to_numpy())
    return observed(tallies, unusable if retried else None)


@dataclass(frozen=True)
class GroupFocus(Focus):
    groups: Groups
    model: str
    # None for curves that `fit` read.
    folder: Folder | None
    # Whether the user chose the size.
    chosen: bool = False

    @classmethod
    def on(
        cls,
        groups: Groups,
        label: str,
        model: str,
        folder: Folder | None,
        size: int | None = None,
        temperature: float | None = None,
    ) -> "GroupFocus":
        """Return the focus, by default on the size nearest to the paper's 50, at the lowest T."""
        places = [(each.size, each.temperature) for each in groups.forces]
        asked = places_at(places, label, "N", size, temperature)
        best = min(asked, key=lambda at: (at[1] or 0, from_paper(at[0])), default=(None, None))
        return cls(label, *best, groups, model, folder, chosen=size is not None)

    @classmethod
    def aligned(cls, studies: Sequence["GroupFocus"]) -> list["GroupFocus"]:
        """Return the studies at one size, if they share any, since β falls with N."""
        shared = set.intersection(*({force.size for force in each.forces} for each in studies))
        if not shared or any(each.chosen for each in studies):
            return list(studies)
        return [replace(each, size=min(shared, key=from_paper)) for each in studies]

    @property
    def forces(self) -> list[Force]:
        """The majority force of each size, at this temperature."""
        return [each for each in self.groups.forces if each.temperature == self.temperature]

    @property
    def force(self) -> Force | None:
        return next((each for each in self.forces if each.size == self.size), None)

    @property
    def tipping(self) -> Tipping | None:
        return self.groups.tippings.get((self.size, self.temperature))

    @property
    def flips(self) -> Flips | None:
        return self.groups.flips.get((self.size, self.temperature))
