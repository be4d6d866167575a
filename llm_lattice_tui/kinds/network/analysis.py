"""The estimates from a results folder of networks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from llm_lattice_tui.crowd.ended import Ended
from llm_lattice_tui.crowd.judging import judge_runs, lean_of_share, states_of
from llm_lattice_tui.crowd.scaling.points import (
    ENTROPY,
    Point,
    estimate_points,
    main_size,
    moved_by_jitter,
    place_among,
    point_caveats,
    shifts_by_point,
    without_errors,
)
from llm_lattice_tui.crowd.scaling.summary import Scaling, estimate_scaling
from llm_lattice_tui.kinds.network import sentences
from llm_lattice_tui.kinds.network.answer import (
    acting_fields,
    is_deaf,
    is_symmetric,
    uncoupled_order,
)
from llm_lattice_tui.kinds.network.couplings import MemberCoupling, member_couplings
from llm_lattice_tui.kinds.network.effect import SeatingEffect
from llm_lattice_tui.kinds.network.settings import AS_SET, NO_STUBBORN, STUBBORN, NetworkSettings
from llm_lattice_tui.kinds.network.tables import POLICY, TIES
from llm_lattice_tui.report.kind import Focus
from llm_lattice_tui.stats.agreement import PlainAnswer
from llm_lattice_tui.stats.estimate import (
    POINT,
    Estimate,
    Estimates,
    Row,
    columns,
    keyed,
    mean_over_replicas,
)
from llm_lattice_tui.study.findings import Findings, jitter_caveats, require_sizes, unfinished
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.states import States

OBSERVABLES = ("abs_m", "chi_abs", "binder", "tau")


@dataclass(frozen=True)
class NetworkFindings(Findings):
    """The order, the couplings and the scaling of a study of networks."""

    points: list[Point]
    # Each label's share, by (size, temperature).
    shares: dict[tuple[int, float], list[Estimate]]
    couplings: list[MemberCoupling]
    # None unless the shape has a side.
    scaling: Scaling | None
    # The size that the answer is about, and its rows of `TIES`.
    main_size: int
    ties: pl.DataFrame

    @classmethod
    def of(cls, folder: Folder, fit_sizes: Sequence[int] | None = None) -> "NetworkFindings":
        preset, settings = folder.preset, NetworkSettings.of(folder.preset)
        require_sizes(folder, fit_sizes)
        runs, shifts = folder.read("runs"), folder.read("shifts")
        # A network has one sector, and its order parameter is never negative.
        as_lattice = [
            pl.lit(1).alias("sector"),
            pl.col("abs_m").alias("m"),
            pl.lit(None).alias(ENTROPY),
        ]
        series = partial(folder.read, "series")
        points = estimate_points(
            runs.with_columns(as_lattice), shifts.with_columns(as_lattice), series
        )
        size = main_size(points)
        ties = TIES.read(folder.path, needed=bool(points)).filter(size=size)
        policy = POLICY.read(folder.path, needed=bool(points)).filter(
            pl.col("temperature").is_in([point.temperature for point in points])
        )
        names = [member.name for member in preset.members()]
        couplings = member_couplings(policy, folder.read("counts"), ties, names)
        scaling = None
        if settings.dimension:
            square = settings.shape in ("square", "moore") and len(preset.prompt.labels) == 2
            scaling = estimate_scaling(
                points,
                fit_sizes or preset.sizes,
                square=square,
                dimension=settings.dimension,
                one_reading=folder.manifest.mode == "logprobs",
            )
        caveats = [
            *unfinished(folder, len(runs)),
            *sentences.policy_caveats(folder, couplings),
            *(c for c in point_caveats(points, settings.symbol) if c.code != "no-entropy"),
            *(scaling.caveats if scaling and sentences.attempts_scaling(points) else []),
        ]
        old = sentences.lacking_repeats(folder, {point.temperature for point in points})
        lacking = [
            each.place for each in points if each.temperature in old and moved_by_jitter(each)
        ]
        caveats += jitter_caveats(lacking)
        shares = _shares(runs, shifts)
        shares |= {at: [Estimate(each.value, None) for each in shares[at]] for at in lacking}
        points = without_errors(points, lacking)
        return cls(folder, caveats, points, shares, couplings, scaling, size, ties)

    @property
    def settings(self) -> NetworkSettings:
        return NetworkSettings.of(self.folder.preset)

    @property
    def labels(self) -> list[str]:
        return self.folder.preset.prompt.labels

    def order(self, size: int) -> dict[float, Estimate]:
        return {p.temperature: p.estimates["abs_m"] for p in self.points if p.size == size}

    @cached_property
    def ended(self) -> dict[tuple[int, float], Ended]:
        """How the runs ended, by size and temperature."""
        shares = [pl.col("shares").list.get(index) for index in range(len(self.labels))]
        runs, stubborn = self.folder.read("runs"), self.settings.stubborn_agents
        return judge_runs(self.folder, runs, shares, self.labels, stubborn)

    def couplings_at(self, temperature: float) -> list[MemberCoupling]:
        return [each for each in self.couplings if each.temperature == temperature]

    @cached_property
    def _members(self) -> pl.DataFrame:
        return self.folder.read("members").sort(*POINT, "replica", "seating", "member")

    def agents(self, size: int) -> dict[str, int]:
        """Return the number of agents of each member that has any, and of the stubborn."""
        rows = self._members.filter(size=size, seating=AS_SET).unique("member", maintain_order=True)
        return dict(rows.select("member", "agents").iter_rows())

    def uncoupled(self, size: int, temperature: float) -> float | None:
        """Return the free agents' order if they ignored each other, where that can be told."""
        shares = {}
        for each in self.couplings_at(temperature):
            if each.literal:
                fields = acting_fields(each.literal, self.folder.preset)
                # With no field the shares are even, however rough the fit.
                if each.fit or not fields.any():
                    shares[each.member] = each.literal.uncoupled(fields)
        agents = {name: count for name, count in self.agents(size).items() if name != STUBBORN}
        if agents.keys() - shares.keys():
            return None
        return uncoupled_order([shares[name] for name in agents], [*agents.values()])

    @cached_property
    def answer(self) -> PlainAnswer:
        return sentences.answer_of(self)

    def verdict_line(self) -> str:
        return sentences.verdict_line_of(self)

    def effects(self, seating: str, labels: Sequence[int]) -> list[SeatingEffect]:
        """Return what the seating changes against another, at each temperature and label."""
        rows = self._members.filter(pl.col("member") != STUBBORN, size=self.main_size)
        if seating not in rows["seating"]:
            return []
        effects, symmetric = [], seating == NO_STUBBORN and is_symmetric(self.folder.preset)
        for (temperature,), here in rows.partition_by("temperature", as_dict=True).items():
            for label in labels:
                held = (pl.col("shares").list.get(label) * pl.col("agents")).sum() / pl.sum(
                    "agents"
                )
                means = here.group_by("seating", "replica").agg(share=held).sort("replica")
                ours, theirs = (
                    means.filter(seating=name)["share"].to_numpy() for name in (AS_SET, seating)
                )
                deaf = seating == NO_STUBBORN and is_deaf(self.couplings_at(temperature))
                effects.append(
                    SeatingEffect(
                        temperature, label, len(self.labels), ours, theirs, symmetric, deaf
                    )
                )
        return effects

    def pulls(self, temperature: float) -> dict[str, dict[str, float]]:
        """Return the summed J̃ on an average agent of each member, by the member that exerts it."""
        pulls, agents = {}, self.agents(self.main_size)
        for each in self.couplings_at(temperature):
            if each.fit and each.member in agents:
                own = pulls[each.member] = dict.fromkeys(agents, 0.0)
                for row in self.ties.filter(pl.col("shown") > 0, member=each.member).to_dicts():
                    coupling = each.by_degree.get(row["degree"]) or each.fit.coupling
                    own[row["other"]] += (
                        coupling.value * row["shown"] * row["agents"] / agents[each.member]
                    )
        return pulls

    @property
    def main_temperature(self) -> float:
        """The temperature with the largest χ, where the crowd is easiest to steer."""
        here = [point for point in self.points if point.size == self.main_size]
        return max(here, key=lambda point: point.chi).temperature

    @cached_property
    def notes(self) -> list[str]:
        return sentences.notes_of(self)

    @property
    def details(self) -> list[str]:
        understood = self.folder.manifest.provenance.get("understood")
        return [understood] if understood else []

    def _row(self, point: Point) -> Row:
        row: Row = {"size": point.size, "agents": self.settings.agents(point.size)}
        row |= {"temperature": point.temperature, "replicas": point.replicas}
        for name in OBSERVABLES:
            row |= columns(name, point.estimates.get(name))
        row["ended"] = self.ended[point.place].document()
        return row | keyed("shares", dict(zip(self.labels, self.shares[point.place], strict=True)))

    def states(self) -> States:
        labels = len(self.labels)
        lean = (labels * pl.col("shares").list.first() - 1) / (labels - 1)
        better = {
            point.place: {
                "lean": lean_of_share(self.shares[point.place][0], labels),
                "order": point.estimates.get("abs_m"),
                "chi": point.estimates.get("chi_abs"),
            }
            for point in self.points
        }
        runs = self.folder.read("runs").with_columns(lean=lean, order="abs_m")
        return states_of(runs, better, self.ended)

    def estimates(self) -> Estimates:
        return Estimates(
            points=[*map(self._row, self.points)],
            couplings=[each.row(self.labels) for each in self.couplings],
            **({"scaling": self.scaling.document()} if self.scaling else {}),
            conclusion=self.answer_document(),
        )


def _shares(runs: pl.DataFrame, shifts: pl.DataFrame) -> dict[tuple[int, float], list[Estimate]]:
    """Return each label's mean share over the replicas, with the error from their scatter."""
    shifted, found = shifts_by_point(runs, shifts), {}
    for place, rows in runs.sort("replica").partition_by(POINT, as_dict=True).items():
        shares = np.array(rows["shares"].to_list())
        copies = np.array(shifted[place]["shares"].to_list() if place in shifted else [])
        moved = copies.reshape(-1, *shares.shape).mean(axis=1) - shares.mean(axis=0)
        found[place] = [
            replace(mean_over_replicas(own), shifts=moves)
            for own, moves in zip(shares.T, moved.T, strict=True)
        ]
    return found


@dataclass(frozen=True)
class NetworkFocus(Focus):
    size: int
    temperature: float
    findings: NetworkFindings

    @classmethod
    def on(
        cls, findings: NetworkFindings, label: str, size: int | None, temperature: float | None
    ) -> "NetworkFocus":
        """Return the focus, by default on the largest size that is complete, at its largest χ."""
        if not findings.points:
            return cls(label, 0, 0, findings)
        size, symbol = size or findings.main_size, findings.settings.symbol
        place = place_among(findings.points, label, symbol, size, temperature)
        return cls(label, *place, findings)

    @property
    def where(self) -> str:
        return f"{self.findings.settings.symbol} = {self.size}"
