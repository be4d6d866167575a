"""A model on its servers: calls that are counted and retried, and replies that can be trusted.

A reply leaves `Model.ask` only once it is known to come from the model's own weights, and to be
no blank or error from a failing server. So whatever stores replies needs no check of its own.
"""

import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from llm_lattice_tui import paths, seeds
from llm_lattice_tui.apis import APIS, without_context
from llm_lattice_tui.errors import CallsSpent, InputError, RetryableError
from llm_lattice_tui.llm import generations
from llm_lattice_tui.llm.cache import ReplyCache
from llm_lattice_tui.llm.faults import symptom
from llm_lattice_tui.llm.host import Host, difference, differs_by_a_patch_at_most, same_series
from llm_lattice_tui.llm.references import References, text_change
from llm_lattice_tui.llm.retries import retried
from llm_lattice_tui.llm.server import Identity, Question, Refused, Reply, Request, Server
from llm_lattice_tui.llm.spot_check import SpotCheck
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.text import printable, quoted

# For so many seconds after a failure, a server is avoided and its blank replies are doubted.
LATELY = 30
# How often a blank must then come again before it counts as the model's own.
REPEATS_IN_DOUBT = 3
# How often a seed must give one other reply before the first is put down to the server.
CONFIRMATIONS = 8
WAIT_FOREVER = math.inf


@dataclass(frozen=True)
class Access:
    """How one command reaches its servers, and which stored replies it may use."""

    hosts: Sequence[str] = ()
    # Calls in flight on each server.
    in_flight: int = 4
    # How many seconds to wait for a server that went away.
    patience: float = 600
    max_calls: int | None = None
    # Whether no stored reply may be used.
    fresh: bool = False
    # Whether a gate rests on the result, so that only replies of identified weights may be used.
    gated: bool = False
    # The generation of the cache that this command begins, where it asks afresh.
    stamp: str = field(default_factory=generations.new_stamp)
    # What each spot check of this command found, by its file, so that none is paid for twice.
    spot_checks: dict[Path, str] = field(default_factory=dict)


class Budget:
    """The calls that may still be made, or None for any number. Models can share one."""

    def __init__(self, left: int | None) -> None:
        self.left = left
        self._lock = threading.Lock()

    def spend(self, calls: int) -> None:
        with self._lock:
            if self.left is not None:
                if self.left < calls:
                    raise CallsSpent("stopped at --max-calls; the same command continues the work")
                self.left -= calls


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

    def __init__(self, api: str, request: Request, access: Access, *, pinned: bool) -> None:
        """Check the request's options, but contact no server."""
        servers = open_servers(api, access.hosts)
        for server in servers:
            options = server.sampler(pinned=pinned, options=request.options)
        self.request = replace(request, options=options)
        self.threads = access.in_flight * len(servers)
        self.calls = 0
        self.budget = Budget(access.max_calls)
        # Replies that the app has paid for, to be used again when it saves its run as a study.
        self.heard: dict[Question, Reply] = {}
        # The fields that were refused when any reply in use was asked for.
        self.refused: Refused = {}
        self.access = access
        self._patience = access.patience
        self._hosts = [Host(server, request.model) for server in servers]
        self.servers, self._server = servers, servers[0]
        self._identity: Identity | None = None
        # The versions of the server after the first, under which the model answers as before.
        self._later_versions: list[str] = []
        self._cache: ReplyCache | None = None
        self._references: References | None = None
        self._generation: str | None = None
        # Set once the stored replies are known to be this model's, if its weights cannot tell.
        self._spot_check: SpotCheck | None = None
        self._stored_are_checked = False
        # Texts that read like errors, but proved to be the model's own.
        self._own_texts: set[str] = set()
        self._lock, self._version_lock = threading.RLock(), threading.Lock()

    @property
    def hosted(self) -> bool:
        """Whether calls are likely to be billed."""
        return self._server.bills(self.request.model)

    @property
    def cache(self) -> ReplyCache:
        """The cached replies of this model. The first use asks the server for its identity."""
        with self._lock:
            self._cache = self._cache or ReplyCache(self, self._cache_file(".journal"))
            return self._cache

    @property
    def references(self) -> References:
        with self._lock:
            self._references = self._references or References(self._cache_file(".references"))
            return self._references

    @property
    def identified(self) -> bool:
        """Whether a digest of the weights tells this model from every other."""
        self.identify()
        return all(host.server.gives_digest for host in self._hosts)

    @property
    def afresh(self) -> bool:
        """Whether no reply from before this command may be used."""
        return self.access.fresh or (self.access.gated and not self.identified)

    @property
    def generation(self) -> str:
        """The generation of the cache that is in use."""
        with self._lock:
            if self._generation is None:
                own = self.afresh
                self._generation = self.access.stamp if own else generations.latest(self._stem())
            return self._generation

    def keep_to(self, generation: str | None) -> None:
        """Use this generation of the cache from now on, or with None the latest."""
        with self._lock:
            if generation is None or generation != self._generation:
                self._generation, self._cache, self._references = generation, None, None
                self._spot_check, self._stored_are_checked = None, False

    def needs_spot_check(self) -> bool:
        """Return whether stored questions will be asked again before the cache is used."""
        if self.identified or self.afresh:
            return False
        return bool(self._sample(self._stem(), self.generation).replies)

    def check_stored(self, progress: Progress) -> str:
        """Begin a new cache if that was asked for, or if the model has changed. Call this first.

        A change is returned in words, and added to the remarks.
        """
        if self._stored_are_checked:
            return ""
        remark = ""
        if self.afresh:
            generations.make_latest(self._stem(), self.generation)
        elif change := self.change_since(self.generation, self.identify().server_version, progress):
            remark = f"{change}, so a new cache begins."
            progress.remarks.append(remark)
            generations.make_latest(self._stem(), stamp := generations.new_stamp())
            self.keep_to(stamp)
        self.trust_stored()
        return remark

    def trust_stored(self) -> None:
        """Take the stored replies for this model's own, with no further check."""
        if not self.identified:
            self._spot_check = self._sample(self._stem(), self.generation)
            self.access.spot_checks.setdefault(self._cache_file(".sample"), "")
        self._stored_are_checked = True

    def change_since(self, generation: str, version: str, progress: Progress) -> str:
        """Return how a model without a digest has changed since a generation of its cache, or "".

        `version` is that of the server under which the generation began.
        """
        if self.identified or self.afresh:
            return ""
        stem, found = self._stem(version), self.access.spot_checks
        if (file := generations.file_of(stem, generation, ".sample")) not in found:
            try:
                found[file] = self._sample(stem, generation).change(
                    lambda question: self._ask_again(self._hosts[0], question, progress)
                )
            except CallsSpent:
                raise CallsSpent(
                    "stopped at --max-calls before the stored replies were checked against the "
                    "model, as they are each time where the server gives no digest; allow more"
                ) from None
        name = printable(self.request.model)
        return found[file] and f"{name} answers differently than before ({found[file]})"

    def _sample(self, stem: Path, generation: str) -> SpotCheck:
        sample = SpotCheck(generations.file_of(stem, generation, ".sample"))
        # Version 0.2 kept only references.
        sample.include(References(generations.file_of(stem, generation, ".references")).replies)
        return sample

    def _cache_file(self, suffix: str) -> Path:
        return generations.file_of(self._stem(), self.generation, suffix)

    def _stem(self, version: str | None = None) -> Path:
        """Return the start of the names of the cache's files, under this version of the server."""
        identity = asdict(self.identify()) | ({"server_version": version} if version else {})
        options = without_context(self._server.sent(self.request))
        # The digest names the weights, whatever the model is called.
        sent = asdict(self.request) | {"model": None, "options": options}
        return paths.cache_dir() / "replies" / seeds.digest(identity, sent)[:32]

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

    def continue_from(self, provenance: Mapping[str, Any]) -> None:
        """Take on the identity in a study's provenance, if at most a patch upgrade lies between.

        The study then keeps its cache. `check_version` runs before any new reply is used.
        """
        now = self.identify()
        held = Identity(**{key: str(provenance.get(key, "")) for key in asdict(now)})
        if held.digest != now.digest and self._server.doubt:
            raise self._server.doubt
        if differs_by_a_patch_at_most(held, now):
            if held != now:
                self._identity = held
                self.keep_to(None)
            self._later_versions = list(provenance.get("later_server_versions", []))
            self.refused = self.refused | provenance.get("refused_fields", {})

    @property
    def identity_in_doubt(self) -> bool:
        """Whether the server would not describe the model, so that its digest may be off."""
        return self._server.doubt is not None

    def version_is_new(self) -> bool:
        """Return whether a server runs a version under which the model has not been checked."""
        return any(map(self._is_new, self._hosts))

    def _is_new(self, host: Host) -> bool:
        first = self.identify().server_version
        return host.identity.server_version not in (first, *self._later_versions)

    def check_version(self, progress: Progress) -> None:
        """Raise unless the model answers as before on each server that was upgraded."""
        for host in self._hosts:
            self._check_version(host, progress)

    def _ask_again(self, host: Host, question: Question, progress: Progress) -> Reply:
        """Return a reply that is only compared with a stored one."""
        progress.check()
        return retried(lambda: self._trusted(host, question), self._patience, progress)

    def _check_version(self, host: Host, progress: Progress) -> None:
        with self._version_lock:
            if not self._is_new(host):
                return
            old, new = self.identify(), host.identity
            if not same_series(old, new):
                problem = "that is more than a patch upgrade"
            elif not self.references.replies:
                problem = "the cache holds no earlier reply to compare its answers with"
            elif change := self.references.change(lambda q: self._ask_again(host, q, progress)):
                problem = f"the model answers differently: {change}"
            else:
                self._later_versions = [*self._later_versions, new.server_version]
                progress.remarks.append(
                    f"The server went from {printable(old.server_version)} to "
                    f"{printable(new.server_version)}. The model answers as before."
                )
                return
        raise InputError(
            f"the server at {host.server.address} went from {printable(old.server_version)} to "
            f"{printable(new.server_version)}, and {problem}. Go back to "
            f"{printable(old.server_version)} to continue, or start again with another --out"
        )

    def ask(self, question: Question, progress: Progress) -> Reply:
        """Return a new reply, past the cache. A call that fails is tried again."""
        progress.check()
        with self._lock:
            if question in self.heard:
                self.calls += 1
                return self.note(self.heard[question])

        def ask_once() -> Reply:
            with self._least_busy() as host:
                host.require_same_weights(since=host.failed_at)
                self._check_version(host, progress)
                reply = self._trusted(host, question)
                self._check_version(host, progress)
                return reply

        self.identify()
        reply = retried(ask_once, self._patience, progress)
        # A reply must not vouch for a cache that an earlier model may have filled.
        if self._stored_are_checked or self.identified:
            self.references.offer(question, reply)
        if self._spot_check:
            self._spot_check.offer(question, reply)
        return self.note(reply)

    def note(self, reply: Reply) -> Reply:
        """Note for the provenance which fields were refused for a reply in use, and return it."""
        if reply.refused:
            with self._lock:
                self.refused = self.refused | reply.refused
        return reply

    @contextmanager
    def _least_busy(self) -> Iterator[Host]:
        with self._lock:
            lately = time.monotonic() - LATELY
            host = min(self._hosts, key=lambda each: (max(each.failed_at, lately), each.busy))
            host.busy += 1
        try:
            yield host
        except RetryableError:
            host.failed_at = time.monotonic()
            raise
        finally:
            with self._lock:
                host.busy -= 1

    def _trusted(self, host: Host, question: Question) -> Reply:
        """Return a reply, which is blank or reads like an error only if the model meant it."""
        reply = self._call(host, question)
        if not (sign := self._symptom(reply, question)) or reply.text in self._own_texts:
            return reply
        seeded = host.server.obeys_seed() and not host.varies
        self._require_working(host, sign, seeded=seeded)
        # The server works now, but may have recovered only just.
        if time.monotonic() - host.garbled_at.get(sign, -math.inf) < LATELY:
            for _ in range(REPEATS_IN_DOUBT):
                reply = self._call(host, question)
                if not self._symptom(reply, question):
                    return reply
        elif seeded or not (question.temperature or host.varies):
            reply = self._repeatable(host, question, reply)
        if reply.text.strip() and self._symptom(reply, question):
            self._own_texts.add(reply.text)
        return reply

    def _symptom(self, reply: Reply, question: Question) -> str:
        return symptom(reply, f"{self.request.system} {question.prompt}")

    def _require_working(self, host: Host, sign: str, *, seeded: bool) -> None:
        """Raise unless the server, which just gave a suspect reply, answers a control question."""
        signs = [sign]
        for control in self.references.controls(seeded=seeded):
            answer = self._call(host, control)
            signs.append(self._symptom(answer, control))
            if not signs[-1]:
                return
        host.garbled_at |= dict.fromkeys(signs, time.monotonic())
        sent = quoted(answer.text, 100) if answer.text.strip() else "blank replies"
        raise RetryableError(
            f"the server at {host.server.address} sends {sent} whatever it is asked. None of "
            "that is kept; see its log or restart it, and run the same command again"
        )

    def _repeatable(self, host: Host, question: Question, first: Reply) -> Reply:
        """Return the reply that the question's seed fixes, or the first where it fixes none.

        Another draw in place of a suspect one would make the model's own such replies look rarer.
        """
        second = self._call(host, question)
        if not text_change(first, second):
            return first
        for _ in range(CONFIRMATIONS):
            if text_change(second, self._call(host, question)):
                host.varies = True
                return first
        return second

    def _call(self, host: Host, question: Question) -> Reply:
        """Make one call within the budget, and check the weights after it."""
        self.budget.spend(1)
        try:
            reply = host.server.ask(self.request, question)
        except RetryableError:
            self.budget.spend(-1)
            raise
        arrived = time.monotonic()
        with self._lock:
            self.calls += 1
        host.require_same_weights(since=arrived)
        return reply

    def provenance(self) -> dict[str, Any]:
        return {**asdict(self.identify()), "options": self.options(), **self.changes()}

    def changes(self) -> dict[str, Any]:
        """Return the part of the provenance that calls have added. Most studies have none."""
        changes: dict[str, Any] = {}
        if self.refused:
            changes |= {"options": self.options(), "refused_fields": self.refused}
        if self._later_versions:
            changes["later_server_versions"] = self._later_versions
        return changes

    def options(self) -> dict[str, Any]:
        """Return the sampler options that the server is sent."""
        self.identify()
        sent = self._server.sent(self.request)
        return {name: value for name, value in sent.items() if name not in self.refused}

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
            if each and not coldest <= each <= hottest:
                raise InputError(
                    f"the server at {self._server.address} cannot do T = {each:g}, only 0 "
                    f"and {coldest:g} to {hottest:g}; change run.temperatures"
                )
