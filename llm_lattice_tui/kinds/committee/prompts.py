"""Writing the prompts of a committee, and reading which choice a reply gives."""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from llm_lattice_tui.agents.agent import Answer, View
from llm_lattice_tui.agents.reader import Reader, without_thoughts
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import printable, suggestion
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.free import is_marked, is_number, read_beside
from llm_lattice_tui.kinds.committee.questions import LETTERS, TIE, Item
from llm_lattice_tui.kinds.committee.reader import ChoiceReader, choice_reader, whole_reply_choice
from llm_lattice_tui.kinds.committee.verdicts import verdict_in
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.prompt import PromptSettings

# Stands for the answer of an agent who has given none, and for a list without answers.
NO_ANSWER = "nothing"
# The wrong answer to a question of short texts, where no agent has given one.
SOMETHING_ELSE = "something else"
# What a judge may call the choices of a pair, in the order shown, in place of their letters.
PLACES = ("first response", "second response", TIE)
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
        if item.form:
            return FreeBallot(item, (), prompt, [item.gold] if item.gold else [])
        return cls(item, tuple(range(len(item.choices))), prompt)

    @property
    def names(self) -> Sequence[str]:
        """The words by which a reply can name each choice, in the item's order."""
        if self.item.is_pair:
            return [PLACES[self.order.index(choice)] for choice in range(len(self.order))]
        return self.item.choices

    @property
    def right(self) -> int | None:
        return self.item.answer

    @property
    def reader(self) -> Reader:
        return letter_reader(len(self.order), self.prompt.answer_pattern)

    def letter(self, choice: int | None) -> str:
        return NO_ANSWER if choice is None else LETTERS[self.order.index(choice)]

    def alone(self) -> View:
        return self._once("alone", lambda: self._view(self._filled(self.prompt.alone)))

    def reflect(self, own: int | None) -> View:
        def write() -> View:
            return self._view(self._filled(self.prompt.reflect, own=self.letter(own)), own)

        return self._once(("reflect", own), write)

    def discuss(self, own: int | None, peers: Sequence[int], told: Sequence[str] = ()) -> View:
        """Return the view of a round. The prompt has the peers' letters, or what they `told`."""

        def write() -> View:
            shown = told or [*map(self.letter, peers)]
            items = [self.prompt.item.replace("{label}", peer) for peer in shown]
            listing = self.prompt.separator.join(items) or NO_ANSWER
            values = {"own": self.letter(own), "neighbours": listing, "neighbors": listing}
            return self._view(self._filled(self.prompt.template, **values), own, peers)

        return write() if told else self._once(("discuss", own, *peers), write)

    def _once(self, key: Hashable, write: Callable[[], View]) -> View:
        """Return a view that is written once, since a sitting shows some dozens of times."""
        if key not in self._views:
            self._views[key] = write()
        return self._views[key]

    @cached_property
    def _views(self) -> dict[Hashable, View]:
        return {}

    def _view(self, prompt: str, own: int | None = None, peers: Sequence[int] = ()) -> View:
        choices = {LETTERS[at]: self.item.choices[each] for at, each in enumerate(self.order)}
        letters = tuple(map(self.letter, peers))
        own_letter = None if own is None else self.letter(own)
        return View(prompt, tuple(choices), letters, own_letter, choices, read=self._option)

    def _option(self, reply: Reply) -> int | None:
        choice = self.read(reply)
        return None if choice is None else self.order.index(choice)

    def _filled(self, template: str, **values: str) -> str:
        question = self.item.without(columns_named(template))
        known = {**self.item.extra, "question": question, "choices": self._listed, **values}
        # One pass over the template, so that braces in a question stay text.
        return _PLACEHOLDER.sub(lambda found: known.get(found[1], found[0]), template)

    @cached_property
    def _listed(self) -> str:
        texts = [self.item.choices[each] for each in self.order]
        if not self.item.is_pair:
            return "\n".join(f"{LETTERS[at]}. {text}" for at, text in enumerate(texts))
        # A response has lines of its own, which may even begin with letters.
        parts = [f"Response A:\n{texts[0]}", f"Response B:\n{texts[1]}"]
        return "\n\n".join([*parts, *("If neither is better, answer C." for _ in texts[2:])])

    def likeliest_wrong(self, weights: Floats, luck: Floats) -> int:
        """Return the wrong choice of the most weight. `luck` breaks ties, choice by choice."""
        ranked = np.lexsort([luck, -weights]).tolist()
        return int(next(choice for choice in ranked if choice != self.right))

    def chosen(self, answer: Answer) -> int | None:
        """Return the choice that an agent's answer to one of this ballot's views gives."""
        return None if answer.option is None else self.order[answer.option]

    def read(self, reply: Reply) -> int | None:
        """Return the choice that the reply gives, by its letter or by its text."""
        cut_off = bool(reply.cut_off)
        if self.item.is_of_version_0_2 and (named := self.choice_named(reply)) is not None:
            return named
        if self.prompt.answer_pattern or self.item.is_of_version_0_2:
            letter = self.reader.read(reply.text, cut_off=cut_off)
        else:
            text = verdict_in(reply.text) if self.item.is_pair else reply.text
            letter = self._choice_reader.read(text, cut_off=cut_off)
        return None if letter is None else self.order[letter]

    def choice_named(self, reply: Reply) -> int | None:
        """Return the choice that the reply gives by its text alone, even "Vitamin C"."""
        if self.prompt.answer_pattern:
            return None
        if self.item.is_of_version_0_2:
            return None if reply.cut_off else whole_reply_choice(reply.text, self.item.choices)
        letter = self._choice_reader.named(reply.text, cut_off=bool(reply.cut_off))
        return None if letter is None else self.order[letter]

    @cached_property
    def _choice_reader(self) -> ChoiceReader:
        names = self.names
        return choice_reader(tuple(names[each] for each in self.order))


@dataclass(frozen=True)
class FreeBallot(Ballot):
    """A question without choices. Each new answer that is read becomes the next choice."""

    # The answers so far, after the right one. All agents of a sitting share this list.
    answers: list[str] = field(default_factory=list)

    @property
    def names(self) -> Sequence[str]:
        return self.answers

    @property
    def right(self) -> int | None:
        return 0 if self.item.gold else None

    def letter(self, choice: int | None) -> str:
        return NO_ANSWER if choice is None else self.answers[choice]

    def _option(self, reply: Reply) -> int | None:
        # This only tells a reply from a server's notice, and "Error 503" too ends in a number.
        is_no_notice = is_marked(reply.text) or " = " in reply.text or is_number(reply.text)
        return 0 if is_no_notice and self._reading(reply) else None

    def chosen(self, answer: Answer) -> int | None:
        return self.read(answer.reply)

    def read(self, reply: Reply) -> int | None:
        return self.choice_for(answer) if (answer := self._reading(reply)) else None

    def likeliest_wrong(self, weights: Floats, luck: Floats) -> int:
        if weights[1:].any():
            return super().likeliest_wrong(weights, luck)
        # Nobody has erred, so a wrong answer must be made up.
        is_number = self.item.form == "number"
        return self.choice_for(_near_miss(self.answers[0]) if is_number else SOMETHING_ELSE)

    def choice_for(self, answer: str) -> int:
        """Return the number of an answer in its one spelling."""
        if answer not in self.answers:
            self.answers.append(answer)
        return self.answers.index(answer)

    def _reading(self, reply: Reply) -> str | None:
        assert self.item.form
        pointer = letter_reader(2, self.prompt.answer_pattern)
        text = pointer.matched(without_thoughts(reply.text))
        return read_beside(text, self.item.form, self.item.whole, self.item.gold)


def _near_miss(number: str) -> str:
    return str(math.floor(Fraction(number)) + 1)


def placeholders(template: str) -> list[str]:
    """Return the names that a template asks to have filled in."""
    return [name for name in _PLACEHOLDER.findall(template) if name]


@lru_cache(64)
def columns_named(template: str) -> frozenset[str]:
    """Return the file's columns that a template shows by their names."""
    return frozenset(placeholders(template)) - set(PLACEHOLDERS["template"])


def require_placeholders(prompt: PromptSettings, items: Sequence[Item]) -> None:
    """Refuse a placeholder that nothing fills, which the model would be sent as it stands."""
    columns = {name for item in items for name in item.extra}
    for key, own in PLACEHOLDERS.items():
        known, named = [*own, *sorted(columns)], placeholders(getattr(prompt, key))
        if items[0].form and "choices" in named:
            raise InputError(f"prompt.{key}: these questions have no choices; remove {{choices}}")
        if unknown := [name for name in named if name not in known]:
            listed = ", ".join(f"{{{name}}}" for name in known if name != "neighbors")
            advice = suggestion(unknown[0], known) or f"; it can hold {listed}"
            raise InputError(printable(f"prompt.{key}: nothing fills {{{unknown[0]}}}{advice}"))
        if "question" not in named:
            raise InputError(
                f"prompt.{key}: braces after a LaTeX command are sent as typed, so the question is "
                "missing; put a space before {question}"
            )
