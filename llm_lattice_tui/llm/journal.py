"""Replies that were paid for, kept on disk from the moment they arrive."""

import json
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.limits import MIB
from llm_lattice_tui.llm.server import Place, Reply

# No reply makes a longer line, so a file without line breaks is not read whole.
MAX_LINE = 256 * MIB


def journal_line(body: bytes) -> bytes:
    # The line break comes first, to close whatever a crash left open.
    return b"\n%08x %s" % (zlib.crc32(body), body)


def journal_entries(path: Path) -> Iterator[bytes | None]:
    """Yield each line without its checksum, or None for a damaged one."""
    with path.open("rb") as file:
        for line in iter(partial(file.readline, MAX_LINE), b""):
            checksum, _, body = line.rstrip(b"\r\n").partition(b" ")
            if checksum or body:
                yield body if body and checksum == b"%08x" % zlib.crc32(body) else None


def _parsed(body: bytes) -> tuple[str, Reply]:
    """Return a line's key and reply. Fields that an older line lacks get their defaults."""
    key, *fields = json.loads(body)
    reply = Reply(*fields)
    if reply.tokens:
        reply = replace(reply, tokens=[(token, logprob) for token, logprob in reply.tokens])
    if reply.places:
        places = [Place(token, [(t, logprob) for t, logprob in top]) for token, top in reply.places]
        reply = replace(reply, places=places)
    return key, reply


class Journal:
    """An append-only file of replies by key.

    Each line has a checksum, so one that a crash cut short or a disk damaged is asked again.
    Several processes may append at once; the first reply to a key is the one that counts.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.replies: dict[str, Reply] = {}
        self._lock = threading.Lock()
        with self._explained():
            if path.exists() and not path.is_file():
                raise LatticeError(f"{path} should be a file of replies, but is not; move it away")
            for body in filter(None, journal_entries(path) if path.exists() else ()):
                self.replies.setdefault(*_parsed(body))

    def append(self, key: str, reply: Reply) -> None:
        line = journal_line(json.dumps([key, *vars(reply).values()]).encode())
        with self._lock, self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(line)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LatticeError(
                f"cannot keep the model's replies in {error.filename or self.path}: "
                f"{error.strerror}. Once that is put right, run the same command again"
            ) from None

    def recall(self, key: str, ask: Callable[[], Reply]) -> Reply:
        """Return the reply under this key. If there is none, ask for it and keep it."""
        if key not in self.replies:
            reply = ask()
            self.append(key, reply)
            self.replies[key] = reply
        return self.replies[key]
