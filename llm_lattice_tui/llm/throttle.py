"""Keeping one server's calls in flight within their limit, whichever model or thread makes them."""

import resource
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Literal

from llm_lattice_tui.base.progress import TICK, Progress
from llm_lattice_tui.base.turns import TURNS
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
        self.flying = self.waiting = 0
        # Only the first in the line watches for room, so that a reply wakes one thread.
        self._line, self._changed = threading.Lock(), threading.Condition()

    @property
    def limit(self) -> int:
        return self._fixed or self._capacity.limit

    @property
    def fullness(self) -> float:
        """The share of the limit that is taken once one more call has come."""
        return (self.flying + self.waiting + 1) / self.limit

    @contextmanager
    def flight(self, progress: Progress) -> Iterator[Flight]:
        """Wait for room, hold it for one call, and learn from how that ends."""
        sent, flight = self._admit(progress), Flight()
        try:
            with progress.calling():
                yield flight
            with self._changed:
                self._capacity.replied(sent, time.monotonic(), _work(flight.reply))
        except ServerAway as error:
            if error.status and not self._fixed:
                with self._changed:
                    self._capacity.refused(
                        sent,
                        time.monotonic(),
                        is_rate_limit=error.status == 429,
                        wait=error.retry_after,
                    )
            raise
        finally:
            with self._changed:
                self.flying -= 1
                self._changed.notify()

    def _admit(self, progress: Progress) -> Sent:
        progress.check()
        with self._changed:
            if not self.waiting and (sent := self._send_if_room()):
                return sent
            self.waiting += 1
        try:
            with TURNS.waiting(), self._line, self._changed:
                progress.check()
                while not (sent := self._send_if_room()):
                    early = self._capacity.opens_at - time.monotonic()
                    self._changed.wait(early if 0 < early < TICK else TICK)
                    progress.check()
                return sent
        finally:
            with self._changed:
                self.waiting -= 1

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
