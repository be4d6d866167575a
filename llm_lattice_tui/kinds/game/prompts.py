"""The prompts of a game: one for each memory and each order of the listed words."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from llm_lattice_tui.agents.agent import Ask, Draw, View
from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.agents.situations import CHECK_SAMPLES, Prompts
from llm_lattice_tui.base import seeds
from llm_lattice_tui.kinds.game.memory import Memory, agreeing, all_memories, count_memories
from llm_lattice_tui.kinds.game.settings import GameSettings
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member

REWARD, PENALTY = 100, -50
# The check against live replies takes so many prompts, where there are as many.
CHECK_PROMPTS = 16
_PLACEHOLDER = re.compile(r"\{(options|history|round|score)\}")


def balanced_orders(words: int) -> list[tuple[int, ...]]:
    """Return few orders in which each word has each place, and precedes each other, equally often.

    They are the rows of Williams's Latin square: one for each word, or two if those are odd.
    """
    first = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(words)]
    rows = [tuple((word + shift) % words for word in first) for shift in range(words)]
    return [*dict.fromkeys([*rows, *(row[::-1] for row in rows)])]


def ask(view: View, temperature: float, number: int) -> Ask:
    """Return the call for one reply. No study's seed enters it, so all studies share the cache."""
    seed = seeds.seed(view.prompt, temperature, number, bits=31)
    return Ask(view, Draw(temperature, seed, number))


class GamePrompts(Prompts):
    """Writes one member's prompts, and reads its replies."""

    RETRIED_MODES = ("auto", "sampled", "live")
    KEEPS_CHECKS = False

    def __init__(self, preset: Preset, member: Member) -> None:
        self.preset, self.member = preset.of_member(member), member
        self.labels = tuple(preset.prompt.labels)
        self.length = GameSettings.of(preset).memory
        self.orders = balanced_orders(len(self.labels))
        self._reader = Reader(self.labels, preset.prompt.answer_pattern)
        # A few prompts are asked more often, so that the check keeps its power.
        self.check_samples = CHECK_SAMPLES * CHECK_PROMPTS // len(self.check_views)

    def write(self, memory: Memory, order: Sequence[int]) -> str:
        labels = self.labels
        payoffs = [REWARD if own == partner else PENALTY for own, partner in memory]
        lines = ["This is the history of choices in past rounds:"] if memory else []
        for index, (own, partner) in enumerate(memory):
            words = f"'Player 1': {labels[own]}, 'Player 2': {labels[partner]}"
            lines.append(f"{{'round': {index + 1}, {words}, 'payoff': {payoffs[index]}}}")
        values = {
            "options": ", ".join(labels[word] for word in order),
            "history": "\n".join(lines),
            "round": str(len(memory) + 1),
            "score": str(sum(payoffs)),
        }
        return _PLACEHOLDER.sub(lambda found: values[found[1]], self.preset.prompt.template)

    def view(self, memory: Memory, order: Sequence[int]) -> View:
        """Return what an agent is shown. Its peers are the partners that it remembers."""
        labels = self.labels
        history = tuple((labels[own], labels[partner]) for own, partner in memory)
        return View(
            self.write(memory, order),
            labels,
            peers=tuple(partner for _, partner in history),
            own=history[-1][0] if history else None,
            history=history,
            read=self.read,
        )

    def views_of(self, memory: Memory) -> list[View]:
        """Return a view for each order, or just one if the template does not list the words."""
        views = (self.view(memory, order) for order in self.orders)
        return [*{view.prompt: view for view in views}.values()]

    def read(self, reply: Reply) -> int | None:
        return self._reader.read(reply.text, cut_off=bool(reply.cut_off))

    def __len__(self) -> int:
        return min(count_memories(len(self.labels), self.length), 2**62)

    def views(self) -> Iterator[View]:
        for memory in all_memories(len(self.labels), self.length):
            yield from self.views_of(memory)

    @property
    def view_count(self) -> int:
        return len(self) * len(self.views_of(()))

    @cached_property
    def check_views(self) -> list[View]:
        """Memories that nearly every study meets. The longest comes first, to try the context."""
        last = len(self.labels) - 1
        memories: list[Memory] = [agreeing(0, self.length), agreeing(last, self.length), ()]
        memories += [((own, partner),) for own in (0, last) for partner in (0, last)]
        memories.append(((0, last), (last, 0))[: self.length])
        orders = self.orders[0], self.orders[0][::-1]
        views = (self.view(memory, order) for memory in memories for order in orders)
        return [*{view.prompt: view for view in views}.values()]

    def check_asks(self, temperature: float, samples: int) -> Iterator[Ask]:
        return (ask(view, temperature, n) for view in self.check_views for n in range(samples))

    def samples_of(self, view: View, temperature: float, samples: int) -> list[Ask]:
        """Return one view's part of the so many calls that a memory gets."""
        count = -(-samples // len(self.orders)) if self.member.can_vary(temperature) else 1
        return [ask(view, temperature, number) for number in range(count)]

    def sample_asks(self, temperature: float, samples: int) -> Iterator[Ask]:
        for view in self.views():
            yield from self.samples_of(view, temperature, samples)
