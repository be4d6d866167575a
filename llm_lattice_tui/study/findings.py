"""What can be said about a results folder of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from llm_lattice_tui.agents.logprobs import has_late_labels, late_label_caveats
from llm_lattice_tui.agents.prompt_caveats import prompt_caveats
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.stats.agreement import SPIN_LABELS, PlainAnswer
from llm_lattice_tui.stats.estimate import POINT, Caveat, Estimates, places
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.gate import Gated
from llm_lattice_tui.study.states import States
from llm_lattice_tui.study.target import Target, require_some_suited, wrong_kind

# The share of replies that may be unusable without a warning.
INVALID_SHARE = 0.1


@dataclass(frozen=True)
class Findings(ABC):
    """The analysis of one results folder. Each kind of study adds its own estimates."""

    folder: Folder
    caveats: list[Caveat]

    @property
    @abstractmethod
    def answer(self) -> PlainAnswer:
        """Whether the crowd agrees, how much of that the coupling does, and who picks the label."""

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """The few sentences that follow the answer in a short report."""

    @property
    @abstractmethod
    def details(self) -> list[str]:
        """The rest of the conclusion."""

    @property
    def sentences(self) -> list[str]:
        """The whole conclusion in words."""
        return self.answer.sentences + self.notes + self.details

    @property
    def labels(self) -> Sequence[str]:
        """What to call +1 and −1."""
        preset = self.folder.preset
        return SPIN_LABELS if preset.agent.rule else preset.prompt.labels

    def answer_document(self) -> dict[str, Any]:
        """Return the keys that the `conclusion` of every kind has in the JSON output."""
        return {"text": " ".join(self.sentences), "winner": self.answer.winner}

    @abstractmethod
    def estimates(self) -> Estimates:
        """Return the estimates under their public names."""

    @abstractmethod
    def states(self) -> States:
        """Return what a scan follows, at each size and temperature that has finished runs."""

    def gated(self) -> list[Gated]:
        """Return what a gate sees of this study."""
        kind = self.folder.preset.kind
        raise InputError(f"--require is for committees, and {self.folder.path} holds a {kind}")

    def obstacle_to_target(self) -> str:
        """Return why no more runs of this study could name a design, as a clause, or ""."""
        raise wrong_kind(str(self.folder.path), self.folder.preset.kind)

    def aimed_at(self, target: Target) -> "Findings":
        """Return the findings with the cheapest design that reaches the target, if one does."""
        raise wrong_kind(str(self.folder.path), self.folder.preset.kind)

    def with_saved_design(self, path: Path | None = None) -> "Findings":
        """Save the recommended design as a preset, if there is one, by default in a new file."""
        return self

    @property
    def next_steps(self) -> list[str]:
        """The lines on what to run next, such as the command that uses a saved design."""
        return []

    def document(self) -> dict[str, Any]:
        """Return this study's entry in the JSON output."""
        folder = self.folder
        return {
            "name": folder.preset.name,
            "path": str(folder.path),
            **folder.manifest.model_dump(include={"status", "model", "source", "mode", "calls"}),
            **self.estimates(),
            "warnings": [vars(caveat) for caveat in self.caveats],
        }


def aimed_at(studies: Sequence[Findings], accuracy: float | None) -> list[Findings]:
    """Return each study's findings for a target, or as they are without one."""
    if accuracy is None:
        return [*studies]
    obstacles = [each.obstacle_to_target() for each in studies]
    require_some_suited(obstacles)
    return [each.aimed_at(Target(accuracy, obstacles.count(""))) for each in studies]


def unusable_shares(counts: pl.DataFrame, preset: Preset) -> dict[tuple[int, float], float]:
    """Return the share of replies that were unusable, by (size, temperature)."""
    sums = counts.group_by(POINT).agg(pl.col("n", "n_invalid").sum())
    retries = preset.prompt.on_invalid == "retry"
    return {
        (size, temperature): invalid / (updates + invalid if retries else updates)
        for size, temperature, updates, invalid in sums.iter_rows()
    }


def require_sizes(folder: Folder, fit_sizes: Sequence[int] | None) -> None:
    if missing := set(fit_sizes or ()) - set(folder.preset.sizes):
        held = ", ".join(map(str, folder.preset.sizes))
        raise InputError(f"--fit-sizes: {folder.path} has no size {min(missing)}, only {held}")


def unfinished(folder: Folder, done: int) -> list[Caveat]:
    """Return a warning if the study has not made all runs of its grid."""
    if folder.manifest.status == "done":
        return []
    message = f"The study is not finished: {done:,} of {folder.preset.run_count:,} runs."
    return [Caveat("unfinished", message)]


def jitter_caveats(points: Sequence[tuple[int | None, float]]) -> list[Caveat]:
    """Return a warning if at some points the runs lack their repeats under the server's jitter."""
    message = (
        f"At {places(points)}, runs from before version 0.3 were not repeated under the server's "
        "jitter, so the error bars of order and χ are withheld. Run the study into a new folder."
    )
    return [Caveat("jitter", message)] if points else []


def late_temperatures(folder: Folder) -> list[float]:
    """Return the temperatures of the folder's runs that are withheld, since labels come late."""
    recording = folder.recording() if folder.manifest.mode == "logprobs" else None
    if not recording:
        return []
    held = {run.temperature for run in folder.finished_runs()}
    return [each for each in held if has_late_labels(recording, each)]


def no_result(folder: Folder) -> PlainAnswer:
    """Return the answer of a study that has no runs to show."""
    withheld = [each.message for each in late_label_caveats(late_temperatures(folder))]
    return PlainAnswer(withheld or ["There is no result yet."])


def source_caveats(folder: Folder, unusable: dict[tuple[int, float], float]) -> list[Caveat]:
    """Return the warnings about the runs that are missing, and about the model's replies."""
    caveats, symbol = unfinished(folder, len(folder.finished_runs())), folder.preset.section.symbol
    caveats += prompt_caveats(folder.preset)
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
    return caveats
