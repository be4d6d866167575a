"""What a study that rests on version 0.2's replies got wrong, and what can still be corrected."""

from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee import version_0_2
from llm_lattice_tui.kinds.committee.files.reader import read_questions
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import Questions
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.kinds.committee.tables import CALLS
from llm_lattice_tui.study.folder import RECORDING, Folder
from llm_lattice_tui.study.sources import read_recording

# The key in the manifest of a study that replayed such a recording.
REPLAYED = "replayed_format"


@dataclass(frozen=True)
class Faults:
    # Clauses that follow "Version 0.2". With any of them, no figure can be trusted.
    clauses: list[str] = field(default_factory=list)
    # The numbers of the questions whose prompt an earlier one has too.
    repeats: set[int] = field(default_factory=set)


def faults_of(folder: Folder, asked: pl.DataFrame) -> Faults:
    """Return the faults of a folder, which are none if its replies were obtained as today."""
    manifest, preset, settings = folder.manifest, folder.preset, CommitteeSettings.of(folder.preset)
    if version_0_2.FORMAT not in (manifest.format, manifest.provenance.get(REPLAYED)):
        return Faults()
    clauses = _unfair_baseline(folder)
    try:
        path = folder.path / settings.questions
        questions = read_questions(path, settings.columns, settings.answers, preset.prompt)
    except InputError as error:
        cause = str(error).removeprefix(str(path)).lstrip(",: ").partition(". ")[0]
        return Faults([*clauses, f"may have put the questions wrongly ({cause})"])
    clauses += version_0_2.faults_of_questions(preset, questions)
    old = questions.as_in_version_0_2()
    if recording := _recording(folder):
        clauses += version_0_2.faults_of_replies(preset, old.items, recording)
    return Faults(clauses, _repeats(folder, old, {*asked["question"]}))


def filled_columns(folder: Folder) -> tuple[dict[str, pl.Expr], dict[str, pl.Expr]]:
    """Return the columns of `runs` and of `agents` that 0.2 lacked, as far as its own give them."""
    if folder.manifest.format != version_0_2.FORMAT:
        return {}, {}
    # Only the discussion's retries were counted, so they stand for those of the other arms.
    runs = dict.fromkeys(CALLS, pl.col("replies"))
    runs["vote_calls"] = pl.col("replies") / (CommitteeSettings.of(folder.preset).rounds + 1)
    return runs, {"wrong": 1 - pl.col("single"), "greedy_calls": pl.lit(1.0)}


def _unfair_baseline(folder: Folder) -> list[str]:
    greedy, prompt = folder.read("answers", pl.col("arm") == "greedy"), folder.preset.prompt
    clauses = []
    if prompt.shuffle_labels and len(greedy):
        clauses.append("shuffled the choices for the agents but not for one call")
    if prompt.on_invalid == "retry" and greedy["choice"].null_count():
        clauses.append("gave the agents five tries and one call only one")
    return clauses


def _recording(folder: Folder) -> Recording | None:
    """Return the replies behind the folder, unless their file has gone or been replaced."""
    with suppress(InputError):
        if not (name := folder.preset.agent.recording):
            return read_recording(folder.path / RECORDING, "committee")
        recording = read_recording(name, "committee")
        if recording.fingerprint == folder.manifest.provenance.get("recording"):
            return recording
    return None


def _repeats(folder: Folder, questions: Questions, asked: set[int]) -> set[int]:
    first: dict[str, int] = {}
    for item in questions.items:
        if item.number in asked:
            first.setdefault(Ballot.plain(item, folder.preset.prompt).alone(), item.number)
    return asked - {*first.values()}
