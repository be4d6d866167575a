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
from typing import NamedTuple, Self

# In seconds. A thread that has had the turn for so long is at long work, or waits unannounced.
LONGEST_TURN = 0.02
# How often a thread in the line looks whether the turn is overdue, in case nobody else does.
LAST_RESORT = 1.0


class _Own(threading.local):
    takes_turns = False


class _Sleeper(NamedTuple):
    thread: int
    # The thread sleeps until this is released.
    gate: threading.Lock
    takes_turns: bool

    @classmethod
    def here(cls, *, takes_turns: bool) -> Self:
        (gate := threading.Lock()).acquire()
        return cls(threading.get_ident(), gate, takes_turns)


class Signal:
    """An event for `TURNS.wait`. A thread wakes once, when its turn has come too."""

    def __init__(self) -> None:
        self.is_set = False
        self.sleepers: list[_Sleeper] = []


class Turns:
    """The line of threads that wait for their turn."""

    def __init__(self) -> None:
        self._own, self._lock = _Own(), threading.Lock()
        self._line: deque[_Sleeper] = deque()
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

    def wait(self, signal: Signal, seconds: float | None = None) -> bool:
        """Let others have the turn until the signal is set, and return whether it was in time."""
        sleeper = _Sleeper.here(takes_turns=self._own.takes_turns)
        with self._lock:
            if signal.is_set:
                return True
            signal.sleepers.append(sleeper)
            if self._holder == sleeper.thread:
                self._pass_on()
        if seconds is None:
            self._sleep(sleeper)
        elif not sleeper.gate.acquire(timeout=seconds):
            with self._lock:
                if sleeper in signal.sleepers:
                    signal.sleepers.remove(sleeper)
                    self._wake(sleeper)
            self._sleep(sleeper)
        return signal.is_set

    def set(self, signal: Signal) -> None:
        """Set the signal, and put the threads that wait for it in the line."""
        with self._lock:
            signal.is_set = True
            for sleeper in signal.sleepers:
                self._wake(sleeper)
            signal.sleepers.clear()

    def pass_on_if_overdue(self) -> None:
        with self._lock:
            if time.monotonic() - self._since > LONGEST_TURN:
                self._pass_on()

    def _take(self) -> None:
        self._own.takes_turns, sleeper = True, _Sleeper.here(takes_turns=True)
        with self._lock:
            self._wake(sleeper)
        self._sleep(sleeper)

    def _give(self) -> None:
        self._own.takes_turns = False
        with self._lock:
            if self._holder == threading.get_ident():
                self._pass_on()

    def _sleep(self, sleeper: _Sleeper) -> None:
        while not sleeper.gate.acquire(timeout=LAST_RESORT):
            self.pass_on_if_overdue()

    def _wake(self, sleeper: _Sleeper) -> None:
        if not sleeper.takes_turns:
            sleeper.gate.release()
            return
        self._line.append(sleeper)
        if self._holder is None:
            self._pass_on()

    def _pass_on(self) -> None:
        self._holder, self._since = None, time.monotonic()
        if self._line:
            self._holder, gate, _ = self._line.popleft()
            gate.release()


TURNS = Turns()
