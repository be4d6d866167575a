"""Writing the prompts of a committee, and reading which choice a reply gives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from llm_lattice_tui.agents.agent import View
from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.base.text import printable, suggestion
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.questions import LETTERS, Item
from llm_lattice_tui.kinds.committee.reader import ChoiceReader, choice_reader, whole_reply_choice
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.prompt import PromptSettings

# Stands for the answer of an agent who has given none, and for a list without answers.
NO_ANSWER = "nothing"
# What each template can hold beside the file's own columns.
PLACEHOLDERS = {
    "alone": ("question", "choices"),
    "reflect": ("question", "choices", "own"),
    "template": ("question", "choices", "own", "neighbours", "neighbors"),
}

# The braces of a LaTeX command, as in \boxed{X}, are matched only to be passed over.
_LATEX = r"\\[dt]?frac\{[^{}]*\}\{[^{}]*\}|\\[A-Za-z]{2,}\{[^{}]*\}"
_PLACEHOLDER = re.compile(_LATEX + r"|\{([^\W\d][\w .-]*)\}")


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
        """Return the question with its choices in the item's own order."""
        return cls(item, tuple(range(len(item.choices))), prompt)

    @property
    def reader(self) -> Reader:
        return letter_reader(len(self.order), self.prompt.answer_pattern)

    def letter(self, choice: int | None) -> str:
        return NO_ANSWER if choice is None else LETTERS[self.order.index(choice)]

    def alone(self) -> View:
        return self._view(self._filled(self.prompt.alone))

    def reflect(self, own: int | None) -> View:
        return self._view(self._filled(self.prompt.reflect, own=self.letter(own)), own)

    def discuss(self, own: int | None, peers: Sequence[int], told: Sequence[str] = ()) -> View:
        """Return the view of a round. The prompt has the peers' letters, or what they `told`."""
        shown = told or [*map(self.letter, peers)]
        items = [self.prompt.item.replace("{label}", peer) for peer in shown]
        listing = self.prompt.separator.join(items) or NO_ANSWER
        values = {"own": self.letter(own), "neighbours": listing, "neighbors": listing}
        return self._view(self._filled(self.prompt.template, **values), own, peers)

    def _view(self, prompt: str, own: int | None = None, peers: Sequence[int] = ()) -> View:
        choices = {LETTERS[at]: self.item.choices[each] for at, each in enumerate(self.order)}
        letters, own_letter = (
            tuple(map(self.letter, peers)),
            None if own is None else self.letter(own),
        )
        return View(prompt, tuple(choices), letters, own_letter, choices, read=self._option)

    def _option(self, reply: Reply) -> int | None:
        choice = self.read(reply)
        return None if choice is None else self.order.index(choice)

    def _filled(self, template: str, **values: str) -> str:
        lines = [f"{LETTERS[at]}. {self.item.choices[each]}" for at, each in enumerate(self.order)]
        question = self.item.without(columns_named(template))
        known = {**self.item.extra, "question": question, "choices": "\n".join(lines), **values}
        # One pass over the template, so that braces in a question stay text.
        return _PLACEHOLDER.sub(lambda found: known.get(found[1], found[0]), template)

    def read(self, reply: Reply) -> int | None:
        """Return the choice that the reply gives, by its letter or by its text."""
        cut_off = bool(reply.cut_off)
        if self.item.is_of_version_0_2 and (named := self.choice_named(reply)) is not None:
            return named
        if self.prompt.answer_pattern or self.item.is_of_version_0_2:
            letter = self.reader.read(reply.text, cut_off=cut_off)
        else:
            letter = self._choice_reader.read(reply.text, cut_off=cut_off)
        return None if letter is None else self.order[letter]

    def choice_named(self, reply: Reply) -> int | None:
        """Return the choice that the reply gives by its text alone, even "Vitamin C"."""
        if self.prompt.answer_pattern:
            return None
        if self.item.is_of_version_0_2:
            return None if reply.cut_off else whole_reply_choice(reply.text, self.item.choices)
        letter = self._choice_reader.named(reply.text, cut_off=bool(reply.cut_off))
        return None if letter is None else self.order[letter]

    @property
    def _choice_reader(self) -> ChoiceReader:
        return choice_reader(tuple(self.item.choices[each] for each in self.order))


def placeholders(template: str) -> list[str]:
    """Return the names that a template asks to have filled in."""
    return [name for name in _PLACEHOLDER.findall(template) if name]


def columns_named(template: str) -> set[str]:
    """Return the file's columns that a template shows by their names."""
    return set(placeholders(template)) - set(PLACEHOLDERS["template"])


def require_placeholders(prompt: PromptSettings, items: Sequence[Item]) -> None:
    """Refuse a placeholder that nothing fills, which the model would be sent as it stands."""
    columns = {name for item in items for name in item.extra}
    for key, own in PLACEHOLDERS.items():
        known, named = [*own, *sorted(columns)], placeholders(getattr(prompt, key))
        if unknown := [name for name in named if name not in known]:
            listed = ", ".join(f"{{{name}}}" for name in known if name != "neighbors")
            advice = suggestion(unknown[0], known) or f"; it can hold {listed}"
            raise InputError(printable(f"prompt.{key}: nothing fills {{{unknown[0]}}}{advice}"))
        if "question" not in named:
            raise InputError(
                f"prompt.{key}: braces after a LaTeX command are sent as typed, so the question is "
                "missing; put a space before {question}"
            )
