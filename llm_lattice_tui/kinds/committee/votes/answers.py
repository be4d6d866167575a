"""What a cell of a vote log says: an answer in one spelling, an abstention, or nothing."""

import re
from collections.abc import Callable, Collection, Iterable

import polars as pl

from llm_lattice_tui.tables import cells

LETTER = "^[a-z]$"
# Stands for a whole reply that gives no answer, or two.
UNUSABLE = "(unusable reply)"
# How programs write an empty cell. A word that is some question's gold is an answer all the same.
EMPTY = {"", "<na>", "nan", "null", "\\n", "#n/a", "#ref!", "#value!", "#div/0!", "#name?"}
# These may also be answers, where the answers are words.
MAYBE_EMPTY = {"none", "na", "n/a", "-", "–", "—"}
# How agents decline to answer, and how programs note a reply that they could not read.
_ABSTENTION = re.compile(
    r"absta?[ie]n\w*|abstention|refus\w+|declined?|skip(ped)?|pass|idk|(i )?(do ?n[o']?t) know"
    r"|un(sure|known|certain|decided|clear|answered|usable|pars\w+)|(i'?m |i am )?not sure"
    r"|no (answer|vote|response|reply|opinion|idea)|(i )?(can ?not|can't) (answer|tell|say)"
    r"|invalid|(\w+ )?error|time ?out"
)
_UNITS = {"dollar": "$", "usd": "$", "us$": "$", "euro": "€", "eur": "€", "gbp": "£"}
_UNIT = r"us\$|[$€£¥₹%]|usd|eur|gbp|dollars?|euros?"
_AMOUNT = re.compile(rf"(-?)(?:({_UNIT}) ?)?(-?\d[\d.,]*)(?: ?({_UNIT}))?")
# Thousands that are marked by spaces or apostrophes, or by points that cannot be decimal ones.
_GROUPED = re.compile(
    r"(?<![\d.,])[1-9]\d{0,2}(([ '’]\d{3})+|(\.\d{3})+(?=,\d)|(\.\d{3}){2,})(?!\d)"
)


def each_cell(column: pl.Series, read: Callable[[str], str | None]) -> pl.Series:
    """Return a column with each distinct cell read once."""
    values = {cell: read(cell) for cell in column.unique()}
    return column.replace_strict(values, return_dtype=pl.String)


def word_and_unit(cell: str) -> tuple[str, str]:
    """Return an answer in one spelling, apart from its unit: "**$1,200**" is ("1200", "$")."""
    word = cells.spelling(cell)
    if marked := re.fullmatch(r"(\*\*|`|\$)(.+)\1", word):
        word = cells.spelling(marked[2])
    plain = _GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), word.replace("\\", ""))
    if not (amount := _AMOUNT.fullmatch(plain)):
        return word, ""
    unit = amount[2] or amount[4] or ""
    return cells.spelling(amount[1] + amount[3]), _UNITS.get(unit.removesuffix("s"), unit)


def read_gold(cell: str) -> str | None:
    """Return a right answer in one spelling, or None where none is given."""
    word, _ = word_and_unit(cell)
    return None if word in EMPTY else word


def are_letters(golds: Collection[str]) -> bool:
    return all(re.fullmatch(LETTER, gold) for gold in golds)


def are_numbers(golds: Collection[str]) -> bool:
    return all(re.fullmatch(r"-?[\d.]*\d[\d.]*", gold) for gold in golds)


def choosing_nothing(answers: set[str], golds: set[str]) -> set[str]:
    """Return the answers that are no letter where gold is one, or no number where gold is one."""
    if are_letters(golds):
        return {word for word in answers if not re.fullmatch(LETTER, word)}
    return {word for word in answers if not re.search(r"\d", word)} if are_numbers(golds) else set()


def declining(answers: Iterable[str], golds: set[str]) -> set[str]:
    """Return the answers that say in so many words that they choose nothing."""
    possible = golds | {"pass"} if "fail" in golds else golds
    return {word for word in answers if word not in possible and _declines(word)}


def _declines(word: str) -> bool:
    bare = word.replace("_", " ").replace("\u2019", "'").strip("[]<>()!? ")
    return not bare or word in MAYBE_EMPTY or bool(_ABSTENTION.fullmatch(bare))
