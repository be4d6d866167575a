"""A few whole questions with their replies, which show whether a model still answers as it did."""

import json
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.llm.faults import is_suspect
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.server import Question, Reply, Tokens
from llm_lattice_tui.text import quoted

# How many are kept with log-probabilities, and how many without.
KEPT = {True: 4, False: 12}
# Prompt caching moves a log-probability by about 0.01. That can change a draw, so one sampled
# reply in eight may differ.
LOGPROB_TOLERANCE, REPLIES_PER_DIFFERENCE = 0.1, 8
# Less likely tokens are not compared.
LOWEST_COMPARED = math.log(0.05)
GREETING = Question("Say hello.", 0.0, 0)


class References:
    """The first replies that a model gave to one request, kept in a journal beside its cache."""

    def __init__(self, path: Path) -> None:
        self._journal = Journal(path)
        self._lock = threading.Lock()
        self.replies: dict[Question, Reply] = {}
        for key, reply in self._journal.replies.items():
            if self._has_room(question := Question(*json.loads(key))):
                self.replies[question] = reply

    def _has_room(self, question: Question) -> bool:
        alike = sum(each.want_tokens == question.want_tokens for each in self.replies)
        return alike < KEPT[question.want_tokens] and question not in self.replies

    def offer(self, question: Question, reply: Reply) -> None:
        """Keep this reply, unless there are enough or it is suspect."""
        with self._lock:
            if self._has_room(question) and not is_suspect(reply, question.prompt):
                with suppress(LatticeError):  # live mode needs no cache that can be written
                    self._journal.append(json.dumps(astuple(question)), reply)
                self.replies = self.replies | {question: reply}

    def controls(self, *, seeded: bool) -> list[Question]:
        """Return questions of which a working server is sure to answer one."""
        repeatable = [each for each in self.replies if seeded or not each.temperature]
        return [*sorted(repeatable, key=lambda each: each.temperature)[:1], GREETING]

    def change(self, ask: Callable[[Question], Reply]) -> str:
        """Ask each question again with its seed. Return how the answers differ, or ""."""
        replies, changed = self.replies, 0
        for question, old in replies.items():
            new = ask(question)
            if change := reply_change(old, new):
                changed += 1
                by_chance = not (old.tokens or _length_change(old, new))
                if not by_chance or changed > len(replies) // REPLIES_PER_DIFFERENCE:
                    return change
        return ""


def reply_change(old: Reply, new: Reply) -> str:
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
