"""Replies that were paid for, kept on disk from the moment they arrive."""

import json
import threading
import zlib
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path

from llm_lattice_tui.agents.server import Reply


class Journal:
    """An append-only file of replies by key.

    Each line has a checksum, so one that a crash cut short or a disk damaged is asked again.
    Several processes may append at once; the first reply to a key is the one that counts.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.replies: dict[str, Reply] = {}
        self._lock = threading.Lock()
        if path.exists():
            with path.open("rb") as lines:
                for line in lines:
                    self._restore(line.rstrip(b"\n"))

    def _restore(self, line: bytes) -> None:
        checksum, _, body = line.partition(b" ")
        if body and checksum == b"%08x" % zlib.crc32(body):
            key, text, tokens, *rest = json.loads(body)
            self.replies.setdefault(key, Reply(text, tokens and [*map(tuple, tokens)], *rest))

    def append(self, key: str, reply: Reply) -> None:
        body = json.dumps([key, *astuple(reply)]).encode()
        with self._lock:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                # The line break comes first, to close whatever a crash left open.
                file.write(b"\n%08x %s" % (zlib.crc32(body), body))

    def recall(self, key: str, ask: Callable[[], Reply]) -> Reply:
        """The reply under this key, asked for and kept if there is none."""
        if key not in self.replies:
            reply = ask()
            self.append(key, reply)
            self.replies[key] = reply
        return self.replies[key]
