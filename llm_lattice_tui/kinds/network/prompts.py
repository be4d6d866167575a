"""The prompts of a network: one for each situation, own label and arrangement of the list."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.base import seeds
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.study.preset.prompt import PromptSettings

# Stands for the list of an agent without neighbours.
NOBODY = "nothing"
_PLACEHOLDER = re.compile(r"\{(own|labels|neighbou?rs)\}")


class NetworkWording:
    """Writes prompts and reads replies. A label is given by its index."""

    def __init__(self, prompt: PromptSettings) -> None:
        self.prompt = prompt
        self.reader = Reader(prompt.labels, prompt.answer_pattern)
        # The own labels that make a difference to the prompt.
        self.owns = len(prompt.labels) if "{own}" in prompt.template else 1

    def listing(self, shown: Sequence[int]) -> str:
        prompt = self.prompt
        items = (prompt.item.replace("{label}", prompt.labels[label]) for label in shown)
        return prompt.separator.join(items) or NOBODY

    def write(self, own: int, shown: Sequence[int]) -> str:
        labels, listing = self.prompt.labels, self.listing(shown)
        values = {"own": labels[own], "labels": "/".join(labels)}
        return _PLACEHOLDER.sub(lambda found: values.get(found[1], listing), self.prompt.template)

    def read(self, reply: Reply) -> int | None:
        return self.reader.read(reply.text, cut_off=bool(reply.cut_off))


class Ask(NamedTuple):
    """One call, and the place of its reply in a policy."""

    situation: int
    own: int
    # The arrangement, or the sample.
    place: int
    question: Question
    # Tells independent replies to one prompt apart.
    number: int = 0


class Prompts:
    """The calls that measure a policy. No study's seed enters them, so all share the cache."""

    def __init__(self, prompt: PromptSettings, situations: Situations, arrangements: int) -> None:
        self.wording = NetworkWording(prompt)
        self.situations = situations
        # The number of arrangements that are asked, for each situation.
        self.asked = np.minimum(situations.arrangements, arrangements).astype(np.int64)

    def _shuffles(self, situation: int) -> Iterator[tuple[int, ...]]:
        counts = self.situations.counts[situation].tolist()
        shown = [label for label, count in enumerate(counts) for _ in range(count)]
        rng = random.Random(seeds.seed(counts))
        while True:
            rng.shuffle(shown)
            yield tuple(shown)

    @cached_property
    def greedy_asks(self) -> list[Ask]:
        """A call for log-probabilities for each distinct arrangement: all, or a sample."""
        lists = []
        for situation, count in enumerate(self.asked):
            distinct, shuffles = dict[tuple[int, ...], None](), self._shuffles(situation)
            while len(distinct) < count:
                distinct[next(shuffles)] = None
            lists += [(situation, place, shown) for place, shown in enumerate(distinct)]
        asks = [
            Ask(
                situation, own, place, question(self.wording.write(own, shown), 0.0, 0, tokens=True)
            )
            for situation, place, shown in lists
            for own in range(self.wording.owns)
        ]
        # Neighbours in this order start alike, which the server's prompt cache rewards.
        return sorted(asks, key=lambda ask: ask.question.prompt)

    def sample_asks(self, temperature: float, samples: int) -> Iterator[Ask]:
        """Yield so many calls for each situation, each with a fresh arrangement."""
        for situation in range(len(self.situations)):
            lists = [*zip(range(samples), self._shuffles(situation), strict=False)]
            for own in range(self.wording.owns):
                for place, shown in sorted(lists, key=lambda each: each[1]):
                    number = place if temperature else 0
                    asked = question(self.wording.write(own, shown), temperature, number)
                    yield Ask(situation, own, place, asked, number)


def question(prompt: str, temperature: float, number: int, *, tokens: bool = False) -> Question:
    return Question(prompt, temperature, seeds.seed(prompt, temperature, number, bits=31), tokens)
