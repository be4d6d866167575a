"""Asking a model about some situations, through the cache."""

import statistics
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.situations import Situations
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.base.progress import Progress, for_each
from llm_lattice_tui.llm.cache import Draw
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.llm.server import Question, Reply


class Ask(NamedTuple):
    situation: int
    # None for a call that reads log-probabilities.
    temperature: float | None
    # Which reply to this situation it is; in a group, also which arrangement.
    sample: int


class Sampler:
    """Asks for replies and counts the labels in them. Each reply is cached before it is used.

    With `cached=False` it needs no server, and can only count the calls that would be needed.
    """

    def __init__(self, model: Model, situations: Situations, *, cached: bool = True) -> None:
        self.situations = situations
        self.model = model
        self._cache = model.cache if cached else None
        self._used: dict[Ask, Reply] = {}

    @property
    def replies(self) -> list[Reply]:
        """The replies that have been used so far."""
        return [*self._used.values()]

    def token_asks(self) -> list[Ask]:
        return self._asks(None, self.situations.arrangements)

    def sample_asks(self, temperature: float, samples: int) -> list[Ask]:
        return self._asks(temperature, samples)

    def _asks(self, temperature: float | None, count: int) -> list[Ask]:
        # One situation's calls go together, since the server answers a repeated prompt faster.
        return [Ask(i, temperature, n) for i in range(len(self.situations)) for n in range(count)]

    def uncached(self, asks: Sequence[Ask]) -> int:
        """Return how many of these would need a call."""
        # A large group's prompts are slow to write, so look only where a measurement has begun.
        begun = {None if draw.want_tokens else draw.temperature for draw, _ in self._first_replies}
        return sum(
            ask.temperature not in begun
            or self.model.cache.find(self._question(ask), ask.sample) is None
            for ask in asks
        )

    def seconds_per_call(self) -> float | None:
        """Return the median time of the cached calls in these situations, if there are any."""
        times = [reply.seconds for reply in self._known_replies()]
        return statistics.median(times) if times else None

    def prompt_tokens(self) -> list[int]:
        """Return the lengths of cached prompts in these situations, as the server counted them."""
        return [reply.prompt_tokens for reply in self._known_replies() if reply.prompt_tokens]

    def _known_replies(self) -> list[Reply]:
        first = [reply for _, reply in self._first_replies]
        return [*first, *self._used.values()]

    @cached_property
    def _first_replies(self) -> list[tuple[Draw, Reply]]:
        """The cached replies to the first prompt of each situation."""
        if self._cache is None:
            return []
        prompts = (self.situations.prompt(index, 0) for index in range(len(self.situations)))
        return [found for prompt in prompts for found in self._cache.replies_to(prompt).items()]

    def tally(self, asks: Sequence[Ask], progress: Progress) -> tuple[Ints, list[Reply]]:
        """Return counts by [ask, (first label, second label, unusable)], and the replies."""
        for_each(lambda ask: self.reply(ask, progress), asks, self.model.threads, progress)
        return self._tallied([self._used[ask] for ask in asks])

    def tally_afresh(self, asks: Sequence[Ask], progress: Progress) -> tuple[Ints, list[Reply]]:
        """Return the same from new calls, on seeds and arrangements that no measurement uses."""
        replies: dict[Ask, Reply] = {}

        def call(ask: Ask) -> None:
            question = self._question(ask._replace(sample=-1 - ask.sample))
            replies[ask] = self.model.ask(question, progress)
            progress.advance()

        for_each(call, asks, self.model.threads, progress)
        return self._tallied([replies[ask] for ask in asks])

    def _tallied(self, replies: list[Reply]) -> tuple[Ints, list[Reply]]:
        outcomes = [(1, -1, None).index(self.situations.wording.read(reply)) for reply in replies]
        return np.eye(3, dtype=np.int64)[outcomes], replies

    def reply(self, ask: Ask, progress: Progress) -> Reply:
        """Return the reply from the cache, or else from the model."""
        reply = self._used.get(ask)
        if reply is None:
            reply = self.model.cache.reply(self._question(ask), ask.sample, progress)
        self._used[ask] = reply
        progress.advance()
        return reply

    def _question(self, ask: Ask) -> Question:
        return question_of(self.situations, ask)


def question_of(situations: Situations, ask: Ask) -> Question:
    prompt = situations.prompt(ask.situation, ask.sample)
    name = f"{situations.name(ask.situation)} {ask.temperature!r} {ask.sample}"
    # The server restarts its generator at each call, so a shared seed would correlate them.
    seed = seeds.seed(situations.preset.seed, prompt, name, bits=31)
    # Log-probabilities are read at T = 0: a sampled end of text comes without them.
    return Question(prompt, ask.temperature or 0.0, seed, ask.temperature is None)
