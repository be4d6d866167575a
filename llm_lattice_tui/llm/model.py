"""A model on its servers: calls that are counted, retried and sent to the same weights."""

import math
import os
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from llm_lattice_tui import seeds
from llm_lattice_tui.apis import APIS
from llm_lattice_tui.errors import CallsSpent, InputError, RetryableError, ServerAway, ServerError
from llm_lattice_tui.llm.cache import ReplyCache
from llm_lattice_tui.llm.server import Identity, Question, Reply, Request, Server
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.text import quoted

if TYPE_CHECKING:
    from tenacity import RetryCallState

# Tries for a call that a reachable server fails.
ATTEMPTS = 6
# In seconds. Each wait before a retry is twice the last.
FIRST_WAIT, LONGEST_WAIT = 0.25, 10
# A model can be pulled again under a running study, with no sign in its replies.
RECHECK_SECONDS = 30


@dataclass(frozen=True)
class Access:
    """How this machine reaches its servers. None of it changes a result."""

    hosts: Sequence[str] = ()
    # Calls in flight on each server.
    in_flight: int = 4
    # How many seconds to wait for a server that went away.
    patience: float = 600
    max_calls: int | None = None


WAIT_FOREVER = math.inf


def open_servers(api: str, hosts: Sequence[str]) -> list[Server]:
    kind = getattr(import_module(f"{__package__}.{api}"), APIS[api].server)
    return [kind(host) for host in [*dict.fromkeys(hosts)] or (None,)]


def model_names(api: str, hosts: Sequence[str]) -> list[str]:
    """Return the names of the models on the first server."""
    return sorted(name.removesuffix(":latest") for name in open_servers(api, hosts)[0].models())


def addresses(api: str, hosts: Sequence[str]) -> list[str]:
    """Return the hosts, or the one that the environment names if there are none."""
    return [*hosts] or [os.environ.get(APIS[api].host) or open_servers(api, ())[0].address]


def key_fingerprint(api: str) -> str:
    """Return a short hash that tells one key from another without giving it away."""
    key = os.environ.get(APIS[api].key)
    return seeds.digest("key", key)[:12] if key else ""


@dataclass
class _Host:
    server: Server
    busy: int = 0
    failed_at: float = -math.inf
    checked_at: float = -math.inf


class Model:
    def __init__(self, api: str, request: Request, access: Access, *, pinned: bool) -> None:
        """Check the request's options, but contact no server."""
        servers = open_servers(api, access.hosts)
        for server in servers:
            options = server.sampler(pinned=pinned, options=request.options)
        self.request = replace(request, options=options)
        self.threads = access.in_flight * len(servers)
        self.calls = 0
        self.calls_left = access.max_calls
        # Replies that the app has paid for, to be used again when it saves its run as a study.
        self.heard: dict[Question, Reply] = {}
        self._access = access
        self._hosts = [_Host(server) for server in servers]
        self._lock = threading.Lock()
        self._identity: Identity | None = None

    @property
    def hosted(self) -> bool:
        """Whether calls are likely to be billed."""
        return self._hosts[0].server.hosted

    @cached_property
    def cache(self) -> ReplyCache:
        """The cached replies of this model. The first use asks the server for its identity."""
        return ReplyCache(self)

    def identify(self) -> Identity:
        """Return the identity. Each server is asked once, so a wrong address fails at once."""
        if self._identity is None:
            first, *others = self._hosts
            identity = first.server.identify(self.request.model)
            for host in others:
                if change := difference(identity, host.server.identify(self.request.model)):
                    raise InputError(
                        f"{first.server.address} and {host.server.address} do not serve the same "
                        f"model: {change}. Pull it again and use one server version on both"
                    )
            for host in self._hosts:
                host.checked_at = time.monotonic()
            self._identity = identity
        return self._identity

    def ask(self, question: Question, progress: Progress) -> Reply:
        """Return a new reply, past the cache. A call that fails is tried again."""
        from tenacity import Retrying, retry_if_exception_type

        failures = 0

        def give_up(state: "RetryCallState") -> bool:
            nonlocal failures
            failure = state.outcome.exception() if state.outcome else None
            progress.notice = f"Waiting, because {failure}"
            if isinstance(failure, ServerAway):
                return (state.seconds_since_start or 0) > self._access.patience
            failures += 1
            return failures >= ATTEMPTS

        retrying = Retrying(
            retry=retry_if_exception_type(RetryableError),
            stop=give_up,
            wait=_wait,
            sleep=progress.sleep,
            reraise=True,
        )
        progress.check()
        with self._lock:
            if question in self.heard:
                self.calls += 1
                return self.heard[question]
            if self.calls_left is not None:
                if self.calls_left <= 0:
                    raise CallsSpent("stopped at --max-calls; the same command continues the work")
                self.calls_left -= 1
        reply = retrying(self._ask_once, question)
        progress.notice = ""
        return reply

    def _ask_once(self, question: Question) -> Reply:
        identity = self.identify()
        with self._lock:
            # The least busy server; one that failed lately comes last.
            lately = time.monotonic() - RECHECK_SECONDS
            host = min(self._hosts, key=lambda each: (max(each.failed_at, lately), each.busy))
            host.busy += 1
        try:
            if time.monotonic() - host.checked_at > RECHECK_SECONDS:
                if change := difference(identity, host.server.identify(self.request.model)):
                    raise ServerError(
                        f"the model at {host.server.address} changed under the running study: "
                        f"{change}. Restore it to continue, or start again in another folder"
                    )
                host.checked_at = time.monotonic()
            reply = host.server.ask(self.request, question)
        except RetryableError:
            host.failed_at, host.checked_at = time.monotonic(), -math.inf
            raise
        finally:
            with self._lock:
                host.busy -= 1
        with self._lock:
            self.calls += 1
        return reply

    def provenance(self) -> dict[str, Any]:
        return {**asdict(self.identify()), "options": self.options()}

    def options(self) -> dict[str, Any]:
        """Return the sampler options that the server is sent."""
        self.identify()
        return self._hosts[0].server.sent(self.request)

    def logprobs_obstacle(self) -> str:
        self.identify()
        return self._hosts[0].server.logprobs_obstacle()

    def temperatures(self) -> tuple[float, float]:
        self.identify()
        return self._hosts[0].server.temperatures()

    def require_temperatures(self, temperatures: Sequence[float]) -> None:
        coldest, hottest = self.temperatures()
        for each in temperatures:
            if each and not coldest <= each <= hottest:
                raise InputError(
                    f"the server at {self._hosts[0].server.address} cannot do T = {each:g}, only 0 "
                    f"and {coldest:g} to {hottest:g}; change run.temperatures"
                )


def _wait(state: "RetryCallState") -> float:
    from tenacity import wait_exponential

    backoff = wait_exponential(multiplier=FIRST_WAIT, max=LONGEST_WAIT)(state)
    failure = state.outcome.exception() if state.outcome else None
    return max(backoff, failure.retry_after if isinstance(failure, ServerAway) else 0)


def difference(old: Identity, new: Identity) -> str:
    return "; ".join(
        f"{key.replace('_', ' ')} {quoted(value, 20)} against {quoted(getattr(new, key), 20)}"
        for key, value in asdict(old).items()
        if value != getattr(new, key)
    )
