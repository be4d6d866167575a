"""How far long work is, and how it stops."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from llm_lattice_tui.base.turns import TURNS
from llm_lattice_tui.errors import Stopped

# How often, in seconds, a thread that waits looks whether the work was stopped.
TICK = 0.2


class Pace:
    """How fast a count grew lately. Work that was found ready soon drops out of it."""

    def __init__(self, seconds: float = 30) -> None:
        self._seconds = seconds
        self._seen: deque[tuple[float, float]] = deque()

    def of(self, count: float) -> float | None:
        """Note the count, and return its growth per second once that can be told."""
        now = time.monotonic()
        self._seen.append((now, count))
        while len(self._seen) > 2 and now - self._seen[1][0] > self._seconds:
            self._seen.popleft()
        then, earlier = self._seen[0]
        return (count - earlier) / (now - then) if now - then >= 0.5 else None


class Progress:
    """The state of long work. Workers write to it, and whoever shows or stops the work polls it."""

    def __init__(self) -> None:
        # Which of several things the work is at.
        self.subject = ""
        self.phase = "Starting"
        self.done = 0
        self.total = 0
        self.runs_done = 0
        # A model's calls in flight and those that were answered, and the threads that only wait
        # for what another thread is finding out.
        self.in_flight = self.replies = self.held_up = 0
        # What the work is waiting for, and what it met that deserves a word afterwards.
        self.notice = ""
        self.remarks: list[str] = []
        # Told what a measurement is about to take. It may wait for an answer, or raise Stopped.
        self.before_many_calls: Callable[[str], object] = logging.getLogger(__package__).warning
        self._stop = threading.Event()
        # Whether the stop was asked for, so that calls in flight get only their grace.
        self.is_interrupted = self._cancelled = False
        self._is_steady = True
        self._lock = threading.Lock()
        self._pace, self._call_pace = Pace(), Pace(10)

    def begin(self, phase: str, total: int, done: int = 0, *, is_steady: bool = True) -> None:
        """Start a phase. Unless it is steady, its pace tells nothing of the time that is left."""
        with self._lock:
            self._is_steady = is_steady
            self.phase, self.total, self.done, self._pace = phase, total, done, Pace()

    def advance(self, amount: int = 1) -> None:
        with self._lock:
            self.done += amount

    def finish_run(self) -> None:
        with self._lock:
            self.runs_done += 1

    def extend(self, amount: int) -> None:
        with self._lock:
            self.total += amount

    def seconds_left(self) -> float | None:
        with self._lock:
            rate = self._pace.of(self.done)
            return (self.total - self.done) / rate if rate and self._is_steady else None

    def calls_per_second(self) -> float | None:
        with self._lock:
            return self._call_pace.of(self.replies)

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Count a call as in flight, and then as answered unless it fails."""
        with self._lock:
            self.in_flight += 1
        try:
            yield
            with self._lock:
                self.replies += 1
        finally:
            with self._lock:
                self.in_flight -= 1

    def wait_for(self, lock: threading.Lock) -> None:
        """Acquire a lock that another thread holds. Further work may start meanwhile."""
        with self._lock:
            self.held_up += 1
        try:
            with TURNS.waiting():
                while not lock.acquire(timeout=1):
                    self.check()
        finally:
            with self._lock:
                self.held_up -= 1

    def stop(self) -> None:
        self.is_interrupted = True
        self._stop.set()

    def wind_down(self) -> None:
        """Start nothing new, but let the calls in flight take their time."""
        self._stop.set()

    def cancel(self) -> None:
        """Stop the work, and also all that would follow it."""
        with self._lock:
            self._cancelled = True
            self.stop()

    def turn_to(self, subject: str) -> None:
        """Go on with the next thing, also if a failure stopped the last."""
        self.subject, self.notice = subject, ""
        self.begin("Starting", 0)
        with self._lock:
            if not self._cancelled:
                self._stop.clear()
                self.is_interrupted = False

    def check(self) -> None:
        if self._stop.is_set():
            raise Stopped

    def sleep(self, seconds: float) -> None:
        with TURNS.waiting():
            self._stop.wait(seconds)
        self.check()
