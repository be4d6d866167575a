"""A few whole questions with their replies, which show whether a model still answers as it did.

There are two tests. After a server's upgrade, seeds and log-probabilities must give what they gave.
A model without a digest may sample without seeds, so its spot check is a permutation test: if the
model is the same, a stored reply is as likely as each new one to be the odd one out.
"""

import json
import math
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.server import Question, Reply, Tokens

# How many of the first questions are kept with log-probabilities, and how many without.
KEPT = {True: 4, False: 12}
# Prompt caching moves a log-probability by about 0.01. That can change a draw, so one sampled
# reply in eight may differ.
LOGPROB_TOLERANCE, REPLIES_PER_DIFFERENCE = 0.1, 8
# Less likely tokens are not compared.
LOWEST_COMPARED = math.log(0.05)

SPOT_QUESTIONS = 12
# The spot check is made after so many new replies to each question, at this level each time.
LOOKS, LEVEL = (2, 4, 10), 0.001
# Fewer changed replies than this cannot reach the level, so one new reply each is then enough.
FEWEST_CHANGES = 3
# Above this p-value, further calls are not worth their cost.
UNREMARKABLE = 0.1

# Gives a new reply to a question, beside the stored one.
AskAgain = Callable[[Question, Reply], Reply]


class Exchanges:
    """The questions that `choose` picks of those offered, with their replies, in a journal."""

    def __init__(self, path: Path, choose: Callable[[list[Question]], list[Question]]) -> None:
        self._journal = Journal(path)
        self._choose = choose
        self._lock = threading.Lock()
        self.replies: dict[Question, Reply] = {}
        stored = self._journal.replies.items()
        self.include((Question(*json.loads(key)), reply) for key, reply in stored)

    def offer(self, question: Question, reply: Reply) -> None:
        """Keep this reply if its question is chosen, whatever the reply says."""
        with self._lock:
            if self._take(question, reply):
                key = [question.prompt, question.temperature, question.seed]
                with suppress(LatticeError):  # live mode needs no cache that can be written
                    self._journal.append(
                        json.dumps([*key, question.want_tokens, question.room]), reply
                    )

    def include(self, exchanges: Iterable[tuple[Question, Reply]]) -> None:
        """Add replies that are kept elsewhere, without writing them."""
        for question, reply in exchanges:
            self._take(question, reply)

    def _take(self, question: Question, reply: Reply) -> bool:
        if question in self.replies:
            return False
        if question not in (chosen := self._choose([*self.replies, question])):
            return False
        self.replies = {each: self.replies.get(each, reply) for each in chosen}
        return True


def the_first(questions: list[Question]) -> list[Question]:
    """Return the first few of each sort, so that an upgrade can be checked from the start."""
    return [
        question
        for with_tokens, count in KEPT.items()
        for question in [each for each in questions if each.want_tokens == with_tokens][:count]
    ]


def spread_out(questions: list[Question]) -> list[Question]:
    """Return a sample from all over a study, with the greedy questions first."""
    ranked = sorted(questions, key=lambda each: _rank(each.prompt, each.temperature, each.seed))
    return ranked[:SPOT_QUESTIONS]


@lru_cache(4 * SPOT_QUESTIONS)
def _rank(prompt: str, temperature: float, seed: int) -> tuple[bool, str]:
    return temperature > 0, seeds.digest(prompt, seed)


def change_despite_seeds(stored: Mapping[Question, Reply], ask: AskAgain) -> str:
    """Ask each question again with its seed. Return how the answers differ, or ""."""
    changed = 0
    for question, old in stored.items():
        new = ask(question, old)
        if change := _reply_change(old, new):
            changed += 1
            by_chance = not (old.tokens or _length_change(old, new))
            if not by_chance or changed > len(stored) // REPLIES_PER_DIFFERENCE:
                return change
    return ""


def change_beyond_chance(stored: Mapping[Question, Reply], ask: AskAgain) -> str:
    """Ask the questions again, more often if need be. Return how the answers differ, or ""."""
    replies = {question: [old, ask(question, old)] for question, old in stored.items()}
    if sum(bool(_difference(*pair)) for pair in replies.values()) < FEWEST_CHANGES:
        return ""
    for look in LOOKS:
        for question, said in replies.items():
            said += [ask(question, said[0]) for _ in range(1 + look - len(said))]
        chance = _p_value([*replies.values()])
        if chance <= LEVEL:
            old, *new = min(replies.values(), key=lambda said: _agreements(said)[0])
            return next(filter(None, (_difference(old, each) for each in new)))
        if chance > UNREMARKABLE:
            break
    return ""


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


def _difference(old: Reply, new: Reply) -> str:
    return text_change(old, new) or _reply_change(old, new)


def _reply_change(old: Reply, new: Reply) -> str:
    """Return how two replies to one question differ by more than rounding, or ""."""
    if change := _length_change(old, new):
        return change
    return _odds_change(old, new) if old.tokens else text_change(old, new)


def text_change(old: Reply, new: Reply) -> str:
    """Return how the first words of two replies differ, or ""."""
    if _opening(old) != _opening(new):
        return f"it said {quoted(old.text, 30)}, and now says {quoted(new.text, 30)}"
    return ""


def _length_change(old: Reply, new: Reply) -> str:
    if old.prompt_tokens and new.prompt_tokens not in (None, old.prompt_tokens):
        return f"a prompt of {old.prompt_tokens} tokens now takes {new.prompt_tokens}"
    return ""


def _opening(reply: Reply) -> list[str]:
    """Return the first words. The longer a reply, the likelier rounding is to change its end."""
    return (reply.text or reply.thinking).split()[:4]


def _odds_change(old: Reply, new: Reply) -> str:
    pairs: list[tuple[Tokens, Tokens]] = [(old.tokens or [], new.tokens or [])]
    for before, now in zip(old.places or [], new.places or [], strict=False):
        pairs.append((before.top, now.top))
        if before.token != now.token:
            break
    for old_top, new_top in pairs:
        # Where two tokens have the same text, the likelier stands for both.
        found = dict(reversed(new_top))
        for token, logprob in dict(reversed(old_top)).items():
            moved = found.get(token, -math.inf)
            if logprob > LOWEST_COMPARED and abs(moved - logprob) > LOGPROB_TOLERANCE:
                was, now_is = math.exp(logprob), math.exp(moved)
                return f"the probability of {quoted(token)} was {was:.2f}, and is now {now_is:.2f}"
    return ""
