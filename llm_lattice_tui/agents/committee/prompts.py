"""Writing the prompts of a committee, and reading which choice a reply gives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from llm_lattice_tui.agents.committee.questions import LETTERS, Item
from llm_lattice_tui.agents.reader import Reader, normalised, without_thoughts
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.prompt import PromptSettings
from llm_lattice_tui.text import printable, suggestion

# Stands for the answer of an agent who has given none, and for a list without answers.
NO_ANSWER = "nothing"
# What each template can hold beside the file's own columns.
PLACEHOLDERS = {
    "alone": ("question", "choices"),
    "reflect": ("question", "choices", "own"),
    "template": ("question", "choices", "own", "neighbours", "neighbors"),
}

_PLACEHOLDER = re.compile(r"\{([^\W\d][\w .-]*)\}")


@lru_cache(64)
def letter_reader(choices: int, answer_pattern: str | None) -> Reader:
    return Reader(LETTERS[:choices], answer_pattern)


@dataclass(frozen=True)
class Ballot:
    """A question as one agent sees it, with the choices in that agent's order."""

    item: Item
    # The index of the choice that stands at each letter.
    order: tuple[int, ...]
    prompt: PromptSettings

    @classmethod
    def plain(cls, item: Item, prompt: PromptSettings) -> "Ballot":
        """Return the question with its choices in the file's order."""
        return cls(item, tuple(range(len(item.choices))), prompt)

    @property
    def reader(self) -> Reader:
        return letter_reader(len(self.order), self.prompt.answer_pattern)

    def letter(self, choice: int | None) -> str:
        return NO_ANSWER if choice is None else LETTERS[self.order.index(choice)]

    def alone(self) -> str:
        return self._filled(self.prompt.alone)

    def reflect(self, own: int | None) -> str:
        return self._filled(self.prompt.reflect, own=self.letter(own))

    def discuss(self, own: int | None, peers: Sequence[str]) -> str:
        """Return the prompt of a round. `peers` has each peer's letter, or its whole reply."""
        items = [self.prompt.item.replace("{label}", peer) for peer in peers]
        listing = self.prompt.separator.join(items) or NO_ANSWER
        own_letter = self.letter(own)
        return self._filled(
            self.prompt.template, own=own_letter, neighbours=listing, neighbors=listing
        )

    def _filled(self, template: str, **values: str) -> str:
        lines = [f"{LETTERS[at]}. {self.item.choices[each]}" for at, each in enumerate(self.order)]
        known = {**self.item.extra, "question": self.item.text, "choices": "\n".join(lines)}
        # One pass over the template, so that braces in a question stay text.
        return _PLACEHOLDER.sub(lambda found: (known | values).get(found[1], ""), template)

    def read(self, reply: Reply) -> int | None:
        """Return the choice that the reply gives, by its letter or by its very text."""
        if (named := self.choice_named(reply)) is not None:
            return named
        letter = self.reader.read(reply.text, cut_off=bool(reply.cut_off))
        return None if letter is None else self.order[letter]

    def choice_named(self, reply: Reply) -> int | None:
        """Return the choice whose text is the whole reply, even one such as "Vitamin C"."""
        plain = _bare(without_thoughts(reply.text))
        if reply.cut_off or self.prompt.answer_pattern or re.fullmatch("[a-z]?", plain):
            return None
        named = [index for index, choice in enumerate(self.item.choices) if _bare(choice) == plain]
        return named[0] if len(named) == 1 else None


def _bare(text: str) -> str:
    return normalised(text).strip(" \t\n.*\"'").casefold()


def require_placeholders(prompt: PromptSettings, items: Sequence[Item]) -> None:
    """Refuse a placeholder that nothing fills, which the model would be sent as it stands."""
    columns = {name for item in items for name in item.extra}
    for key, own in PLACEHOLDERS.items():
        known = [*own, *sorted(columns)]
        if unknown := [n for n in _PLACEHOLDER.findall(getattr(prompt, key)) if n not in known]:
            listed = ", ".join(f"{{{name}}}" for name in known if name != "neighbors")
            advice = suggestion(unknown[0], known) or f"; it can hold {listed}"
            raise InputError(printable(f"prompt.{key}: nothing fills {{{unknown[0]}}}{advice}"))
