"""Replies that were paid for, kept on disk from the moment they arrive."""

import json
import os
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.errors import LatticeError, is_disk_full, write_failure
from llm_lattice_tui.llm.server import Place, Reply

# No reply makes a longer line, so a file without line breaks is not read whole.
MAX_LINE = 256 * MIB
FIELDS_IN_0_1 = 4


def journal_line(body: bytes) -> bytes:
    # The line break comes first, to close whatever a crash left open.
    return b"\n%08x %s" % (zlib.crc32(body), body)


def journal_entries(path: Path) -> Iterator[bytes | None]:
    """Yield each line without its checksum, or None for a damaged one."""
    with path.open("rb") as file:
        for line in iter(partial(file.readline, MAX_LINE), b""):
            if line.strip():
                yield _body(line)


def _body(line: bytes) -> bytes | None:
    checksum, _, body = line.rstrip(b"\r\n").partition(b" ")
    return body if body and checksum == b"%08x" % zlib.crc32(body) else None


def _parsed(body: bytes) -> tuple[str, Reply] | None:
    """Return a line's key and reply. Fields that an older line lacks get their defaults."""
    key, *fields = json.loads(body)
    reply = Reply(*fields)
    if len(fields) <= FIELDS_IN_0_1 and not reply.text.strip():
        return None  # 0.1 kept a failing server's blanks, so this must be asked again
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
        # How many bytes of the file have been read.
        self._offset = 0
        with self.explained():
            if path.exists() and not path.is_file():
                raise LatticeError(f"{path} should be a file of replies, but is not; move it away")
        self.read_new()

    def read_new(self) -> dict[str, Reply]:
        """Take in the replies that were appended since the last look, and return them."""
        new: dict[str, Reply] = {}
        with (
            self._lock,
            self.explained(),
            suppress(FileNotFoundError, NotADirectoryError),
            self.path.open("rb") as file,
        ):
            if self._offset <= os.fstat(file.fileno()).st_size:  # else it was deleted meanwhile
                file.seek(self._offset)
            for line in iter(partial(file.readline, MAX_LINE), b""):
                # The offset stays before a damaged last line, which may still be being written.
                if body := _body(line):
                    self._offset = file.tell()
                    if (entry := _parsed(body)) and entry[0] not in self.replies:
                        self.replies[entry[0]] = new[entry[0]] = entry[1]
        return new

    def append(self, key: str, reply: Reply) -> None:
        line = journal_line(json.dumps([key, *vars(reply).values()]).encode())
        with self._lock, self.explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(line)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure of the disk into an error that names the file."""
        try:
            yield
        except OSError as error:
            if is_disk_full(error):
                raise write_failure(error, self.path.parent) from None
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
