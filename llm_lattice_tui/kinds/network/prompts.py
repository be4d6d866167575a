"""The prompts of a network: one for each situation, own label and arrangement of the list."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.agent import Ask, Draw, View
from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.agents.situations import CHECK_SAMPLES, Prompts
from llm_lattice_tui.base import seeds
from llm_lattice_tui.kinds.network.settings import NetworkSettings
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member

# Stands for the list of an agent without neighbours.
NOBODY = "nothing"
# The check against live replies takes so many prompts.
CHECK_PROMPTS = 16
_PLACEHOLDER = re.compile(r"\{(own|labels|neighbou?rs)\}")


class NetworkWording:
    """Writes one member's prompts and reads its replies. A label is given by its index."""

    def __init__(self, preset: Preset, member: Member) -> None:
        self.prompt = prompt = preset.prompt_of(member)
        self.reader = Reader(prompt.labels, prompt.answer_pattern)
        # The own labels that can make a difference. A function sees its own even if no text does.
        sees_own = "{own}" in prompt.template or member.agent.function
        self.owns = len(prompt.labels) if sees_own else 1

    def listing(self, shown: Sequence[int]) -> str:
        prompt = self.prompt
        items = (prompt.item.replace("{label}", prompt.labels[label]) for label in shown)
        return prompt.separator.join(items) or NOBODY

    def write(self, own: int, shown: Sequence[int]) -> str:
        labels, listing = self.prompt.labels, self.listing(shown)
        values = {"own": labels[own], "labels": "/".join(labels)}
        return _PLACEHOLDER.sub(lambda found: values.get(found[1], listing), self.prompt.template)

    def view(self, own: int, shown: Sequence[int]) -> View:
        labels = tuple(self.prompt.labels)
        peers = tuple(labels[label] for label in shown)
        return View(self.write(own, shown), labels, peers, labels[own], read=self.read)

    def read(self, reply: Reply) -> int | None:
        return self.reader.read(reply.text, cut_off=bool(reply.cut_off))


def ask(view: View, temperature: float, number: int) -> Ask:
    """Return the call for one reply. No study's seed enters it, so all studies share the cache."""
    seed = seeds.seed(view.prompt, temperature, number, bits=31)
    return Ask(view, Draw(temperature, seed, number))


class PlacedView(NamedTuple):
    """A view, with the place of its odds in a policy."""

    situation: int
    own: int
    arrangement: int
    view: View


class NetworkPrompts(Prompts):
    """What one member of a network is shown when its policy is measured."""

    RETRIED_MODES = ("auto", "sampled", "live")
    KEEPS_CHECKS = False

    def __init__(self, preset: Preset, member: Member, situations: Situations) -> None:
        self.preset, self.member = preset.of_member(member), member
        self.wording = NetworkWording(preset, member)
        self.situations = situations
        # The number of arrangements that are asked, for each situation.
        most = NetworkSettings.of(preset).arrangements
        self.asked = np.minimum(situations.arrangements, most).astype(np.int64)
        # A few prompts are asked more often, so that the check keeps its power.
        self.check_samples = CHECK_SAMPLES * CHECK_PROMPTS // min(CHECK_PROMPTS, self.view_count)

    def __len__(self) -> int:
        return len(self.situations) * self.wording.owns

    def _shuffles(self, situation: int) -> Iterator[tuple[int, ...]]:
        counts = self.situations.counts[situation].tolist()
        shown = [label for label, count in enumerate(counts) for _ in range(count)]
        rng = random.Random(seeds.seed(counts))
        while True:
            rng.shuffle(shown)
            yield tuple(shown)

    @cached_property
    def listed(self) -> list[PlacedView]:
        """A view for each distinct arrangement: all of them, or a sample."""
        found = []
        for situation, count in enumerate(self.asked):
            distinct, shuffles = dict[tuple[int, ...], None](), self._shuffles(situation)
            while len(distinct) < count:
                distinct[next(shuffles)] = None
            found += [
                PlacedView(situation, own, arrangement, self.wording.view(own, shown))
                for arrangement, shown in enumerate(distinct)
                for own in range(self.wording.owns)
            ]
        # Neighbours in this order start alike, which the server's prompt cache rewards.
        return sorted(found, key=lambda each: each.view.prompt)

    @property
    def first(self) -> View:
        """The view in the first situation of an agent with the most neighbours."""
        degrees = self.situations.counts.sum(axis=1)
        return self.wording.view(0, next(self._shuffles(int(degrees.argmax()))))

    def views(self) -> Iterator[View]:
        return (each.view for each in self.listed)

    @property
    def view_count(self) -> int:
        return int(self.asked.sum()) * self.wording.owns

    @cached_property
    def check_views(self) -> list[View]:
        return random.Random(0).sample([*self.views()], min(CHECK_PROMPTS, self.view_count))

    @property
    def longest(self) -> str:
        return self.wording.write(0, [0] * self.situations.degrees[-1])

    def check_asks(self, temperature: float, samples: int) -> Iterator[Ask]:
        return (ask(view, temperature, n) for view in self.check_views for n in range(samples))

    def sample_asks(self, temperature: float, samples: int) -> Iterator[Ask]:
        """Yield so many calls for each situation and own label, each with a fresh arrangement."""
        can_vary = self.member.can_vary(temperature)
        for situation in range(len(self.situations)):
            lists = [*zip(range(samples), self._shuffles(situation), strict=False)]
            for own in range(self.wording.owns):
                for number, shown in sorted(lists, key=lambda each: each[1]):
                    yield ask(self.wording.view(own, shown), temperature, number if can_vary else 0)
