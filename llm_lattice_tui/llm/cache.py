"""The reply cache, through which each distinct question is paid for once."""

import fcntl
import time
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING

from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.threads import OneAtATime
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.server import Question, Reply

if TYPE_CHECKING:
    from llm_lattice_tui.llm.model import Model


# After so many seconds of waiting for another command's call, say so; and then call anyway,
# since that command may be suspended.
NOTICE_SECONDS, LONGEST_WAIT = 10, 300
POLL = 0.01

# Replies, each after its question and its number.
Numbered = Iterable[tuple[Question, int, Reply]]

# The system's locks keep processes apart, but not the threads of one.
_ASKING = OneAtATime()


class ReplyCache:
    """The replies of one model to one request, in one journal that threads and processes share.

    A reply's key is its prompt, its temperature and its number. The seed is left out, so that
    studies with different seeds share replies; the number keeps independent replies apart.
    """

    def __init__(self, model: "Model", path: Path, inherited: Numbered) -> None:
        self._model = model
        self._journal = Journal(path)
        self._journal.replies.update((_key(question, n), reply) for question, n, reply in inherited)
        # The keys by their prompt's digest, which only estimates need, and how many those are.
        self._by_prompt: dict[str, list[str]] = {}
        self._indexed = 0

    def replies_to(self, prompt: str) -> list[Reply]:
        """Return all cached replies to this prompt."""
        replies = self._journal.replies
        if self._indexed != len(replies):
            keys, by_prompt = [*replies], defaultdict(list)
            for key in keys:
                by_prompt[key.partition(" ")[0]].append(key)
            self._by_prompt, self._indexed = by_prompt, len(keys)
        return [*filter(None, map(replies.get, self._by_prompt.get(_digest(prompt), ())))]

    def find(self, question: Question, number: int) -> Reply | None:
        """Return the cached reply with this number, or None. No call is made."""
        return self._journal.replies.get(_key(question, number))

    def reply(self, question: Question, number: int, progress: Progress) -> Reply:
        """Return the reply with this number, asking the model if nobody has or is about to."""
        key, replies = _key(question, number), self._journal.replies
        # More room would have changed nothing for a reply that ended by itself.
        if question.room and (short := self.find(replace(question, room=None), number)):
            if short.cut_off is False:
                return self._model.note(short)
        if reply := replies.get(key):
            return self._model.note(reply)
        with _ASKING.on((self._journal.path, key), progress), self._claim(key, progress):
            self._journal.read_new()
            keep = partial(self._journal.append, key)
            reply = replies.get(key) or self._model.ask(question, progress, keep)
        return self._model.note(replies.get(key, reply))

    @cached_property
    def _claims(self) -> FileIO:
        """An empty file, in which each key has a byte to lock."""
        self._journal.path.parent.mkdir(parents=True, exist_ok=True)
        file = self._journal.path.with_suffix(".claims").open("ab", buffering=0)
        weakref.finalize(self, file.close)
        return file

    @contextmanager
    def _claim(self, key: str, progress: Progress) -> Iterator[None]:
        """Hold a lock on one key, which the system frees if this process dies."""
        byte = seeds.seed(key, bits=31)
        with self._journal.explained():
            _wait_for_lock(self._claims, byte, progress)
        try:
            yield
        finally:
            fcntl.lockf(self._claims, fcntl.LOCK_UN, 1, byte)


def _wait_for_lock(file: FileIO, byte: int, progress: Progress) -> None:
    started = time.monotonic()
    while (waited := time.monotonic() - started) < LONGEST_WAIT:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except (BlockingIOError, PermissionError):
            if waited > NOTICE_SECONDS:
                progress.notice = "Waiting for a reply that was asked for already"
            progress.sleep(POLL)
        else:
            break
    if waited > NOTICE_SECONDS:
        progress.notice = ""


def _digest(prompt: str) -> str:
    return seeds.digest(prompt)[:32]


def _key(question: Question, number: int) -> str:
    wanted = "tokens" if question.want_tokens else "text"
    key = f"{_digest(question.prompt)} {float(question.temperature)!r} {wanted} {number}"
    return f"{key} {question.room}" if question.room else key
