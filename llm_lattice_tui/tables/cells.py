"""Reading one cell as people write it. Each reader raises ValueError with the cause."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from decimal import Context, Decimal
from typing import Any

import polars as pl

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.tables.delimited import ROW
from llm_lattice_tui.tables.sheets import Sheet

MAX_CELL = 1000
# Full-width characters and typeset minus signs.
_TO_ASCII = {0xFF01 + n: 0x21 + n for n in range(94)} | str.maketrans("−–", "--")
# What a terminal or a fixed-width export leaves in a cell.
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0\u200b\ufeff]")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '’_])\d{3}(\1\d{3})*([.,]0+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
# A number with a leading zero, such as 007, is a code.
_DECIMAL = re.compile(r"[+-]?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?(e[+-]?[0-9]{1,2})?")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|median|average|avg|accuracy|overall)[:.]?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]000")


def plain(cell: str) -> str:
    """Return a cell without padding, quotes and invisible characters. It may be empty."""
    cell = " ".join(_INVISIBLE.sub("", cell).split()).removeprefix('="').strip("\"'").strip()
    return unicodedata.normalize("NFC", cell)


def text(cell: str) -> str:
    if not (cell := plain(cell)):
        raise ValueError("is empty")
    return cell


def sums_up(cell: str) -> bool:
    """Return whether a cell names a row that sums up the others, as "Total" and "Mean" do."""
    return bool(_SUMMARY.fullmatch(plain(cell).strip("*_ ").casefold()))


def spelling(cell: str) -> str:
    """Return an answer in one form: "(B)" is "b", "Yes." is "yes", and "1,200.0" is "1200"."""
    word = plain(cell).translate(_TO_ASCII).casefold()
    word = word.removesuffix(".") or word
    if found := re.fullmatch(r"\(?([a-z])\)?", word):
        return found[1]
    digits = word.replace(",", "" if _THOUSANDS.fullmatch(word) else ".")
    if not _DECIMAL.fullmatch(digits):
        return word
    return format(Decimal(digits).normalize(Context(prec=len(digits))), "zf")


def number(cell: str) -> float:
    """Return a number that is written with a decimal point or a decimal comma."""
    written = text(cell).translate(_TO_ASCII).replace(",", ".")
    try:
        value = float(written)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("is not a number")
    return value


def whole(cell: str) -> int:
    value = number(cell)
    if not value.is_integer():
        raise ValueError("is not a whole number")
    return int(value)


def count_reader(column: list[str]) -> Callable[[str], int]:
    """Return a reader of counts or sizes, which may have thousands separators.

    "1.000" is one or a thousand. Only the column's other cells can tell which.
    """
    tidied = [" ".join(cell.split()).strip("\"'") for cell in column]
    clear = [cell for cell in tidied if not _AMBIGUOUS.fullmatch(cell)]
    separators = {found[1] for cell in clear if (found := _GROUPED.fullmatch(cell))}

    def count(cell: str) -> int:
        cell = text(cell)
        found = _GROUPED.fullmatch(cell)
        if found and _AMBIGUOUS.fullmatch(cell) and found[1] not in separators:
            raise ValueError("could be units or thousands; write it without the separator")
        if found and (not found[3] or found[3][0] != found[1]):
            cell = cell.replace(found[1], "")
        if not 0 <= (value := whole(cell)) <= 10**15:
            raise ValueError("is not a possible count")
        return value

    return count


def parse_column(
    sheet: Sheet, frame: pl.DataFrame, name: str, read: Callable[[str], Any], kind: Any
) -> pl.Expr:
    """Return a column of text as values, reading each distinct cell once, or name a bad cell."""
    cells = pl.col(name).fill_null("")
    values = {}
    for cell, row in frame.group_by(cells).agg(pl.col(ROW).min()).sort(ROW).iter_rows():
        try:
            if len(cell) > MAX_CELL:
                raise ValueError(f"is longer than the limit of {MAX_CELL:,} characters")
            values[cell] = read(cell)
        except ValueError as error:
            shown = f" = {quoted(cell.strip(), 30)}" if cell.strip() else ""
            raise sheet.error(row, f"{name[:60]}{shown} {error}") from None
    return cells.replace_strict(values, return_dtype=kind) if values else pl.col(name).cast(kind)


def unlike_spellings(classes: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each cell that may be another class than an earlier one of its spelling, with that.

    Letter case tells CO from Co, and a last zero 1.1 from 1.10.
    """
    keys = {cell: spelling(cell).replace(" ", "") for cell in classes}
    is_yes_or_no = {"yes", "no"} <= {*keys.values()}
    firsts: dict[str, str] = {}
    for cell, key in keys.items():
        word = cell.strip("(). ")
        is_short = len(key) <= 2 and key.isalpha() and not is_yes_or_no
        if firsts.setdefault(key, word) != word and (is_short or re.fullmatch(r"\d+\.\d+", key)):
            yield cell, firsts[key]
