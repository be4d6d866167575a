"""Replies that version 0.2 stored: replaying them, and finding what they cannot be trusted for."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from llm_lattice_tui.agents.deciding import Decision
from llm_lattice_tui.agents.recording import RecordedMember, Recording, reply_key
from llm_lattice_tui.base.text import listed, percentage
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import Item, Questions
from llm_lattice_tui.kinds.committee.respondent import (
    Odds,
    Respondent,
    decision_of,
    weight_of_other_words,
)
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.study.preset import Preset

# The format of its committees' folders and recordings.
FORMAT = 2
# A fault that touches a smaller share of the answers moves no figure by more than that.
NEGLIGIBLE = 0.02


class OldRespondent(Respondent):
    """Asks only what 0.2 asked, and reads it alike, since its recordings hold nothing else."""

    def baseline(self, ballot: Ballot, temperature: float, occasion: object) -> Odds:
        plain = Ballot.plain(ballot.item, ballot.prompt)
        return self.odds(plain, plain.alone(), 0.0, None)

    def takes_calls(self, ballot: Ballot, prompts: Sequence[str], temperature: float) -> bool:
        return False

    def read(self, ballot: Ballot, reply: Reply) -> int | None:
        return ballot.read(reply)

    def _stands_for_replies(
        self, decision: Decision, ballot: Ballot, prompt: str, temperature: float
    ) -> bool:
        return True

    def _whole_reply(self, ballot: Ballot, question: Question, number: int) -> tuple[Reply, int]:
        return self._call(ballot, question, number), 1


def faults_of_questions(preset: Preset, questions: Questions) -> Iterator[str]:
    """Yield a clause on each way in which 0.2 put these questions wrongly."""
    templates = preset.prompt.alone + preset.prompt.template
    if unsent := [name for name in questions.context if f"{{{name}}}" not in templates]:
        yield f"never sent {listed(unsent)} with the question"
    if questions.dealt and not preset.prompt.shuffle_labels:
        yield "kept an order of the choices that gives the answer away"
    old_choices = (questions.rows[item.number - 1].choices for item in questions.items)
    if preset.prompt.shuffle_labels and any(
        re.match(r"\W?[Aa]\b", old[0]) and old[0] not in item.choices
        for item, old in zip(questions.items, old_choices, strict=True)
    ):
        yield "shuffled choices that kept letters of their own"


def faults_of_replies(preset: Preset, items: Sequence[Item], recording: Recording) -> Iterator[str]:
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
        if reply := member.reply(reply_key(Question(ballot.alone(), 0.0, 0, True), 0)):
            decision = decision_of(ballot, reply)
            weights.append(weight_of_other_words(decision, ballot, hottest) if decision else 0.0)
    return float(np.mean(weights)) if weights else 0.0
