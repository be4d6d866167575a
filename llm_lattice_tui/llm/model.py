"""A model on its servers: calls that are counted and retried, and replies that can be trusted.

A reply leaves `Model.ask` only once it is known to come from the model's own weights, and to be
no blank or notice from a failing server. So whatever stores replies needs no check of its own.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.base.threads import Threads
from llm_lattice_tui.errors import (
    Blocked,
    CallsSpent,
    InputError,
    LatticeError,
    RetryableError,
    ServerAway,
    TemperatureRefused,
)
from llm_lattice_tui.llm import generations
from llm_lattice_tui.llm.apis import APIS
from llm_lattice_tui.llm.cache import ReplyCache
from llm_lattice_tui.llm.exchanges import text_change
from llm_lattice_tui.llm.faults import Watch
from llm_lattice_tui.llm.fields import temperature_refused
from llm_lattice_tui.llm.host import Host, difference, differs_by_a_patch_at_most
from llm_lattice_tui.llm.retries import retried
from llm_lattice_tui.llm.server import Identity, Question, Refused, Reply, Request, Server
from llm_lattice_tui.llm.stored import StoredReplies
from llm_lattice_tui.llm.throttle import InFlight
from llm_lattice_tui.llm.upgrades import Upgrades

WAIT_FOREVER = math.inf
# After a reply could not be stored, no call goes out for so many seconds, in which the work stops.
UNSTORED_SECONDS = 5.0


@dataclass(frozen=True)
class Access:
    """How one command reaches its servers, and which stored replies it may use."""

    hosts: Sequence[str] = ()
    # Calls in flight on each server.
    in_flight: InFlight = "auto"
    # How many seconds to wait for a server that went away.
    patience: float = 600
    max_calls: int | None = None
    # Whether no stored reply may be used.
    fresh: bool = False
    # Whether a gate rests on the result, so that only replies of identified weights may be used.
    gated: bool = False
    # The generation of the cache that this command begins, where it asks afresh.
    stamp: str = field(default_factory=generations.new_stamp)
    # The functions that Python handed over as agents, by the names that the preset gives them.
    functions: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)
    # What each spot check of this command found, by its file, so that none is paid for twice.
    spot_checks: dict[Path, str] = field(default_factory=dict)


class Budget:
    """The calls that may still be made, or None for any number. Models can share one."""

    def __init__(self, left: int | None) -> None:
        self.left = left
        # The calls that were made or are being made, and who is told before each goes out.
        self.spent = 0
        self._watchers: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    def spend(self, calls: int) -> None:
        with self._lock:
            if self.left is not None:
                if self.left < calls:
                    raise CallsSpent("stopped at --max-calls; the same command continues the work")
                self.left -= calls
            self.spent += calls
        for tell in [*self._watchers]:
            tell()

    @contextmanager
    def watched_by(self, tell: Callable[[], object]) -> Iterator[None]:
        self._watchers.append(tell)
        try:
            yield
        finally:
            self._watchers.remove(tell)


def open_servers(api: str, hosts: Sequence[str]) -> list[Server]:
    kind = getattr(import_module(f"{__package__}.{api}"), APIS[api].server)
    return [kind(host) for host in [*dict.fromkeys(hosts)] or (None,)]


def model_names(api: str, hosts: Sequence[str], *, billed: bool = True) -> list[str]:
    """Return the names of the models on the first server that can answer a prompt."""
    server = open_servers(api, hosts)[0]
    names = [name for name in server.chat_models() if billed or not server.bills(name)]
    return sorted(name.removesuffix(":latest") for name in names)


class Model:
    """One model under one request, on one or more servers. Any thread may ask it."""

    def __init__(
        self,
        api: str,
        request: Request,
        access: Access,
        *,
        pinned: bool,
        is_answer: Callable[[Reply], bool] = lambda _: True,
    ) -> None:
        """Check the request's options, but contact no server.

        `is_answer` tells the replies that a study can use. The others may be a failing server's.
        """
        servers = open_servers(api, access.hosts)
        for server in servers:
            options = server.sampler(pinned=pinned, options=request.options)
        self.request = replace(request, options=options)
        is_serial = access.in_flight == 1 and len(servers) == 1
        self.threads: Threads = 1 if is_serial else self._room
        self.calls = 0
        self.budget = Budget(access.max_calls)
        # Replies that the app has paid for, to be used again when it saves its run as a study.
        self.heard: dict[Question, Reply] = {}
        # The fields that were refused when any reply in use was asked for.
        self.refused: Refused = {}
        self.access = access
        self._patience = access.patience
        self._hosts = [Host(server, request.model, access.in_flight) for server in servers]
        self.servers, self._server = servers, servers[0]
        self._identity: Identity | None = None
        self._is_answer = is_answer
        # When a reply last could not be stored, and why.
        self._unstored: tuple[float, LatticeError] | None = None
        self._watches = {
            host: Watch(host.server, self.request, partial(self._call, host))
            for host in self._hosts
        }
        self._lock = threading.RLock()
        self.stored = StoredReplies(self, self._lock)
        self.upgrades = Upgrades(self, self._hosts)

    def _room(self) -> int:
        """Return the calls that the servers take at once, less those that wait in line already."""
        return sum(host.throttle.limit - host.throttle.waiting for host in self._hosts)

    @property
    def hosted(self) -> bool:
        """Whether calls are likely to be billed."""
        return self._server.bills(self.request.model)

    @property
    def cache(self) -> ReplyCache:
        """The cached replies of this model. The first use asks the server for its identity."""
        return self.stored.cache

    @property
    def identified(self) -> bool:
        """Whether a digest of the weights tells this model from every other."""
        self.identify()
        return all(host.server.gives_digest for host in self._hosts)

    def identify(self) -> Identity:
        """Return the identity. Each server is asked once, so a wrong address fails at once."""
        with self._lock:
            if self._identity is None:
                first, *others = self._hosts
                identity = first.identify()
                for host in others:
                    if change := difference(identity, host.identify()):
                        raise InputError(
                            f"{first.server.address} and {host.server.address} do not serve the "
                            f"same model: {change}. Pull it again, and use one version on both"
                        )
                self._identity = identity
            return self._identity

    @cached_property
    def digests(self) -> list[str]:
        """The digests under which this model's weights may be stored. The first is today's."""
        return [self.identify().digest, *self._server.former_digests(self.request.model)]

    def adopt(self, digest: object) -> None:
        """Go by the digest in a study or a recording, if that is one of this model's."""
        if digest in self.digests and digest != self.identify().digest:
            self._identity = replace(self.identify(), digest=str(digest))
            self.stored.keep_to(None)

    def continue_from(self, provenance: Mapping[str, Any]) -> None:
        """Take on the identity in a study's provenance, if at most a patch upgrade lies between.

        The study then keeps its cache. The upgrade is checked before any new reply is used.
        """
        now = self.identify()
        held = Identity(**{key: str(provenance.get(key, "")) for key in asdict(now)})
        if held.digest != now.digest and self._server.doubt:
            raise self._server.doubt
        if differs_by_a_patch_at_most(held, now):
            if held != now:
                self._identity = held
                self.stored.keep_to(None)
            self.upgrades.passed = list(provenance.get("later_server_versions", []))
            self.refused = self.refused | provenance.get("refused_fields", {})

    @property
    def identity_in_doubt(self) -> bool:
        """Whether the server would not describe the model, so that its digest may be off."""
        return self._server.doubt is not None

    def ask(
        self,
        question: Question,
        progress: Progress,
        keep: Callable[[Reply], object] = lambda _: None,
    ) -> Reply:
        """Return a new reply, past the cache. A call that fails is tried again.

        The call counts as in flight until `keep` has stored its reply, so a kill loses no others.
        """
        progress.check()
        with self._lock:
            if question in self.heard:
                self.calls += 1
                keep(self.heard[question])
                return self.note(self.heard[question])
        question = replace(question, is_answer=question.is_answer or self._is_answer)

        def ask_once() -> Reply:
            with self._least_busy() as host, host.throttle.flight(progress) as flight:
                self._require_storage()
                # Until its first reply, a call may wait for the model to load.
                was_loaded = host.replied_at > -math.inf
                host.require_same_weights(since=host.failed_at)
                self.upgrades.check(progress, host)
                reply = self._watches[host].ask(question)
                self.upgrades.check(progress, host)
                try:
                    keep(reply)
                except LatticeError as failure:
                    self._unstored = time.monotonic(), failure
                    raise
                host.replied_at, flight.reply = time.monotonic(), reply if was_loaded else None
                return reply

        self.identify()
        reply = retried(ask_once, self._patience, progress)
        self.stored.offer(question, reply)
        return self.note(reply)

    def _require_storage(self) -> None:
        """Refuse a call whose reply would be paid for and lost, as on a full disk."""
        if self._unstored and time.monotonic() - self._unstored[0] < UNSTORED_SECONDS:
            raise self._unstored[1]

    def ask_again(
        self, question: Question, stored: Reply, progress: Progress, host: Host | None = None
    ) -> Reply:
        """Return a reply that is only compared with the stored one."""

        def is_answer(reply: Reply) -> bool:
            return not text_change(stored, reply) or self._is_answer(reply)

        progress.check()
        watch, asked = self._watches[host or self._hosts[0]], replace(question, is_answer=is_answer)
        try:
            return retried(partial(watch.ask, asked), self._patience, progress)
        except Blocked:
            return Reply("")

    def note(self, reply: Reply) -> Reply:
        """Note for the provenance which fields were refused for a reply in use, and return it."""
        if reply.refused:
            with self._lock:
                self.refused = self.refused | reply.refused
        return reply

    @contextmanager
    def _least_busy(self) -> Iterator[Host]:
        now = time.monotonic()
        host = min(self._hosts, key=lambda h: (max(h.avoided_until, now), h.throttle.fullness))
        try:
            yield host
        except RetryableError as error:
            host.note_failure(is_busy=isinstance(error, ServerAway) and bool(error.status))
            raise

    def _call(self, host: Host, request: Request, question: Question) -> Reply:
        """Make one call within the budget, and check the weights after it."""
        self.budget.spend(1)
        try:
            reply = host.server.ask(request, question)
        except (ServerAway, TemperatureRefused):
            # Any other failure may have cost as much as a reply.
            self.budget.spend(-1)
            raise
        arrived = time.monotonic()
        with self._lock:
            self.calls += 1
        host.require_same_weights(since=arrived, reply_seconds=reply.seconds)
        return reply

    def provenance(self) -> dict[str, Any]:
        return {**asdict(self.identify()), "options": self.options(), **self.changes()}

    def changes(self) -> dict[str, Any]:
        """Return the part of the provenance that calls have added. Most studies have none."""
        changes: dict[str, Any] = {}
        if self.refused:
            changes |= {"options": self.options(), "refused_fields": self.refused}
        if self.upgrades.passed:
            changes["later_server_versions"] = self.upgrades.passed
        return changes

    def sampler(self) -> dict[str, Any]:
        """Return the sampler options that go out unless the server refuses them."""
        self.identify()
        return self._server.sent(self.request)

    def options(self) -> dict[str, Any]:
        """Return the sampler options that the server is sent."""
        return {name: value for name, value in self.sampler().items() if name not in self.refused}

    def logprobs_obstacle(self) -> str:
        """Return why log-probabilities cannot stand for replies, or "". A call may bring one up."""
        self.identify()
        return self._server.logprobs_obstacle(self.refused)

    def temperatures(self) -> tuple[float, float]:
        self.identify()
        return self._server.temperatures()

    def require_temperatures(self, temperatures: Sequence[float]) -> None:
        coldest, hottest = self.temperatures()
        for each in temperatures:
            if coldest == hottest != each:
                raise temperature_refused(
                    f"{printable(self.request.model)} takes no temperature", each
                )
            if each and not coldest <= each <= hottest:
                raise InputError(
                    f"the server at {self._server.address} cannot do T = {each:g}, only 0 "
                    f"and {coldest:g} to {hottest:g}; change run.temperatures"
                )
