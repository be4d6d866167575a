"""A program in a pseudo-terminal, seen only through what it writes there."""

import codecs
import os
import pty
import re
import select
import socket
import subprocess
import termios
import time
from collections.abc import Sequence
from typing import Self

import psutil

# Room for a lattice of 64×64, cell for cell.
COLUMNS, LINES = 140, 42
PATIENCE = 60

ESCAPE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")
# A terminal that answers this question gets each frame between two marks.
MARKS_ASKED, MARKS_KNOWN, FRAME_END = "\x1b[?2026$p", "\x1b[?2026;2$y", "\x1b[?2026l"


class Terminal:
    def __init__(self, call: Sequence[str], **environment: str) -> None:
        # No program here should find a server: this port is taken, and nothing listens at it.
        self._port = socket.socket()
        self._port.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{self._port.getsockname()[1]}"
        own = {"NO_COLOR", "COLUMNS", "LINES"}
        environment |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        environment |= {"OLLAMA_HOST": host, "OPENAI_BASE_URL": host}
        environment = {k: v for k, v in os.environ.items() if k not in own} | environment
        self._end, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (LINES, COLUMNS))
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self.received = 0
        self._started = time.perf_counter()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self._child = subprocess.Popen(call, env=environment, start_new_session=True, **streams)
        self.process = psutil.Process(self._child.pid)
        os.close(theirs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        os.close(self._end)
        self._child.wait()
        self._port.close()

    @property
    def age(self) -> float:
        return time.perf_counter() - self._started

    def press(self, keys: str) -> None:
        os.write(self._end, keys.encode())

    def _next(self, seconds: float) -> str:
        if not select.select([self._end], [], [], max(0, seconds))[0]:
            return ""
        try:
            data = os.read(self._end, 2**16)
        except OSError:
            data = b""
        if not data:
            raise RuntimeError(f"{' '.join(self._child.args)} ended by itself")
        self.received += len(data)
        if MARKS_ASKED in (text := self._decode(data)):
            self.press(MARKS_KNOWN)
        return text

    def read(self, seconds: float) -> str:
        """All that arrives in this time."""
        end, parts = self.age + seconds, []
        while self.age < end:
            parts.append(self._next(end - self.age))
        return "".join(parts)

    def await_text(self, pattern: str) -> float:
        """The seconds until something that matches is drawn."""
        asked, seen = self.age, ""
        while not re.search(pattern, ESCAPE.sub("", seen)):
            if self.age > asked + PATIENCE:
                raise RuntimeError(f"{pattern!r} was never drawn; the last output: {seen[-500:]!r}")
            seen = seen[-2000:] + self._next(1)
        return self.age - asked
