"""The questions that a committee answers."""

import string
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from llm_lattice_tui import seeds

LETTERS = string.ascii_uppercase


@dataclass(frozen=True)
class Item:
    """One multiple-choice question."""

    # Counts the questions of the file from 1.
    number: int
    # Its place for a message, such as "line 7" or "row 5".
    where: str
    text: str
    # Two to 26 of them, without their letters.
    choices: tuple[str, ...]
    # The index of the right choice, or None in a file without answers.
    answer: int | None
    # The row's other columns by name, for placeholders in a prompt. The answer is not among them.
    extra: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Questions:
    """A file of questions, as it was read."""

    path: Path
    items: list[Item]
    # How the file was understood, in a sentence or two.
    understood: str

    @property
    def fingerprint(self) -> str:
        """A hash that tells files apart by their content, however they were saved."""
        return seeds.digest([(i.text, i.choices, i.answer, dict(i.extra)) for i in self.items])

    def sample(self, limit: int | None, seed: int) -> list[Item]:
        """Return `limit` questions in the file's order. A larger limit keeps those of a smaller."""
        ranked = sorted(self.items, key=lambda item: seeds.seed(seed, item.number))
        return sorted(ranked[:limit], key=lambda item: item.number)
