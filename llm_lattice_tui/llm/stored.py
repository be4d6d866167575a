"""What is stored of one model's replies, and whether those are still the model's own."""

import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from llm_lattice_tui.base import paths, seeds
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import CallsSpent
from llm_lattice_tui.llm import generations
from llm_lattice_tui.llm.apis import without_context
from llm_lattice_tui.llm.cache import Numbered, ReplyCache
from llm_lattice_tui.llm.exchanges import Exchanges, change_beyond_chance, spread_out, the_first
from llm_lattice_tui.llm.server import Question, Reply

if TYPE_CHECKING:
    from llm_lattice_tui.llm.model import Model


class StoredReplies:
    """One generation of a model's cache, with the exchanges that it is checked by."""

    def __init__(self, model: "Model", lock: "threading.RLock") -> None:
        self._model = model
        self._access = model.access
        self._lock = lock
        self._generation: str | None = None
        self._cache: ReplyCache | None = None
        self._references: Exchanges | None = None
        # Set once the stored replies are known to be this model's, if its weights cannot tell.
        self._spot_check: Exchanges | None = None
        self._are_checked = False
        # Gives replies that are kept elsewhere, which the cache takes in as it is opened.
        self.inherited: Callable[[], Numbered] = tuple

    @property
    def cache(self) -> ReplyCache:
        with self._lock:
            if self._cache is None:
                self._cache = ReplyCache(self._model, self._file(".journal"), self.inherited())
            return self._cache

    @property
    def references(self) -> Exchanges:
        """The model's first replies, against which an upgraded server is checked."""
        with self._lock:
            self._references = self._references or Exchanges(self._file(".references"), the_first)
            return self._references

    @property
    def afresh(self) -> bool:
        """Whether no reply from before this command may be used."""
        return self._access.fresh or (self._access.gated and not self._model.identified)

    @property
    def generation(self) -> str:
        """The generation of the cache that is in use."""
        with self._lock:
            if self._generation is None:
                own = self.afresh
                self._generation = self._access.stamp if own else generations.latest(self._stem())
            return self._generation

    def keep_to(self, generation: str | None) -> None:
        """Use this generation of the cache from now on, or with None the latest."""
        with self._lock:
            if generation is None or generation != self._generation:
                self._generation, self._cache, self._references = generation, None, None
                self._spot_check, self._are_checked = None, False

    def needs_spot_check(self) -> bool:
        """Return whether stored questions will be asked again before the cache is used."""
        if self._model.identified or self.afresh:
            return False
        return bool(self._sample(self._stem(), self.generation).replies)

    def check(self, progress: Progress) -> str:
        """Begin a new cache if that was asked for, or if the model has changed. Call this first.

        A change is returned in words, and added to the remarks.
        """
        if self._are_checked:
            return ""
        remark, version = "", self._model.identify().server_version
        if self.afresh:
            generations.make_latest(self._stem(), self.generation)
        elif change := self.change_since(self.generation, version, progress):
            remark = f"{change}, so a new cache begins."
            progress.remarks.append(remark)
            generations.make_latest(self._stem(), stamp := generations.new_stamp())
            self.keep_to(stamp)
        self.trust()
        return remark

    def trust(self) -> None:
        """Take the stored replies for this model's own, with no further check."""
        if not self._model.identified:
            self._spot_check = self._sample(self._stem(), self.generation)
            self._access.spot_checks.setdefault(self._file(".sample"), "")
        self._are_checked = True

    def change_since(self, generation: str, version: str, progress: Progress) -> str:
        """Return how a model without a digest has changed since a generation of its cache, or "".

        `version` is that of the server under which the generation began.
        """
        if self._model.identified or self.afresh:
            return ""
        stem, found = self._stem(version), self._access.spot_checks
        if (file := generations.file_of(stem, generation, ".sample")) not in found:
            try:
                ask = partial(self._model.ask_again, progress=progress)
                found[file] = change_beyond_chance(self._sample(stem, generation).replies, ask)
            except CallsSpent:
                raise CallsSpent(
                    "stopped at --max-calls before the stored replies were checked against the "
                    "model, as they are each time where the server gives no digest; allow more"
                ) from None
        name = printable(self._model.request.model)
        return found[file] and f"{name} answers differently than before ({found[file]})"

    def offer(self, question: Question, reply: Reply) -> None:
        """Keep a new reply whole, if later checks need it."""
        # A reply must not vouch for a cache that an earlier model may have filled.
        if self._are_checked or self._model.identified:
            self.references.offer(question, reply)
        if self._spot_check:
            self._spot_check.offer(question, reply)

    def _sample(self, stem: Path, generation: str) -> Exchanges:
        file = partial(generations.file_of, stem, generation)
        sample = Exchanges(file(".sample"), spread_out)
        # Version 0.2 kept only references.
        sample.include(Exchanges(file(".references"), the_first).replies.items())
        return sample

    def _file(self, suffix: str) -> Path:
        return generations.file_of(self._stem(), self.generation, suffix)

    def _stem(self, version: str | None = None) -> Path:
        """Return the start of the names of the cache's files, under this version of the server."""
        identity = asdict(self._model.identify()) | ({"server_version": version} if version else {})
        options = without_context(self._model.sampler())
        # The digest names the weights, whatever the model is called.
        sent = asdict(self._model.request) | {"model": None, "options": options}
        folder = paths.cache_dir() / "replies"
        own = seeds.digest(identity, sent)[:32]
        if len(self._model.digests) == 1:
            return folder / own
        # The cache may lie under another digest of the same weights.
        held = {path.name[:32] for path in folder.glob("*")}
        others = (seeds.digest(identity | {"digest": d}, sent)[:32] for d in self._model.digests)
        return folder / next((name for name in chain([own], others) if name in held), own)
