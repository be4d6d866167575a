"""The reply cache, through which each distinct question is paid for once."""

import fcntl
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.progress import Progress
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


class ReplyCache:
    """The replies of one model to one request, in one journal that threads and processes share.

    A reply's key is its prompt, its temperature and its number. The seed is left out, so that
    studies with different seeds share replies; the number keeps independent replies apart.
    """

    def __init__(self, model: "Model", path: Path, inherited: Numbered) -> None:
        self._model = model
        self._journal = Journal(path)
        self._journal.replies |= {_key(question, n): reply for question, n, reply in inherited}
        self._lock = threading.Lock()
        self._by_prompt: dict[str, dict[str, Reply]] = defaultdict(dict)
        self._index(self._journal.replies)

    def replies_to(self, prompt: str) -> list[Reply]:
        """Return all cached replies to this prompt."""
        return [*self._by_prompt.get(_digest(prompt), {}).values()]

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
        if key not in replies:
            with self._claim(key, progress):
                self._index(self._journal.read_new())
                self._journal.recall(key, lambda: self._model.ask(question, progress))
            self._index({key: replies[key]})
        return self._model.note(replies[key])

    @contextmanager
    def _claim(self, key: str, progress: Progress) -> Iterator[None]:
        """Hold a lock on one key, which the system frees if this process dies."""
        path = self._journal.path.parent / f"{seeds.digest(self._journal.path.name, key)[:32]}.lock"
        with self._journal.explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("ab", buffering=0)
        with file:
            with self._journal.explained():
                _wait_for_lock(file.fileno(), progress)
            try:
                yield
            finally:
                # Whoever still waits on the removed file finds the reply, or at worst asks again.
                with suppress(OSError):
                    path.unlink()

    def _index(self, replies: dict[str, Reply]) -> None:
        with self._lock:
            for key, reply in replies.items():
                self._by_prompt[key.partition(" ")[0]][key] = reply


def _wait_for_lock(file: int, progress: Progress) -> None:
    # Not filelock, which takes about as long as all the rest of a call.
    started = time.monotonic()
    while (waited := time.monotonic() - started) < LONGEST_WAIT:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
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
