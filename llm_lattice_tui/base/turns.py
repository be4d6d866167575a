"""Letting the threads that call a server compute one at a time.

Python hands its global lock to another thread at each system call, and in many of numpy's
functions. Among hundreds of threads, those switches cost more than the work. So such a thread keeps
the turn until it really waits, and the others sleep meanwhile.

This is for speed alone, and guards no data: a turn that lasts too long is simply passed on.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

# In seconds. A thread that has had the turn for so long is at long work, or waits unannounced.
LONGEST_TURN = 0.02
# How often a thread in the line looks whether the turn is overdue, in case nobody else does.
LAST_RESORT = 1.0


class _Own(threading.local):
    takes_turns = False


class Turns:
    """The line of threads that wait for their turn."""

    def __init__(self) -> None:
        self._own, self._lock = _Own(), threading.Lock()
        # Each thread's id, and the lock at which it sleeps.
        self._line: deque[tuple[int, threading.Lock]] = deque()
        self._holder: int | None = None
        self._since = 0.0

    @property
    def are_taken_here(self) -> bool:
        """Whether this thread takes turns."""
        return self._own.takes_turns

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Take turns with the other threads within this block."""
        self._take()
        try:
            yield
        finally:
            self._give()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Let others have the turn within this block, in which this thread waits."""
        if not self._own.takes_turns:
            yield
            return
        self._give()
        try:
            yield
        finally:
            self._take()

    def pass_on_if_overdue(self) -> None:
        with self._lock:
            if time.monotonic() - self._since > LONGEST_TURN:
                self._pass_on()

    def _take(self) -> None:
        self._own.takes_turns, gate = True, threading.Lock()
        gate.acquire()
        with self._lock:
            self._line.append((threading.get_ident(), gate))
            if self._holder is None:
                self._pass_on()
        while not gate.acquire(timeout=LAST_RESORT):
            self.pass_on_if_overdue()

    def _give(self) -> None:
        self._own.takes_turns = False
        with self._lock:
            if self._holder == threading.get_ident():
                self._pass_on()

    def _pass_on(self) -> None:
        self._holder, self._since = None, time.monotonic()
        if self._line:
            self._holder, gate = self._line.popleft()
            gate.release()


TURNS = Turns()
