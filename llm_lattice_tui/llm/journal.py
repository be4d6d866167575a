"""Replies that were paid for, kept on disk from the moment they arrive."""

import json
import os
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.errors import LatticeError, is_disk_full, write_failure
from llm_lattice_tui.llm.server import Place, Reply

# No reply makes a longer line, so a file without line breaks is not read whole.
MAX_LINE = 256 * MIB
FIELDS_IN_0_1 = 4
# So many of a journal's replies stay in memory. The others are read again when they are needed.
AT_HAND = 500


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


class Replies(MutableMapping[str, Reply]):
    """A journal's replies by key. One that is set here, and not in the file, stays in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Each reply, or the offset of its line.
        self._places: dict[str, Reply | int] = {}
        self._at_hand: OrderedDict[str, Reply] = OrderedDict()
        self._lock = threading.Lock()

    def place(self, key: str, reply: Reply, offset: int) -> None:
        """Note a reply that is in the file, unless its key has one."""
        with self._lock:
            if key not in self._places:
                self._hold(key, reply)
                self._places[key] = offset

    def _hold(self, key: str, reply: Reply) -> None:
        self._at_hand[key] = reply
        self._at_hand.move_to_end(key)
        if len(self._at_hand) > AT_HAND:
            self._at_hand.popitem(last=False)

    def __getitem__(self, key: str) -> Reply:
        if isinstance(place := self._places[key], Reply):
            return place
        if not (reply := self._at_hand.get(key) or self._read(key, place)):
            self._places.pop(key, None)  # the file was deleted or damaged, so it is asked again
            raise KeyError(key)
        with self._lock:
            self._hold(key, reply)
        return reply

    def _read(self, key: str, offset: int) -> Reply | None:
        with _explained(self._path), suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(offset)
            body = _body(file.readline(MAX_LINE))
            if body and (entry := _parsed(body)) and entry[0] == key:
                return entry[1]
        return None

    def __setitem__(self, key: str, reply: Reply) -> None:
        self._places[key] = reply

    def __delitem__(self, key: str) -> None:
        del self._places[key]

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[str]:
        return iter([*self._places])

    def __len__(self) -> int:
        return len(self._places)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise write_failure(error, path.parent) from None
        raise LatticeError(
            f"cannot keep the model's replies in {error.filename or path}: "
            f"{error.strerror}. Once that is put right, run the same command again"
        ) from None


class Journal:
    """An append-only file of replies by key.

    Each line has a checksum, so one that a crash cut short or a disk damaged is asked again.
    Several processes may append at once; the first reply to a key is the one that counts.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.replies = Replies(path)
        # How many bytes of the file have been read. A thread that sets it back does no harm, so it
        # has no lock, behind which all calls would wait for the disk.
        self._offset = 0
        with self.explained():
            if path.exists() and not path.is_file():
                raise LatticeError(f"{path} should be a file of replies, but is not; move it away")
        self.read_new()

    def read_new(self) -> None:
        """Take in the replies that were appended since the last look."""
        with self.explained(), suppress(FileNotFoundError, NotADirectoryError):
            offset = self._offset
            if (size := self.path.stat().st_size) == offset:
                return
            with self.path.open("rb") as file:
                offset = file.seek(offset if offset < size else 0)  # it may have been deleted
                for line in iter(partial(file.readline, MAX_LINE), b""):
                    start, offset = offset, offset + len(line)
                    # The offset stays before a damaged last line, which may still be being written.
                    if body := _body(line):
                        if entry := _parsed(body):
                            self.replies.place(*entry, start)
                        self._offset = offset

    def append(self, key: str, reply: Reply) -> None:
        line = journal_line(json.dumps([key, *vars(reply).values()]).encode())
        with self.explained():
            try:
                end = _appended(self.path, line)
            except FileNotFoundError:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                end = _appended(self.path, line)
        start = end - len(line)
        self.replies.place(key, reply, start + len(b"\n"))
        if start == self._offset:  # nobody else has written, so nothing is left to read
            self._offset = end

    def explained(self) -> AbstractContextManager[None]:
        """Turn a failure of the disk into an error that names the file."""
        return _explained(self.path)

    def recall(self, key: str, ask: Callable[[], Reply]) -> Reply:
        """Return the reply under this key. If there is none, ask for it and keep it."""
        if reply := self.replies.get(key):
            return reply
        self.append(key, reply := ask())
        return self.replies.get(key, reply)


def _appended(path: Path, data: bytes) -> int:
    """Append the data, and return where it ends. Each call to the system lets other threads in."""
    file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        while data:  # a disk that fills up takes a part, and raises only then
            data = data[os.write(file, data) :]
        return os.lseek(file, 0, os.SEEK_CUR)
    finally:
        os.close(file)
