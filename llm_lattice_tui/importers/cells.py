"""Reading one cell as people write it. Each reader raises ValueError with the cause."""

import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import polars as pl

from llm_lattice_tui.importers.delimited import ROW
from llm_lattice_tui.importers.sheets import Sheet
from llm_lattice_tui.text import quoted

MAX_CELL = 1000
# Full-width characters and typeset minus signs.
_TO_ASCII = {0xFF01 + n: 0x21 + n for n in range(94)} | str.maketrans("−–", "--")
# What a terminal or a fixed-width export leaves in a cell.
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0\u200b\ufeff]")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '’_])\d{3}(\1\d{3})*([.,]0+)?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]000")


def text(cell: str) -> str:
    cell = " ".join(_INVISIBLE.sub("", cell).split()).removeprefix('="').strip("\"'").strip()
    if not cell:
        raise ValueError("is empty")
    return unicodedata.normalize("NFC", cell)


def number(cell: str) -> float:
    """Return a number that is written with a decimal point or a decimal comma."""
    plain = text(cell).translate(_TO_ASCII).replace(",", ".")
    try:
        value = float(plain)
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
