"""Whether a model without a digest is still the one whose replies are stored.

Such a model may sample without seeds, or be noisy at T = 0, so a reply that differs proves nothing.
The test is a permutation test: if the model is the same, a stored reply is as likely as each new
reply to the same question to be the odd one out.
"""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import numpy as np

from llm_lattice_tui import seeds
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.references import reply_change, text_change
from llm_lattice_tui.llm.server import Question, Reply

QUESTIONS = 12
# The test is made after so many new replies to each question, at this level each time.
LOOKS, LEVEL = (2, 4, 10), 0.001
# Fewer changed replies than this cannot reach the level, so one new reply each is then enough.
FEWEST_CHANGES = 3
# Above this p-value, further calls are not worth their cost.
UNREMARKABLE = 0.1


class SpotCheck:
    """A sample of a model's replies, with their whole questions, in a journal beside its cache."""

    def __init__(self, path: Path) -> None:
        self._journal = Journal(path)
        self._lock = threading.Lock()
        self.replies: dict[Question, Reply] = {}
        for key, reply in self._journal.replies.items():
            self._take(Question(*json.loads(key)), reply)

    def offer(self, question: Question, reply: Reply) -> None:
        """Keep this reply if its question belongs to the sample, whatever the reply says."""
        with self._lock:
            if self._take(question, reply):
                with suppress(LatticeError):  # live mode needs no cache that can be written
                    self._journal.append(json.dumps(astuple(question)), reply)

    def include(self, replies: dict[Question, Reply]) -> None:
        """Add replies that are kept elsewhere, without writing them."""
        for question, reply in replies.items():
            self._take(question, reply)

    def _take(self, question: Question, reply: Reply) -> bool:
        if question in self.replies:
            return False
        offered = self.replies | {question: reply}
        self.replies = {each: offered[each] for each in sorted(offered, key=_rank)[:QUESTIONS]}
        return question in self.replies

    def change(self, ask: Callable[[Question], Reply]) -> str:
        """Ask the questions again. Return how the answers differ beyond chance, or ""."""
        replies = {question: [stored, ask(question)] for question, stored in self.replies.items()}
        if sum(bool(_difference(*pair)) for pair in replies.values()) < FEWEST_CHANGES:
            return ""
        for look in LOOKS:
            for question, said in replies.items():
                said += [ask(question) for _ in range(1 + look - len(said))]
            chance = _p_value([*replies.values()])
            if chance <= LEVEL:
                stored, *new = min(replies.values(), key=lambda said: _agreements(said)[0])
                return next(filter(None, (_difference(stored, each) for each in new)))
            if chance > UNREMARKABLE:
                break
        return ""


def _difference(old: Reply, new: Reply) -> str:
    return text_change(old, new) or reply_change(old, new)


def _rank(question: Question) -> tuple[bool, str]:
    """Return a key that puts greedy questions first, and spreads the sample over a whole study."""
    return question.temperature > 0, seeds.digest(question.prompt, question.seed)


def _agreements(replies: list[Reply]) -> list[int]:
    """Return for each reply how many of the replies are like it."""
    return [sum(not _difference(one, other) for other in replies) for one in replies]


def _p_value(replies_by_question: list[list[Reply]]) -> float:
    """Return the chance that one reply drawn for each question agrees as rarely as the first."""
    observed, chances = 0, np.ones(1)
    for replies in replies_by_question:
        agreements = _agreements(replies)
        observed += agreements[0]
        chances = np.convolve(chances, np.bincount(agreements) / len(replies))
    return float(chances[: observed + 1].sum())
