"""Everything that can be said about a results folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from llm_lattice_tui.agents.model import Access
from llm_lattice_tui.agents.recording import Recording, logit_jitter
from llm_lattice_tui.agents.sources import open_source
from llm_lattice_tui.analysis.conclusion import Conclusion, conclude
from llm_lattice_tui.analysis.couplings import (
    Coupling,
    checked,
    coupling_caveats,
    estimate_couplings,
)
from llm_lattice_tui.analysis.estimate import Caveat, columns, places
from llm_lattice_tui.analysis.fingerprint import Fingerprint, fingerprint
from llm_lattice_tui.analysis.points import POINT, Point, estimate_points, point_caveats
from llm_lattice_tui.analysis.scaling import Scaling, estimate_scaling
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.files.folder import Folder
from llm_lattice_tui.physics.patterns import K_VALUES
from llm_lattice_tui.preset import Preset

INVALID_SHARE = 0.1
LATE_SHARE = 0.1
# Jitter of the logits from which a second measurement would visibly change the results.
VISIBLE_JITTER = 0.1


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
class Findings:
    folder: Folder
    points: list[Point]
    # The share of unusable replies, by (size, temperature).
    unusable: dict[tuple[int, float], float]
    couplings: list[Coupling]
    pool: int
    # The policy's own J̃ and h̃, by temperature. A live study has none.
    fingerprints: dict[float, Fingerprint]
    scaling: Scaling
    conclusion: Conclusion
    caveats: list[Caveat]

    @classmethod
    def of(
        cls, folder: Folder, fit_sizes: Sequence[int] | None = None, pool: int = 1
    ) -> "Findings":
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
            folder, points, unusable, couplings, pool, fingerprints, scaling, conclusion, caveats
        )

    @property
    def sizes(self) -> list[int]:
        """Those with a finished run."""
        return sorted({point.size for point in self.points})

    @property
    def sentences(self) -> list[str]:
        return self.conclusion.sentences

    def document(self) -> dict[str, Any]:
        """This study's entry in the JSON output."""
        return {
            **header(self.folder),
            "points": [each.row() | {"invalid": self.unusable[each.place]} for each in self.points],
            "couplings": [each.row() | self._own(each.temperature) for each in self.couplings],
            "pool": self.pool,
            "scaling": self.scaling.document(),
            "conclusion": self.conclusion.document(),
            "warnings": [vars(caveat) for caveat in self.caveats],
        }

    def _own(self, temperature: float | None) -> dict[str, float | None]:
        own = self.fingerprints.get(temperature or 0)
        if own is None or own.saturated:
            return columns("J_policy", None) | columns("h_policy", None)
        return columns("J_policy", own.coupling) | columns("h_policy", own.field)


def steering_of(preset: Preset) -> str:
    if not (lattice := preset.lattice):
        return ""
    ways = [f"{100 * lattice.stubborn:g}% stubborn agents"] * bool(lattice.stubborn)
    ways += [f"an outside field of {lattice.outside_field:g}"] * bool(lattice.outside_field)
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


def header(folder: Folder) -> dict[str, Any]:
    about = folder.manifest.model_dump(include={"status", "model", "source", "mode", "calls"})
    return {"name": folder.preset.name, "path": str(folder.path), **about}


def unusable_shares(counts: pl.DataFrame, preset: Preset) -> dict[tuple[int, float], float]:
    sums = counts.group_by(POINT).agg(pl.col("n", "n_invalid").sum())
    retries = preset.prompt.on_invalid == "retry"
    return {
        (size, temperature): invalid / (updates + invalid * retries)
        for size, temperature, updates, invalid in sums.iter_rows()
    }


def source_caveats(
    folder: Folder, recording: Recording | None, done: int, unusable: dict[tuple[int, float], float]
) -> list[Caveat]:
    caveats, symbol = [], "N" if folder.preset.group else "L"
    if folder.manifest.status != "done":
        message = f"The study is not finished: {done:,} of {folder.preset.run_count:,} runs."
        caveats.append(Caveat("unfinished", message))
    if noisy := {place: share for place, share in unusable.items() if share > INVALID_SHARE}:
        fate = {
            "retry": "They were asked again, so the results describe the usable replies only",
            "keep": "Those agents kept their state",
            "second-label": "They counted as the second label, which adds a field of its own",
        }[folder.preset.prompt.on_invalid]
        message = (
            f"At {places(noisy, symbol)}, up to {max(noisy.values()):.0%} of replies are unusable."
        )
        caveats.append(Caveat("invalid-replies", f"{message} {fate}."))
    if not recording or recording.mode != "logprobs":
        return caveats
    temperatures = sorted({temperature for _, temperature in unusable})
    if cold := [each for each in temperatures if logit_jitter(each) > VISIBLE_JITTER]:
        message = (
            f"At {places((None, each) for each in cold)}, the server's own jitter moves each "
            f"logit by up to {logit_jitter(cold[0]):.2f}. The error bars hold for this "
            "measurement of the policy; a second one may differ by more."
        )
        caveats.append(Caveat("jitter", message))
    for check in recording.checks:
        if (
            check.late > LATE_SHARE * check.usable
            and max(temperatures, default=0) > check.temperature / 2
        ):
            message = (
                f"At T = {check.temperature:g}, {check.late} of {check.usable} usable live replies "
                "gave their label after the first word, where log-probabilities do not see it. "
                'Near that temperature, agent.mode = "sampled" is more faithful.'
            )
            return [*caveats, Caveat("late-label", message)]
    return caveats
