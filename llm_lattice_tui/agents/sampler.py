"""Asking a model about some situations, through the cache."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

import numpy as np

from llm_lattice_tui import paths, seeds
from llm_lattice_tui.agents.situations import Situations
from llm_lattice_tui.apis import without_context
from llm_lattice_tui.arrays import Ints
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.progress import Progress, for_each


class Ask(NamedTuple):
    situation: int
    # None for a call that reads log-probabilities.
    temperature: float | None
    # Which reply to this situation it is; in a group, also which arrangement.
    sample: int


class Sampler:
    """Every reply is cached before it is used. `cached=False` needs no server, and only counts."""

    def __init__(
        self, preset: Preset, model: Model, situations: Situations, *, cached: bool = True
    ) -> None:
        self.situations = situations
        self._seed = preset.seed
        self._model = model
        name = "none"
        if cached:
            request = {**asdict(model.request), "model": None}  # the digest names the weights
            request["options"] = without_context(model.request.options)
            shape = preset.prompt.model_dump(include={"template", "labels", "item", "separator"})
            name = seeds.digest(asdict(model.identify()), request, shape, situations.size)[:32]
        self._cache = Journal(paths.cache_dir() / "replies" / f"{name}.journal")

    def token_asks(self) -> list[Ask]:
        return self._asks(None, self.situations.arrangements)

    def sample_asks(self, temperature: float, samples: int) -> list[Ask]:
        return self._asks(temperature, samples)

    def _asks(self, temperature: float | None, count: int) -> list[Ask]:
        # One situation's calls go together, since the server answers a repeated prompt faster.
        return [Ask(i, temperature, n) for i in range(len(self.situations)) for n in range(count)]

    def uncached(self, asks: Sequence[Ask]) -> int:
        return sum(self._key(ask) not in self._cache.replies for ask in asks)

    def seconds_per_call(self) -> float | None:
        """From the cached calls, if there are any."""
        times = [reply.seconds for reply in self._cache.replies.values()]
        return statistics.median(times) if times else None

    def prompt_tokens(self) -> list[int]:
        return [each.prompt_tokens for each in self._cache.replies.values() if each.prompt_tokens]

    def tally(self, asks: Sequence[Ask], progress: Progress) -> tuple[Ints, list[str]]:
        """[ask, (first label, second label, unusable)], and the replies."""
        for_each(partial(self.reply, progress=progress), asks, self._model.threads, progress)
        return self._tallied([self._cache.replies[self._key(ask)].text for ask in asks])

    def tally_afresh(self, asks: Sequence[Ask], progress: Progress) -> tuple[Ints, list[str]]:
        """The same from new calls, on seeds and arrangements that no measurement uses."""
        replies: dict[Ask, str] = {}

        def call(ask: Ask) -> None:
            replies[ask] = self._call(ask._replace(sample=-1 - ask.sample), progress).text
            progress.advance()

        for_each(call, asks, self._model.threads, progress)
        return self._tallied([replies[ask] for ask in asks])

    def _tallied(self, replies: list[str]) -> tuple[Ints, list[str]]:
        outcomes = [(1, -1, None).index(self.situations.wording.read(text)) for text in replies]
        return np.eye(3, dtype=np.int64)[outcomes], replies

    def reply(self, ask: Ask, progress: Progress) -> Reply:
        reply = self._cache.recall(self._key(ask), partial(self._call, ask, progress))
        progress.advance()
        return reply

    def _call(self, ask: Ask, progress: Progress) -> Reply:
        prompt = self.situations.prompt(ask.situation, ask.sample)
        # The server restarts its generator at each call, so a shared seed would correlate them.
        seed = seeds.seed(self._seed, prompt, self._key(ask), bits=31)
        # Log-probabilities are read at T = 0: a sampled end of text comes without them.
        question = Question(prompt, ask.temperature or 0.0, seed, ask.temperature is None)
        return self._model.ask(question, progress)

    def _key(self, ask: Ask) -> str:
        return f"{self.situations.name(ask.situation)} {ask.temperature!r} {ask.sample}"
