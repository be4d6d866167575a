"""Writing the prompt of a crowd with two labels, and reading its replies as spins."""

import random
import string
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from llm_lattice_tui.agents.agent import View
from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.base.text import shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.prompt import PLACEHOLDER, PromptSettings

# In characters.
MAX_PROMPT = 10_000_000
# The spin that each reading of a reply stands for.
SPINS = {0: 1, 1: -1, None: None}

_NAME_LETTERS = string.ascii_letters + string.digits
MOST_REPLIES = 8
# In characters.
MAX_TEXT = 200


class Wording:
    """The prompt and the reader of a crowd with two labels, of which the first is the spin +1."""

    def __init__(self, prompt: PromptSettings) -> None:
        self.prompt = prompt
        self.reader = Reader(prompt.labels, prompt.answer_pattern)

    def label(self, spin: int) -> str:
        return self.prompt.labels[0 if spin > 0 else 1]

    def require_room(self, neighbours: int) -> None:
        """Refuse a prompt that would be too long to write."""
        prompt = self.prompt
        item = len(prompt.item) + prompt.item.count("{label}") * max(map(len, prompt.labels))
        lists = len(PLACEHOLDER.findall(prompt.template))
        if (length := lists * neighbours * (item + len(prompt.separator))) > MAX_PROMPT:
            raise InputError(
                f"a prompt that lists {neighbours:,} agents would take up to {length:,} "
                f"characters, and the limit is {MAX_PROMPT:,}; shorten prompt.item"
            )

    def listing(self, spins: Iterable[int], rng: random.Random | None = None) -> str:
        """Return the list of neighbours. With `rng`, each `{name}` becomes a fresh random name."""
        items = [self.prompt.item.replace("{label}", self.label(spin)) for spin in spins]
        if rng:
            names: dict[str, None] = {}
            labels = {label.casefold() for label in self.prompt.labels}
            while len(names) < len(items):
                name = "".join(rng.choices(_NAME_LETTERS, k=3))
                if name.casefold() not in labels:
                    names[name] = None
            items = [item.replace("{name}", name) for item, name in zip(items, names, strict=True)]
        return self.prompt.separator.join(items)

    def around(self, listing: str) -> str:
        return PLACEHOLDER.sub(lambda _: listing, self.prompt.template)

    def write(self, spins: Iterable[int], rng: random.Random | None = None) -> str:
        return self.around(self.listing(spins, rng))

    def view(self, prompt: str, spins: Iterable[int], number: int = 0) -> View:
        """Return the view of an agent who is shown these spins in this prompt."""
        options, peers = tuple(self.prompt.labels), tuple(map(self.label, spins))
        return View(prompt, options, peers, number=number, read=self.option)

    def option(self, reply: Reply) -> int | None:
        """Return the index of the label that the reply gives, or None if it is unusable."""
        return self.reader.read(reply.text, cut_off=bool(reply.cut_off))

    def read(self, reply: Reply) -> int | None:
        """Return the spin that the reply gives as its answer, or None if it is unusable."""
        return SPINS[self.option(reply)]


@dataclass(frozen=True)
class CommonReply:
    """One text that the model gave. The fields are the keys of the JSON output."""

    text: str
    count: int
    # The label, or None if the reply is unusable.
    read_as: str | None = None


def commonest(replies: Iterable[Reply], wording: Wording) -> list[CommonReply]:
    """Return the commonest replies, with at least one of each reading that occurs."""
    counts = Counter((shortened(each.text, MAX_TEXT), wording.read(each)) for each in replies)
    ranked = [
        CommonReply(text, count, wording.label(spin) if spin else None)
        for (text, spin), count in sorted(counts.items(), key=lambda each: (-each[1], each[0][0]))
    ]
    leaders = {each.read_as: each for each in reversed(ranked)}.values()
    kept = sorted(ranked, key=lambda each: each not in leaders)[:MOST_REPLIES]
    return sorted(kept, key=lambda each: -each.count)
