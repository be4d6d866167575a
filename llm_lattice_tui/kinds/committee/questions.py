"""The questions that a committee answers."""

import string
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llm_lattice_tui.base import seeds
from llm_lattice_tui.kinds.committee.free import FreeForm

LETTERS = string.ascii_uppercase
# The third choice of a pair of responses, in a file whose labels have ties.
TIE = "tie"


@dataclass(frozen=True)
class Item:
    """One question: with choices, with a pair of responses to judge, or with a free answer."""

    # Counts the questions of the file from 1. A repeat is left out, and leaves a gap.
    number: int
    # Its place for a message, such as "line 7" or "row 5".
    where: str
    text: str
    # Two to 26 of them, without their letters, in the order in which the model sees them.
    # A question with a free answer has none.
    choices: tuple[str, ...]
    # The index of the right choice, or None in a file without answers.
    answer: int | None
    # The row's other columns by name, for placeholders in a prompt. The answer is not among them.
    extra: Mapping[str, str] = field(default_factory=dict)
    # The name and the text of each column that is shown before the question, such as a passage.
    context: tuple[tuple[str, str], ...] = ()
    # Whether replies are read as 0.2 read them, so that its recordings replay the same way.
    is_of_version_0_2: bool = False
    # How a free answer is compared, and the right one as `read_free` spells it.
    form: FreeForm | None = None
    gold: str | None = None
    # Whether the first two choices are responses to `text`, of which the better is asked for.
    is_pair: bool = False

    @property
    def is_labelled(self) -> bool:
        """Whether the file gives its right answer."""
        return self.answer is not None or self.gold is not None

    @property
    def whole(self) -> str:
        """The context and then the question, as a prompt shows them."""
        return self.without(())

    def without(self, columns: Collection[str]) -> str:
        """Return the whole question but for these columns, which a prompt shows elsewhere."""
        shown = [f"{_heading(name)}: {text}" for name, text in self.context if name not in columns]
        return "\n\n".join([*shown, self.text])


def _heading(column: str) -> str:
    """Return a column's name as a prompt shows it: response_a is "Response A"."""
    first, *rest = column.split("_")
    words = [word.upper() if len(word) == 1 else word for word in rest]
    return " ".join([first.capitalize(), *words])


@dataclass(frozen=True)
class Questions:
    """A file of questions, as it was read."""

    path: Path
    items: list[Item]
    # How the file was understood, in a sentence or two.
    understood: str
    # The columns that are shown before each question.
    context: list[str] = field(default_factory=list)
    # Whether the choices were put in a new order, since the file's own gave the answer away.
    dealt: bool = False
    # Every row as version 0.2 asked it: repeats too, in the file's order, and without context.
    rows: list[Item] = field(default_factory=list, repr=False)
    # The keys of [committee] under which such a file without its answers is asked the same way.
    reading: dict[str, Any] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        """A hash that tells files apart by their content, however they were saved."""
        return seeds.digest(
            [(i.whole, i.choices, i.gold or i.answer, dict(i.extra)) for i in self.items]
        )

    def sample(self, limit: int | None, seed: int) -> list[Item]:
        """Return `limit` questions in the file's order. A larger limit keeps those of a smaller."""
        ranked = sorted(self.items, key=lambda item: seeds.seed(seed, item.number))
        return sorted(ranked[:limit], key=lambda item: item.number)
