"""Everything that can be said about a results folder."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from llm_lattice_tui.analysis.estimate import Caveat, places
from llm_lattice_tui.analysis.points import POINT, Point, estimate_points, point_caveats
from llm_lattice_tui.files.folder import Folder

INVALID_SHARE = 0.1
LATE_SHARE = 0.1
# Jitter of the logits from which a second measurement would visibly change the results.
VISIBLE_JITTER = 0.1


@dataclass(frozen=True)
class Findings:
    folder: Folder
    points: list[Point]
    # The share of unusable replies, by (size, temperature).
    unusable: dict[tuple[int, float], float]
    caveats: list[Caveat]

    @classmethod
    def of(cls, folder: Folder) -> "Findings":
        points = estimate_points(folder.read("runs"), folder.read("shifts"), folder.scan("series"))
        unusable = _unusable(folder.read("counts"), folder.preset.prompt.on_invalid == "retry")
        caveats = _source_caveats(folder, points, unusable) + point_caveats(points)
        return cls(folder, points, unusable, caveats)

    def point_rows(self) -> list[dict[str, Any]]:
        return [point.row() | {"invalid": self.unusable[point.place]} for point in self.points]

    def document(self) -> dict[str, Any]:
        """This study's entry in the JSON output."""
        manifest = self.folder.manifest
        return {
            "name": self.folder.preset.name,
            "path": str(self.folder.path),
            **manifest.model_dump(include={"status", "model", "source", "mode", "calls"}),
            "points": self.point_rows(),
            "warnings": [vars(caveat) for caveat in self.caveats],
        }


def _unusable(counts: pl.DataFrame, retries: bool) -> dict[tuple[int, float], float]:
    sums = counts.group_by(POINT).agg(pl.col("n", "n_invalid").sum())
    return {
        (size, temperature): invalid / (updates + invalid * retries)
        for size, temperature, updates, invalid in sums.iter_rows()
    }


def _source_caveats(
    folder: Folder, points: list[Point], unusable: dict[tuple[int, float], float]
) -> list[Caveat]:
    caveats = []
    if folder.manifest.status != "done":
        done = sum(point.replicas for point in points)
        message = f"The study is not finished: {done:,} of {folder.preset.run_count:,} runs."
        caveats.append(Caveat("unfinished", message))
    if noisy := {place: share for place, share in unusable.items() if share > INVALID_SHARE}:
        fate = {
            "retry": "They were asked again, so the results describe the usable replies only",
            "keep": "Those agents kept their state",
            "second-label": "They counted as the second label, which adds a field of its own",
        }[folder.preset.prompt.on_invalid]
        message = f"At {places(noisy)}, up to {max(noisy.values()):.0%} of replies are unusable."
        caveats.append(Caveat("invalid-replies", f"{message} {fate}."))
    recording = folder.recording()
    if not recording or recording.mode != "logprobs":
        return caveats
    temperatures = sorted({point.temperature for point in points})
    if cold := [each for each in temperatures if recording.policy(each).jitter > VISIBLE_JITTER]:
        message = (
            f"At {places((None, each) for each in cold)}, the server's own jitter moves each "
            f"logit by up to {recording.policy(cold[0]).jitter:.2f}. The error bars hold for this "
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
