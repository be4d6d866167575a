"""Keeping one server's calls in flight within their limit, whichever model or thread makes them."""

import resource
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Literal

from llm_lattice_tui.base.progress import TICK, Progress
from llm_lattice_tui.base.threads import GRACE
from llm_lattice_tui.base.turns import TURNS, Signal
from llm_lattice_tui.errors import ServerAway
from llm_lattice_tui.llm.capacity import Capacity, Sent
from llm_lattice_tui.llm.server import Reply

InFlight = int | Literal["auto"]

# A server reads about so many tokens of a prompt in the time in which it writes one.
READ_PER_WRITTEN = 20
# Each call in flight takes a socket, and systems allow as few as 256 open files by default.
OPEN_FILES = 8192


@dataclass
class Flight:
    """One call in flight. Its maker sets `reply`, unless the call's time would mislead."""

    reply: Reply | None = None


class Throttle:
    """Lets calls through to one server in the order in which they come."""

    def __init__(self, in_flight: InFlight, *, is_hosted: bool) -> None:
        self._fixed = None if in_flight == "auto" else in_flight
        self._capacity = Capacity(is_hosted=is_hosted)
        self.flying = 0
        # The calls that wait for room. A reply wakes only those that it makes room for.
        self._line: deque[Signal] = deque()
        self._lock = threading.Lock()

    @property
    def waiting(self) -> int:
        return len(self._line)

    @property
    def limit(self) -> int:
        return self._fixed or self._capacity.limit

    @property
    def fullness(self) -> float:
        """The share of the limit that is taken once one more call has come."""
        return (self.flying + self.waiting + 1) / self.limit

    def expect(self, slots: int) -> None:
        with self._lock:
            self._capacity.expect(slots)

    @contextmanager
    def flight(self, progress: Progress) -> Iterator[Flight]:
        """Wait for room, hold it for one call, and learn from how that ends."""
        sent, flight = self._admit(progress), Flight()
        try:
            with progress.calling():
                yield flight
            with self._lock:
                self._capacity.replied(sent, time.monotonic(), _work(flight.reply))
        except ServerAway as error:
            if error.status and not self._fixed:
                with self._lock:
                    self._capacity.refused(
                        sent,
                        time.monotonic(),
                        is_rate_limit=error.status == 429,
                        wait=error.retry_after,
                    )
            raise
        finally:
            with self._lock:
                self.flying -= 1
                self._wake_next()

    def _admit(self, progress: Progress) -> Sent:
        progress.check()
        with self._lock:
            if not self._line and (sent := self._send_if_room()):
                return sent
            self._line.append(called := Signal())
        try:
            while True:
                with self._lock:
                    is_next, called.is_set = called in self._next(), False
                    if is_next and (sent := self._send_if_room()):
                        return sent
                    pause = TICK if called is self._line[0] else GRACE
                    if is_next:
                        pause = min(max(0, self._capacity.opens_at - time.monotonic()), TICK)
                TURNS.wait(called, pause)
                progress.check()
        finally:
            with self._lock:
                self._line.remove(called)
                self._wake_next()

    def _next(self) -> Iterator[Signal]:
        """Return the waiting calls that there is room for. Calls that are paced go one by one."""
        room = max(0, self.limit - self.flying)
        is_paced = time.monotonic() < self._capacity.opens_at
        return islice(self._line, min(room, 1) if is_paced else room)

    def _wake_next(self) -> None:
        for called in self._next():
            if not called.is_set:
                TURNS.set(called)

    def _send_if_room(self) -> Sent | None:
        if (now := time.monotonic()) < self._capacity.opens_at or self.flying >= self.limit:
            return None
        self.flying += 1
        return self._capacity.send(now, self.flying)


def _work(reply: Reply | None) -> float | None:
    """Return what a reply took the server, in written tokens."""
    if reply is None:
        return None
    written = reply.reply_tokens or len(reply.text + reply.thinking) / 4
    return 1 + written + (reply.prompt_tokens or 0) / READ_PER_WRITTEN


@cache
def throttle_at(_address: str, in_flight: InFlight, *, is_hosted: bool) -> Throttle:
    """Return the one throttle of a server, so that its models and later studies share the limit."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < OPEN_FILES:
        with suppress(ValueError, OSError):
            wanted = OPEN_FILES if most == resource.RLIM_INFINITY else min(most, OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
    return Throttle(in_flight, is_hosted=is_hosted)
