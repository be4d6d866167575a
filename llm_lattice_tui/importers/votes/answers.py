"""What a cell of a vote log says: an answer in one spelling, an abstention, or nothing."""

import re
from collections.abc import Callable, Collection, Iterable

import polars as pl

from llm_lattice_tui.tables import cells

LETTER = "^[a-z]$"
# How programs write an empty cell. A word that is some question's gold is an answer all the same.
BLANKS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "–", "—", "\\n"}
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
_SPACED = re.compile(r"\W?[1-9]\d{0,2}( \d{3})+( ?\W)?")


def each_cell(column: pl.Series, read: Callable[[str], str | None]) -> pl.Series:
    """Return a column with each distinct cell read once."""
    values = {cell: read(cell) for cell in column.unique()}
    return column.replace_strict(values, return_dtype=pl.String)


def word_and_unit(cell: str) -> tuple[str, str]:
    """Return an answer in one spelling, apart from its unit: "**$1,200**" is ("1200", "$")."""
    word = cells.spelling(cell)
    if marked := re.fullmatch(r"(\*\*|`|\$)(.+)\1", word):
        word = cells.spelling(marked[2])
    if _SPACED.fullmatch(word):
        word = word.replace(" ", "")
    amount = _AMOUNT.fullmatch(word.replace("\\", ""))
    if not amount or not (unit := amount[2] or amount[4]):
        return word, ""
    return cells.spelling(amount[1] + amount[3]), _UNITS.get(unit.removesuffix("s"), unit)


def read_golds(column: pl.Series) -> pl.Series:
    """Return the right answers in one spelling, with null where none is given."""

    def gold(cell: str) -> str | None:
        word, _ = word_and_unit(cell)
        # "None" or "NA" may be a label, but these are how programs write an empty cell.
        return None if word in ("", "nan", "null", "#n/a") else word

    return each_cell(column, gold)


def read_units(column: pl.Series) -> pl.Series:
    """Return the currency or the per cent sign of each amount, or null."""
    return each_cell(column, lambda cell: word_and_unit(cell)[1] or None)


def are_letters(golds: Collection[str]) -> bool:
    return all(re.fullmatch(LETTER, gold) for gold in golds)


def are_numbers(golds: Collection[str]) -> bool:
    return all(re.fullmatch(r"-?[\d.]+", gold) for gold in golds)


def abstentions(answers: Collection[str], golds: set[str]) -> set[str]:
    """Return the answers that choose nothing. No question's gold is among them."""
    others = set(answers) - golds
    if are_letters(golds):
        return {word for word in others if not re.fullmatch(LETTER, word)}
    if are_numbers(golds):
        return {word for word in others if not re.search(r"\d", word)}
    return declining(others, golds)


def declining(answers: Iterable[str], golds: set[str]) -> set[str]:
    """Return the answers that say in so many words that they choose nothing."""
    possible = golds | {"pass"} if "fail" in golds else golds
    return {word for word in answers if word not in possible and _declines(word)}


def _declines(word: str) -> bool:
    bare = word.replace("_", " ").replace("\u2019", "'").strip("[]<>()!? ")
    return not bare or bool(_ABSTENTION.fullmatch(bare))
