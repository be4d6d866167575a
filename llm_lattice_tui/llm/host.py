"""One server of a model, whose weights are checked after every reply."""

import math
import re
import threading
import time
from dataclasses import replace

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.base.turns import TURNS, Signal
from llm_lattice_tui.errors import LatticeError, ServerError
from llm_lattice_tui.llm.faults import LATELY
from llm_lattice_tui.llm.server import Identity, Server
from llm_lattice_tui.llm.throttle import InFlight, throttle_at

# With so many calls in flight, a check waits for further replies that can share it: until this
# share of a reply's time has passed since the last check, or so many seconds.
CROWDED, LINGER_SHARE, LONGEST_LINGER = 8, 0.1, 0.05


class _Check(Signal):
    """A look at the server's weights, which is set when it has ended."""

    failure: LatticeError | None = None


class Host:
    # As the server last gave it.
    identity: Identity

    def __init__(self, server: Server, model: str, in_flight: InFlight) -> None:
        self.server = server
        self.throttle = throttle_at(server.address, in_flight, is_hosted=server.bills(model))
        # When the model last replied here, and when a call last failed.
        self.replied_at = self.failed_at = -math.inf
        # Until this time, any other server is preferred.
        self.avoided_until = -math.inf
        self._model = model
        self._checked_at = -math.inf
        # A change stays, since replies of other weights may come when the first ones are back.
        self._change = ""
        # The next check, which has not begun and so serves all who join it.
        self._coming: _Check | None = None
        self._joining, self._checking = threading.Lock(), threading.Lock()

    def identify(self) -> Identity:
        self.identity = self.server.identify(self._model)
        if self.server.slots:
            self.throttle.expect(self.server.slots)
        return self.identity

    def note_failure(self, *, is_busy: bool) -> None:
        """Avoid the server for a while. A busy one, for as long as it has gone without a reply."""
        self.failed_at = now = time.monotonic()
        silence = now - self.replied_at if is_busy else math.inf
        self.avoided_until = max(self.avoided_until, now + min(silence, LATELY))

    def require_same_weights(self, since: float, reply_seconds: float = 0) -> None:
        """Raise unless a check that began after `since` finds the model unchanged.

        Threads whose replies arrive together share a check, also one that fails. A new version of
        the server passes.
        """
        while not self._change and self._checked_at < since:
            own = _Check()
            with self._joining:
                self._coming = check = self._coming or own
            if check is own:
                self._make(check, reply_seconds)
            TURNS.wait(check)
            if check.failure:
                raise check.failure
        if self._change:
            raise ServerError(
                f"the model at {self.server.address} changed under the running study: "
                f"{self._change}. None of its replies since then is kept. Restore it to continue, "
                "or start again in another folder"
            )

    def _make(self, check: _Check, reply_seconds: float) -> None:
        with TURNS.waiting():
            try:
                with self._checking:
                    self._linger(reply_seconds)
                    self._admit_no_more(check)
                    self._compare()
            except LatticeError as failure:
                check.failure = failure
            finally:
                self._admit_no_more(check)
                TURNS.set(check)

    def _admit_no_more(self, check: _Check) -> None:
        with self._joining:
            if self._coming is check:
                self._coming = None

    def _linger(self, reply_seconds: float) -> None:
        if self.throttle.flying >= CROWDED:
            linger = min(LINGER_SHARE * reply_seconds, LONGEST_LINGER)
            time.sleep(max(0, self._checked_at + linger - time.monotonic()))

    def _compare(self) -> None:
        started = time.monotonic()
        now = self.server.identify_again(self._model, self.identity)
        upgraded = replace(self.identity, server_version=now.server_version)
        if change := difference(upgraded, now):
            self._change = change
        else:
            self.identity, self._checked_at = now, started


def same_series(old: Identity, new: Identity) -> bool:
    """Return whether two versions share x.y. llama-server has only builds, which always do."""
    series = [re.findall(r"^v?(\d+\.\d+)", each.server_version) for each in (old, new)]
    return series[0] == series[1]


def differs_by_a_patch_at_most(held: Identity, now: Identity) -> bool:
    """Return whether a recorded identity is today's, apart from the server's patch version."""
    # Version 0.1 recorded neither the template nor the file of a model behind a router.
    file = "".join(line for line in now.parameters.split("\n") if line.startswith("file "))
    template, parameters = held.template or now.template, held.parameters or file
    filled = Identity(held.digest, now.server_version, template, held.system, parameters)
    return filled == now and same_series(held, now)


def difference(old: Identity, new: Identity) -> str:
    """Return the fields in which two identities differ, as words, or ""."""
    return "; ".join(
        f"{key.replace('_', ' ')} {quoted(value, 20)} against {quoted(getattr(new, key), 20)}"
        for key, value in vars(old).items()
        if value != getattr(new, key)
    )
