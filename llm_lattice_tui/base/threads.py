"""Doing work on as many threads as a machine or its servers can use."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from operator import length_hint
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from llm_lattice_tui.base.progress import TICK, Progress
from llm_lattice_tui.base.turns import TURNS, Signal
from llm_lattice_tui.errors import Stopped

Item = TypeVar("Item")
Result = TypeVar("Result")
# A number of threads, or a function that gives the number which the servers can use just now.
Threads = int | Callable[[], int]

# How often a changing number of threads is looked at, and how large it may get.
GLANCE, MOST_THREADS = 0.02, 1024
# Others take the place of threads that are held up, up to so many for each that can be used.
STAND_INS = 3
# How long a stop waits for calls in flight, whose replies are paid for.
GRACE = 5.0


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


@dataclass
class _Spare:
    """A thread that waits for its next job. Without one, it ends when it is called."""

    called: Signal = field(default_factory=Signal)
    job: Callable[[], object] | None = None


class _Pool:
    """Threads that take turns, kept for the next job because starting one costs more than a call.

    The standard executor joins its threads at exit, so a server that hangs would hang Ctrl-C.
    """

    def __init__(self) -> None:
        self._spares: list[_Spare] = []
        self._is_closed, self._lock = False, threading.Lock()
        self._started = 0

    @property
    def busy(self) -> int:
        return self._started - len(self._spares)

    def start(self, job: Callable[[], object]) -> None:
        with self._lock:
            spare = self._spares.pop() if self._spares else None
            self._started += not spare
        if spare:
            spare.job = job
            TURNS.set(spare.called)
        else:
            threading.Thread(target=self._serve, args=(job,), daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._spares:
                TURNS.set(self._spares.pop().called)

    def _serve(self, job: Callable[[], object] | None) -> None:
        _OWN.pool = self
        with TURNS.taken():
            while job:
                job()
                job = self._next_job()

    def _next_job(self) -> Callable[[], object] | None:
        with self._lock:
            if self._is_closed:
                return None
            self._spares.append(spare := _Spare())
        TURNS.wait(spare.called)
        return spare.job


class _Own(threading.local):
    # The pool that this thread belongs to.
    pool: _Pool | None = None


_OWN = _Own()


class _Crew(Generic[Item]):
    """The threads of one `for_each`, which come and go as their number changes."""

    def __init__(
        self,
        work: Callable[[Item], object],
        items: Iterator[Item],
        wanted: Callable[[], int],
        progress: Progress,
        pool: _Pool | None,
    ) -> None:
        self._work, self._items, self._wanted, self._progress = work, items, wanted, progress
        self._pool = pool
        self.failures: list[BaseException] = []
        self._running, self._is_drained = 0, False
        self._lock, self._ended = threading.Lock(), Signal()

    def grow(self) -> None:
        # New threads wait for their turn, and so find out late that no item is left.
        items = max(1, length_hint(self._items, MOST_THREADS))
        for _ in range(min(self._wanted() - self._running, items)):
            with self._lock:
                if self._is_drained or self.failures:
                    return
                self._running += 1
                self._ended.is_set = False
            if self._pool:
                self._pool.start(self._serve)
            else:
                threading.Thread(target=self._serve, daemon=True).start()

    def has_ended(self, seconds: float | None) -> bool:
        """Return whether all threads end within so many seconds."""
        return not self._running or TURNS.wait(self._ended, seconds)

    def _serve(self) -> None:
        try:
            while taken := self._take():
                self._work(taken[0])
        except BaseException as failure:
            self.failures.append(failure)
            self._progress.wind_down()
            with self._lock:
                self._leave()

    def _take(self) -> list[Item]:
        """Return the next item in a list, or none if this thread is to end."""
        self._progress.check()
        with self._lock:
            if self._running <= self._wanted():
                if taken := [*islice(self._items, 1)]:
                    return taken
                self._is_drained = True
            self._leave()
            return []

    def _leave(self) -> None:
        self._running -= 1
        if not self._running:
            TURNS.set(self._ended)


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
    pending, outer = iter(items), _OWN.pool if TURNS.are_taken_here else None
    pause: float | None = GLANCE if callable(threads) else TICK
    if outer and not callable(threads):
        # The outermost work watches for a stop, and all work within it shares its threads.
        pause, threads = None, min(threads, max(1, MOST_THREADS - outer.busy))

    def wanted() -> int:
        if not callable(threads):
            return threads
        count = max(1, threads())
        if end_together and length_hint(pending) <= count:
            return MOST_THREADS
        return min(count + min(progress.held_up, STAND_INS * count), MOST_THREADS)

    # A changing number of threads is that of a server's calls.
    pool = outer or (_Pool() if callable(threads) else None)
    crew = _Crew(work, pending, wanted, progress, pool)
    try:
        crew.grow()
        while not crew.has_ended(pause):
            TURNS.pass_on_if_overdue()
            if progress.is_interrupted:
                raise Stopped
            crew.grow()
    except BaseException as failure:
        crew.failures.append(failure)
        progress.stop()
        crew.has_ended(GRACE)
    finally:
        if pool and not outer:
            pool.close()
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
