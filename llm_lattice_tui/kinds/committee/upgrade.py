"""Replies that version 0.2 stored: replaying them, and finding what they cannot be trusted for."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from llm_lattice_tui.agents.agent import Answer, Draw, View
from llm_lattice_tui.agents.deciding import Decision
from llm_lattice_tui.agents.recording import RecordedMember, Recording, reply_key
from llm_lattice_tui.base.text import counted, listed, percentage
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.reader import questions_of
from llm_lattice_tui.kinds.committee.odds import Odds, decision_of, weight_of_other_words
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import Item, Questions
from llm_lattice_tui.kinds.committee.respondent import Respondent
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.kinds.committee.tables import ARMS
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.study.folder import RECORDING, Folder
from llm_lattice_tui.study.sources import read_recording

# The format of its committees' folders and recordings.
FORMAT = 2
# The key in the manifest of a study that replayed such a recording.
REPLAYED = "replayed_format"
# A fault that touches a smaller share of the answers moves no figure by more than that.
NEGLIGIBLE = 0.02


class OldRespondent(Respondent):
    """Asks only what 0.2 asked, and reads it alike, since its recordings hold nothing else."""

    def baseline(self, ballot: Ballot, temperature: float, occasion: object) -> Odds:
        plain = Ballot.plain(ballot.item, ballot.prompt)
        return self.odds(plain, plain.alone(), 0.0, None)

    def takes_calls(self, ballot: Ballot, views: Sequence[View], temperature: float) -> bool:
        return False

    def choice(self, ballot: Ballot, answer: Answer) -> int | None:
        return ballot.read(answer.reply)

    def _stands_for_replies(
        self, decision: Decision, ballot: Ballot, likeliest: Answer, temperature: float
    ) -> bool:
        return True

    def _whole_answer(self, ballot: Ballot, view: View, draw: Draw) -> tuple[Answer, list[Reply]]:
        answer = self._call(ballot, view, draw)
        return answer, [answer.reply]


def old_questions(questions: Questions) -> Questions:
    """Return the questions that a recording of 0.2 answers, whose replies are read as then."""
    rows = [replace(row, is_of_version_0_2=True) for row in questions.rows or questions.items]
    understood = (
        f"Read as by version 0.2: {counted(len(rows), 'question')}, with the choices in the "
        "file's order, and no other column unless the prompt names it."
    )
    return Questions(questions.path, rows, understood)


@dataclass(frozen=True)
class Faults:
    # Clauses that follow "Version 0.2". With any of them, no figure can be trusted.
    clauses: list[str] = field(default_factory=list)
    # The numbers of the questions whose prompt an earlier one has too.
    repeats: set[int] = field(default_factory=set)


def faults_of(folder: Folder, asked: pl.DataFrame) -> Faults:
    """Return the faults of a folder, which are none if its replies were obtained as today."""
    manifest, preset, settings = folder.manifest, folder.preset, CommitteeSettings.of(folder.preset)
    if FORMAT not in (manifest.made_in_format, manifest.provenance.get(REPLAYED)):
        return Faults()
    clauses = _unfair_baseline(folder)
    try:
        path = folder.path / settings.questions
        questions = questions_of(path, preset)
    except InputError as error:
        cause = str(error).removeprefix(str(path)).lstrip(",: ").partition(". ")[0]
        return Faults([*clauses, f"may have put the questions wrongly ({cause})"])
    clauses += _faults_of_questions(preset, questions)
    old = old_questions(questions)
    if recording := _recording(folder):
        clauses += _faults_of_replies(preset, old.items, recording)
    return Faults(clauses, _repeats(folder, old, {*asked["question"]}))


def filled_columns(folder: Folder) -> tuple[dict[str, pl.Expr], dict[str, pl.Expr]]:
    """Return the columns of `runs` and of `agents` that 0.2 lacked, as far as its own give them."""
    if folder.manifest.made_in_format != FORMAT:
        return {}, {}
    # Only the discussion's retries were counted, so they stand for those of the other arms.
    runs = {f"{arm}_calls": pl.col("replies") for arm in ARMS}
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
            first.setdefault(Ballot.plain(item, folder.preset.prompt).alone().prompt, item.number)
    return asked - {*first.values()}


def _faults_of_questions(preset: Preset, questions: Questions) -> Iterator[str]:
    """Yield a clause on each way in which 0.2 put these questions wrongly."""
    templates = preset.prompt.alone + preset.prompt.template
    if unsent := [name for name in questions.context if f"{{{name}}}" not in templates]:
        yield f"never sent {listed(unsent)} with the question"
    if questions.items[0].form:
        yield "offered free answers as choices"
    if questions.items[0].is_pair:
        yield "never sent the responses to judge"
    if questions.dealt and not preset.prompt.shuffle_labels:
        yield "kept an order of the choices that gives the answer away"
    old_choices = (questions.rows[item.number - 1].choices for item in questions.items)
    if preset.prompt.shuffle_labels and any(
        re.match(r"\W?[Aa]\b", old[0]) and old[0] not in item.choices
        for item, old in zip(questions.items, old_choices, strict=True)
    ):
        yield "shuffled choices that kept letters of their own"


def _faults_of_replies(
    preset: Preset, items: Sequence[Item], recording: Recording
) -> Iterator[str]:
    """Yield a clause on each way in which 0.2 misjudged a notable share of these replies."""
    members = recording.members
    cut_off = max(_share_cut_off(member) for member in members)
    if cut_off > NEGLIGIBLE:
        yield f"cut {percentage(cut_off)} of the replies short"
    unseen = max(_share_unseen(preset, items, member) for member in members)
    if unseen > NEGLIGIBLE:
        yield f"guessed {percentage(unseen)} of the replies from odds that do not show their answer"


def _share_cut_off(member: RecordedMember) -> float:
    return sum(cut_off for _, cut_off, _ in member.replies.values()) / max(1, len(member.replies))


def _share_unseen(preset: Preset, items: Sequence[Item], member: RecordedMember) -> float:
    """Return the mean weight that the member's first answers leave on other words."""
    hottest, weights = preset.run.temperatures[-1], []
    for item in items if member.mode == "logprobs" else ():
        ballot = Ballot.plain(item, preset.prompt)
        if reply := member.reply(reply_key(Question(ballot.alone().prompt, 0.0, 0, True), 0)):
            decision = decision_of(ballot, reply)
            weights.append(weight_of_other_words(decision, ballot, hottest) if decision else 0.0)
    return float(np.mean(weights)) if weights else 0.0
