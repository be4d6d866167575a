"""Long work on several threads: how far it is, and how it stops."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from llm_lattice_tui.errors import Stopped

Item = TypeVar("Item")
Result = TypeVar("Result")

TICK = 0.2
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
        # What the work is waiting for, and what it met that deserves a word afterwards.
        self.notice = ""
        self.remarks: list[str] = []
        # Told what a measurement is about to take. It may wait for an answer, or raise Stopped.
        self.before_many_calls: Callable[[str], object] = logging.getLogger(__package__).warning
        self._stop = threading.Event()
        self._cancelled = False
        self._lock = threading.Lock()
        self._pace = Pace()

    def begin(self, phase: str, total: int, done: int = 0) -> None:
        with self._lock:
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
            return (self.total - self.done) / rate if rate else None

    def stop(self) -> None:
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

    def check(self) -> None:
        if self._stop.is_set():
            raise Stopped

    def sleep(self, seconds: float) -> None:
        self._stop.wait(seconds)
        self.check()


def for_each(
    work: Callable[[Item], object],
    items: Iterable[Item],
    threads: int,
    progress: Progress,
) -> None:
    """Do the work on several threads. The first failure stops the rest, and is raised.

    The standard executor joins its threads at exit, so a server that hangs would hang Ctrl-C.
    """
    pending, lock, failures = iter(items), threading.Lock(), list[BaseException]()

    def serve(ended: threading.Event) -> None:
        try:
            while True:
                progress.check()
                with lock:
                    # A list, so that a StopIteration from the work cannot pass for its end.
                    taken = [*islice(pending, 1)]
                if not taken:
                    return
                work(taken[0])
        except BaseException as failure:
            failures.append(failure)
            progress.stop()
        finally:
            ended.set()

    # Events, because Ctrl-C during `Thread.join` leaves that thread marked as ended.
    endings = [threading.Event() for _ in range(threads)]
    for ended in endings:
        threading.Thread(target=serve, args=[ended], daemon=True).start()
    try:
        for ended in endings:
            while not ended.wait(TICK):
                if not failures:  # else the others stop by themselves, once their calls are in
                    progress.check()
    except BaseException as failure:
        failures.append(failure)
        progress.stop()
        deadline = time.monotonic() + GRACE
        for ended in endings:
            ended.wait(max(0, deadline - time.monotonic()))
    if failures:
        raise next((each for each in failures if type(each) is not Stopped), failures[0])


def mapped(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, progress: Progress
) -> list[Result]:
    """Return the result of the work for each item, which is done as `for_each` does it."""
    results: dict[int, Result] = {}

    def keep(numbered: tuple[int, Item]) -> None:
        results[numbered[0]] = work(numbered[1])

    for_each(keep, enumerate(items), threads, progress)
    return [results[index] for index in range(len(results))]
