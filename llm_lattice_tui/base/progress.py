"""Long work on several threads: how far it is, and how it stops."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from operator import length_hint
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from llm_lattice_tui.base.turns import TURNS
from llm_lattice_tui.errors import Stopped

Item = TypeVar("Item")
Result = TypeVar("Result")
# A number of threads, or a function that gives the number which the servers can use just now.
Threads = int | Callable[[], int]

TICK = 0.2
# How often a changing number of threads is looked at, and how large it may get.
GLANCE, MOST_THREADS = 0.02, 1024
# Others take the place of threads that are held up, up to so many for each that can be used.
STAND_INS = 3
# How long a stop waits for calls in flight, whose replies are paid for.
GRACE = 5.0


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


class OneAtATime:
    """Lets one thread at a time work on each key, so that the others can use what it finds."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._locks

    @contextmanager
    def on(self, key: Hashable, progress: Progress) -> Iterator[None]:
        with self._lock:
            lock = self._locks.setdefault(key, threading.Lock())
        if not lock.acquire(blocking=False):
            progress.wait_for(lock)
        try:
            yield
        finally:
            lock.release()


def count_of(threads: Threads) -> int:
    """Return how many threads can be used just now."""
    return threads() if callable(threads) else threads


class _Crew(Generic[Item]):
    """The threads of one `for_each`, which come and go as their number changes.

    The standard executor joins its threads at exit, so a server that hangs would hang Ctrl-C.
    """

    def __init__(
        self,
        work: Callable[[Item], object],
        items: Iterator[Item],
        wanted: Callable[[], int],
        progress: Progress,
        *,
        takes_turns: bool,
    ) -> None:
        self._takes_turns = takes_turns
        self._work, self._items, self._wanted, self._progress = work, items, wanted, progress
        self.failures: list[BaseException] = []
        self._running, self._is_drained = 0, False
        # Notified when the last thread ends.
        self._ended = threading.Condition()

    def grow(self) -> None:
        # New threads wait for their turn, and so find out late that no item is left.
        items = max(1, length_hint(self._items, MOST_THREADS))
        for _ in range(min(self._wanted() - self._running, items)):
            with self._ended:
                if self._is_drained or self.failures:
                    return
                self._running += 1
            threading.Thread(target=self._serve, daemon=True).start()

    def has_ended(self, seconds: float) -> bool:
        """Return whether all threads end within so many seconds."""
        with self._ended:
            return self._ended.wait_for(lambda: not self._running, seconds)

    def _serve(self) -> None:
        try:
            with TURNS.taken() if self._takes_turns else nullcontext():
                while taken := self._take():
                    self._work(taken[0])
        except BaseException as failure:
            self.failures.append(failure)
            self._progress.wind_down()
            with self._ended:
                self._leave()

    def _take(self) -> list[Item]:
        """Return the next item in a list, or none if this thread is to end."""
        self._progress.check()
        with self._ended:
            if self._running <= self._wanted():
                if taken := [*islice(self._items, 1)]:
                    return taken
                self._is_drained = True
            self._leave()
            return []

    def _leave(self) -> None:
        self._running -= 1
        if not self._running:
            self._ended.notify()


def for_each(
    work: Callable[[Item], object],
    items: Iterable[Item],
    threads: Threads,
    progress: Progress,
    *,
    end_together: bool = False,
) -> None:
    """Do the work on several threads. The first failure stops the rest, and is raised.

    An item is taken only when a thread is free. But with `end_together`, the last items of a list
    start early, or a few long ones would be left to keep a large server busy.
    """
    pending = iter(items)

    def wanted() -> int:
        if not callable(threads):
            return threads
        count = max(1, threads())
        if end_together and length_hint(pending) <= count:
            return MOST_THREADS
        return min(count + min(progress.held_up, STAND_INS * count), MOST_THREADS)

    # A changing number of threads is that of a server's calls.
    takes_turns = callable(threads) or TURNS.are_taken_here
    crew = _Crew(work, pending, wanted, progress, takes_turns=takes_turns)
    with TURNS.waiting():
        try:
            crew.grow()
            while not crew.has_ended(GLANCE if callable(threads) else TICK):
                TURNS.pass_on_if_overdue()
                if progress.is_interrupted:
                    raise Stopped
                crew.grow()
        except BaseException as failure:
            crew.failures.append(failure)
            progress.stop()
            crew.has_ended(GRACE)
    if failures := crew.failures:
        raise next((each for each in failures if type(each) is not Stopped), failures[0])


def mapped(
    work: Callable[[Item], Result], items: Iterable[Item], threads: Threads, progress: Progress
) -> list[Result]:
    """Return the result of the work for each item, which is done as `for_each` does it."""
    results: dict[int, Result] = {}

    def keep(numbered: tuple[int, Item]) -> None:
        results[numbered[0]] = work(numbered[1])

    for_each(keep, enumerate(items), threads, progress)
    return [results[index] for index in range(len(results))]
