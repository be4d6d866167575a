"""Reading an answer that is no choice, a number or a short text, from a reply or from gold."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal

from llm_lattice_tui.agents.reader import without_thoughts

# How free answers are compared: as numbers, or as short texts.
FreeForm = Literal["number", "free"]

_MARK = re.compile(r"(?im)(?:####|\banswer:|^A:)[ \t]*(.*)")
_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")


def read_free(reply: str, form: FreeForm) -> str | None:
    """Return the answer in its one spelling, or None if the reply gives none, or two."""
    text = without_thoughts(reply).strip()
    marked = _MARK.findall(text)
    if form == "free":
        return (marked[-1] if marked else text).casefold().strip(" .") or None
    if not (numbers := _NUMBER.findall(marked[-1] if marked else text)):
        return None
    return str(Fraction(numbers[-1].replace(",", "")))


def is_marked(reply: str) -> bool:
    """Return whether a mark such as "Answer:" points to the reply's answer."""
    return bool(_MARK.search(without_thoughts(reply)))


def form_of(golds: Iterable[str]) -> FreeForm:
    """Return how the answers to questions with these right answers are compared."""
    return "number" if all(read_free(gold, "number") for gold in golds) else "free"
