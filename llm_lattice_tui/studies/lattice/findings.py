"""What can be said about a results folder of lattices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.agents.sources import open_source
from llm_lattice_tui.analysis.estimate import Caveat, columns
from llm_lattice_tui.analysis.lattice.conclusion import Conclusion, conclude
from llm_lattice_tui.analysis.lattice.couplings import (
    Coupling,
    checked,
    coupling_caveats,
    estimate_couplings,
)
from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint, fingerprint
from llm_lattice_tui.analysis.lattice.points import Point, estimate_points, point_caveats
from llm_lattice_tui.analysis.lattice.scaling import Scaling, estimate_scaling
from llm_lattice_tui.analysis.results import Estimates
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.physics.patterns import K_VALUES
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.findings import Findings, source_caveats, unusable_shares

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

    @classmethod
    def of(
        cls, folder: Folder, fit_sizes: Sequence[int] | None = None, pool: int = 1
    ) -> "LatticeFindings":
        for size in sorted(set(fit_sizes or ()) - set(folder.preset.sizes)):
            held = ", ".join(map(str, folder.preset.sizes))
            raise InputError(f"--fit-sizes: {folder.path} has no size {size}, only {held}")
        counts, shifts, recording = folder.read("counts"), folder.read("shifts"), folder.recording()
        points = points_of(folder)
        unusable = unusable_shares(counts, folder.preset)
        shifted = shifts.with_columns(k=K_VALUES.tolist()).explode("k", "n", "n_up")
        prompt, fingerprints = folder.preset.prompt, _fingerprints(folder.preset, recording, points)
        # The policy is about usable replies. Where others count too, it is not what the agents do.
        policies = fingerprints if prompt.on_invalid == "retry" else {}
        outside = folder.preset.protocol(1).outside_field
        pushed = {temperature: own.pushed(outside) for temperature, own in policies.items()}
        comparable = {} if prompt.shuffle_labels else pushed
        single = checked(estimate_couplings(counts, shifted), comparable)
        couplings = single if pool == 1 else estimate_couplings(counts, shifted, pool)
        scaling = estimate_scaling(points, fit_sizes)
        caveats = [
            *source_caveats(folder, recording, sum(point.replicas for point in points), unusable),
            *point_caveats(points),
            *([SHUFFLED] if folder.preset.prompt.shuffle_labels else []),
            *coupling_caveats(couplings, pool, has_policy=bool(policies)),
            *scaling.caveats,
        ]
        conclusion = conclude(
            scaling, single, policies, shuffled=prompt.shuffle_labels, outside_field=outside
        )
        if steering := steering_of(folder.preset):
            caveats.insert(0, Caveat("steered", f"{steering} {STEERED}"))
            conclusion = conclusion.steered(steering)
        return cls(
            folder, caveats, points, unusable, couplings, pool, fingerprints, scaling, conclusion
        )

    @property
    def sizes(self) -> list[int]:
        """The sizes that have a finished run."""
        return sorted({point.size for point in self.points})

    @property
    def sentences(self) -> list[str]:
        return self.conclusion.sentences

    def estimates(self) -> Estimates:
        return Estimates(
            points=[each.row() | {"invalid": self.unusable[each.place]} for each in self.points],
            couplings=[each.row() | self._own(each.temperature) for each in self.couplings],
            pool=self.pool,
            scaling=self.scaling.document(),
            conclusion=self.conclusion.document(),
        )

    def _own(self, temperature: float | None) -> dict[str, float | None]:
        own = self.fingerprints.get(temperature or 0)
        if own is None or own.saturated:
            return columns("J_policy", None) | columns("h_policy", None)
        return columns("J_policy", own.coupling) | columns("h_policy", own.field)


def steering_of(preset: Preset) -> str:
    """Return a sentence on the stubborn agents and the outside field, or "" without them."""
    lattice, ways = preset.lattice, []
    if lattice and lattice.stubborn:
        ways.append(f"{100 * lattice.stubborn:g}% stubborn agents")
    if lattice and lattice.outside_field:
        ways.append(f"an outside field of {lattice.outside_field:g}")
    return f"The crowd was steered by {' and '.join(ways)}." if ways else ""


def points_of(folder: Folder) -> list[Point]:
    return estimate_points(
        folder.read("runs"), folder.read("shifts"), partial(folder.read, "series")
    )


def _fingerprints(
    preset: Preset, recording: Recording | None, points: list[Point]
) -> dict[float, Fingerprint]:
    if not (recording or preset.agent.rule):
        return {}
    policy = recording.policy if recording else open_source(preset, Access()).policy
    temperatures = sorted({point.temperature for point in points})
    return {each: own for each in temperatures if (own := fingerprint(policy(each)))}
