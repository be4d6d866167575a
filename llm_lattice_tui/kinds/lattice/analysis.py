"""What can be said about a results folder of lattices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from llm_lattice_tui.agents.policy import K_VALUES, PATTERNS, Policy
from llm_lattice_tui.agents.recording import Recording, logit_jitter
from llm_lattice_tui.crowd.ended import Ended, of_size
from llm_lattice_tui.crowd.judging import SPIN_SHARES, judge_runs, states_of
from llm_lattice_tui.crowd.scaling.points import (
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
from llm_lattice_tui.kinds.lattice.answer import Agents, Conclusion, answer, conclude
from llm_lattice_tui.kinds.lattice.couplings import (
    Coupling,
    checked,
    coupling_caveats,
    estimate_couplings,
)
from llm_lattice_tui.kinds.lattice.settings import LatticeSettings
from llm_lattice_tui.kinds.lattice.verdict import Fingerprint, fingerprint, judge_policy
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import starting_spin
from llm_lattice_tui.report.kind import Focus
from llm_lattice_tui.stats.agreement import PlainAnswer
from llm_lattice_tui.stats.estimate import Caveat, Estimates, columns
from llm_lattice_tui.study.findings import (
    Findings,
    jitter_caveats,
    no_result,
    require_sizes,
    source_caveats,
    unusable_shares,
)
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.sources import open_source
from llm_lattice_tui.study.states import States

STEERED = (
    "m counts stubborn agents too, and h̃ includes an outside field; the policy's own h̃ does not. "
    "The errors hold for one placing of stubborn agents, which the seed sets."
)
SHUFFLED = Caveat(
    "shuffled",
    "The labels were swapped at random, which hides the bias: h̃ comes out near zero whatever "
    "the model prefers. The policy's own h̃ shows it.",
)


@dataclass(frozen=True)
class LatticeFindings(Findings):
    """The order, the couplings and the scaling of a study of lattices."""

    points: list[Point]
    # The share of unusable replies, by (size, temperature).
    unusable: dict[tuple[int, float], float]
    couplings: list[Coupling]
    pool: int
    # The policy's own J̃ and h̃, by temperature. A live study has none.
    fingerprints: dict[float, Fingerprint]
    scaling: Scaling
    conclusion: Conclusion
    # The rule that was simulated, by temperature, where it is known.
    agents: dict[float, Agents]

    @classmethod
    def of(
        cls, folder: Folder, fit_sizes: Sequence[int] | None = None, pool: int = 1
    ) -> "LatticeFindings":
        require_sizes(folder, fit_sizes)
        counts, shifted = folder.read("counts"), shifted_counts(folder)
        recording = folder.recording()
        points = points_of(folder)
        unusable = unusable_shares(counts, folder.preset)
        prompt, measured = folder.preset.prompt, _policies(folder.preset, recording, points)
        fingerprints = {t: own for t, policy in measured.items() if (own := fingerprint(policy))}
        # The policy is about usable replies. Where others count too, it is not what the agents do.
        policies = fingerprints if prompt.on_invalid == "retry" else {}
        outside = folder.preset.protocol(1).outside_field
        pushed = {temperature: own.pushed(outside) for temperature, own in policies.items()}
        comparable = {} if prompt.shuffle_labels else pushed
        jitter = jitter_of(folder)
        single = checked(estimate_couplings(counts, shifted, jitter=jitter), comparable)
        couplings = single if pool == 1 else estimate_couplings(counts, shifted, pool, jitter)
        scaling = estimate_scaling(points, fit_sizes, one_reading=bool(jitter))
        if jitter and fingerprints:
            # Logits and their jitter both go as 1/T, so any temperature gives the same ratio.
            scaling = scaling.allowing(fingerprints[max(fingerprints)].coupling)
        lacking = _lacking_repeats(folder, points) if jitter else []
        caveats = [
            *source_caveats(folder, unusable),
            *jitter_caveats(lacking),
            *point_caveats(points),
            *([SHUFFLED] if folder.preset.prompt.shuffle_labels else []),
            *coupling_caveats(couplings, pool, has_policy=bool(policies)),
            *scaling.caveats,
        ]
        agents = _agents(folder.preset, measured, single, counts)
        doubted = [t for t, each in agents.items() if each.verdict.lean_may_be_loss]
        conclusion = conclude(
            scaling,
            single,
            policies,
            shuffled=prompt.shuffle_labels,
            outside_field=outside,
            doubted=doubted,
        )
        if steering := steering_of(folder.preset):
            caveats.insert(0, Caveat("steered", f"{steering} {STEERED}"))
            conclusion = conclusion.steered()
        return cls(
            folder,
            caveats,
            without_errors(points, lacking),
            unusable,
            couplings,
            pool,
            fingerprints,
            scaling,
            conclusion,
            agents,
        )

    @property
    def sizes(self) -> list[int]:
        """The sizes that have a finished run."""
        return sorted({point.size for point in self.points})

    @property
    def main_size(self) -> int:
        """The largest of the sizes that have the most temperatures."""
        return main_size(self.points)

    @property
    def stubborn(self) -> float:
        """The share of agents who never change."""
        return LatticeSettings.of(self.folder.preset).stubborn

    @cached_property
    def _runs(self) -> pl.DataFrame:
        """The runs that the answer is about."""
        runs = self.folder.read("runs")
        # Swapping only the reply makes other agents of them, who go against their neighbours.
        return runs.filter(sector=1) if self.folder.preset.run.flip == "reply" else runs

    @cached_property
    def ended(self) -> dict[tuple[int, float], Ended]:
        """How the runs that the answer is about ended, by size and temperature."""
        lattice = LatticeSettings.of(self.folder.preset)
        return judge_runs(
            self.folder, self._runs, SPIN_SHARES, self.labels, lattice.stubborn_agents
        )

    def uncoupled(self, size: int, temperature: float) -> float | None:
        """Return ⟨|m|⟩ if the agents ignored each other, where that can be told."""
        agents = self.agents.get(temperature)
        return agents.uncoupled(self.ended[size, temperature].free) if agents else None

    @cached_property
    def answer(self) -> PlainAnswer:
        if not self.points:
            return no_result(self.folder)
        preset, runs = self.folder.preset, self._runs
        if runs.is_empty():
            return PlainAnswer(["Only runs with swapped replies have finished so far."])
        opening = [steering] if (steering := steering_of(preset)) else []
        if len(runs) < sum(point.replicas for point in self.points):
            opening.append("The runs with swapped replies are left out of this answer.")
        size = self.main_size if self.main_size in runs["size"] else max(runs["size"])
        sectors = runs.select("replica", "sector").iter_rows()
        starts = {n: sector * starting_spin(preset.run.start, sector) for n, sector in sectors}
        found = answer(
            of_size(self.ended, size),
            starts,
            self.agents,
            outside_field=preset.protocol(1).outside_field,
            shuffled=preset.prompt.shuffle_labels,
        )
        return PlainAnswer(opening + found.sentences, found.winner)

    @property
    def notes(self) -> list[str]:
        return self.conclusion.sentences

    @property
    def details(self) -> list[str]:
        return self.conclusion.details

    def states(self) -> States:
        runs = self._runs.with_columns(lean=pl.col("sector") * pl.col("m"), order="abs_m")
        names = {"lean": "sector_m", "order": "abs_m", "chi": "chi_abs"}
        # The points are about all runs, also those whose replies were swapped.
        points = [] if self.folder.preset.run.flip == "reply" else self.points
        better = {p.place: {k: p.estimates.get(v) for k, v in names.items()} for p in points}
        return states_of(runs, better, self.ended)

    def estimates(self) -> Estimates:
        return Estimates(
            points=[*map(self._row, self.points)],
            couplings=[each.row() | self._own(each.temperature or 0) for each in self.couplings],
            pool=self.pool,
            scaling=self.scaling.document(),
            conclusion=self.conclusion.document() | self.answer_document(),
        )

    def _row(self, point: Point) -> dict[str, Any]:
        ended = self.ended[point.place].document() if point.place in self.ended else []
        return point.row() | {"invalid": self.unusable[point.place], "ended": ended}

    def _own(self, temperature: float) -> dict[str, Any]:
        """Return the policy's own J̃ and h̃, unless they are bounds, and the verdict."""
        own, agents = self.fingerprints.get(temperature), self.agents.get(temperature)
        coupling, field = (own.coupling, own.field) if own and not own.saturated else (None, None)
        verdict = {"verdict": agents and agents.verdict.name}
        return columns("J_policy", coupling) | columns("h_policy", field) | verdict


def steering_of(preset: Preset) -> str:
    """Return a sentence on the stubborn agents and the outside field, or "" without them."""
    lattice, ways = LatticeSettings.of(preset), []
    if lattice.stubborn:
        ways.append(f"{100 * lattice.stubborn:g}% stubborn agents")
    if lattice.outside_field:
        ways.append(f"an outside field of {lattice.outside_field:g}")
    return f"The crowd was steered by {' and '.join(ways)}." if ways else ""


def shifted_counts(folder: Folder) -> pl.DataFrame:
    """Return the counts at each k under the shifted copies of a sampled policy."""
    # The jitter of log-probabilities enters a fit directly, at every temperature.
    shifts = folder.read("shifts", pl.lit(folder.manifest.mode == "sampled"))
    return shifts.with_columns(k=K_VALUES.tolist()).explode("k", "n", "n_up")


def jitter_of(folder: Folder) -> Callable[[float], float] | None:
    """Return the noise of each logit by temperature, if the policy is from log-probabilities."""
    return logit_jitter if folder.manifest.mode == "logprobs" else None


def _lacking_repeats(folder: Folder, points: list[Point]) -> list[tuple[int, float]]:
    """Return the points where the jitter matters, but some run has no repeats under that."""
    runs = folder.read("runs")
    held = shifts_by_point(runs, folder.read("shifts"))
    jittered = (each for each in points if logit_jitter(each.temperature))
    return [each.place for each in jittered if each.place not in held and moved_by_jitter(each)]


def points_of(folder: Folder) -> list[Point]:
    return estimate_points(
        folder.read("runs"), folder.read("shifts"), partial(folder.read, "series")
    )


def _policies(
    preset: Preset, recording: Recording | None, points: list[Point]
) -> dict[float, Policy]:
    """Return the policy at each temperature that has runs. A live study has none."""
    if not (recording or preset.agent.rule):
        return {}
    policy = recording.policy if recording else open_source(preset, Access()).policy
    return {each: policy(each) for each in sorted({point.temperature for point in points})}


def _agents(
    preset: Preset, policies: dict[float, Policy], fits: list[Coupling], counts: pl.DataFrame
) -> dict[float, Agents]:
    """Return the rule at each temperature: by its policy, its counts, or the fullest fit on k."""
    found, retried = {}, preset.prompt.on_invalid == "retry"
    for temperature, policy in policies.items():
        found[temperature] = Agents(judge_policy(policy, preset.protocol(1)))
    for (temperature,), rows in counts.partition_by("temperature", as_dict=True).items():
        if temperature not in found and (seen := _observed_policy(rows, retried=retried)):
            found[temperature] = Agents(judge_policy(seen))
    for fit in sorted(fits, key=lambda each: -each.updates):
        if (temperature := fit.temperature or 0) not in found and fit.verdict:
            found[temperature] = Agents(fit.verdict)
    return found


def _observed_policy(counts: pl.DataFrame, *, retried: bool) -> Policy | None:
    """Return the policy that the updates show, if they hold all 16 patterns.

    Unlike the counts by k, these can show that agents copy one neighbour.
    """
    tallies = np.zeros((PATTERNS, 3), np.int64)
    # An unusable reply that was not retried made an update, and so is among the others already.
    replies = counts.select("n_up", pl.col("n") - pl.col("n_up"), pl.col("n_invalid") * retried)
    np.add.at(tallies, counts["pattern"].to_numpy(), replies.to_numpy())
    return Policy.from_tallies(tallies) if tallies.any(axis=1).all() else None


@dataclass(frozen=True)
class LatticeFocus(Focus):
    size: int
    temperature: float
    findings: LatticeFindings

    @classmethod
    def on(
        cls, findings: LatticeFindings, label: str, size: int | None, temperature: float | None
    ) -> "LatticeFocus":
        """Return the focus, by default on the largest size that is complete, at its largest χ."""
        if not findings.points:
            return cls(label, 0, 0, findings)
        place = place_among(findings.points, label, "L", size or findings.main_size, temperature)
        return cls(label, *place, findings)
