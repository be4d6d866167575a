"""CSV in any dialect: finding its header and separator, and reading the rows below."""

import csv
import io
import re
from collections.abc import Container, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import polars as pl

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.limits import MIB

MAX_COLUMNS = 10_000
MAX_LINE = 16 * MIB
# How far down a header may stand, and how much of a line is searched for it.
HEAD_LINES, HEADER_BYTES = 100, 200_000
# Short rows are filled up to the header's width, but not to more cells than this.
MAX_FILLED = 10**7
# As cells of text, rows take several times the room of the file, so it is read in pieces.
PIECE_BYTES = 4 * MIB
# The column of line numbers, or row numbers in Parquet. No tidied name has a space.
ROW = "row number"
SEPARATORS = (",", ";", "\t", "|", " ")

_NUMBER = re.compile(r"\W*+_?\d[\d.,]*+\W*")


def tidy(name: str) -> str:
    """A column's name, whatever its letter case, padding and word separators."""
    return re.sub(r"[\s_-]+", "_", name.strip().strip("\"'#\ufeff\u200b").strip().casefold())


def line_count(data: bytes) -> int:
    return data.count(b"\n") + (bool(data) and not data.endswith(b"\n"))


def find_header(path: Path, data: bytes, expected: set[str]) -> tuple[int, str, list[str]]:
    """The first line that holds the most `expected` names: its number, separator and names."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    head = io.BytesIO(data).readlines(MIB)[:HEAD_LINES]

    @cache
    def cells(index: int, separator: str) -> list[str]:
        line = head[index][:HEADER_BYTES].decode(errors="replace").replace("\0", "").strip("# \n")
        found = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return [*map(tidy, found[: MAX_COLUMNS + 1])]

    def merit(choice: tuple[int, str]) -> tuple[int, bool, int]:
        names = cells(*choice)
        found = len(expected & set(names))
        # A title may use the same words, parted by spaces.
        return (found, choice[1] != " ", 0 if found else len(names) * (choice[1] != " "))

    choices = [(index, separator) for index in range(len(head)) for separator in SEPARATORS]
    marked = [each for each in choices if each[1] != " " and merit(each)[0] > 1]
    index, separator = max(marked or choices, key=merit)
    names = cells(index, separator) or [""]
    for above, other in marked:
        # A header with rows under it is no title.
        if above + 1 < index and any(map(_NUMBER.fullmatch, cells(above + 1, other))):
            raise InputError(f"{path}, line {index + 1}: a second header, unlike line {above + 1}")
    if len(names) > MAX_COLUMNS or len(head[index]) > HEADER_BYTES:
        raise InputError(
            f"{path}, line {index + 1}: a header may have {MAX_COLUMNS:,} columns and "
            f"{HEADER_BYTES:,} bytes at most"
        )
    return index + 1, separator, names


def read_rows(
    path: Path, data: bytes, separator: str, names: list[str], first: int, kept: Container[str]
) -> pl.LazyFrame:
    """From line `first` on: ROW, and the `kept` columns as categories of text, by position."""
    start = sum(map(len, islice(io.BytesIO(data), first - 1)))
    if len(names) * (line_count(data) - first + 1) > max(MAX_FILLED, 4 * (len(data) - start)):
        raise InputError(f"{path}: most rows lack most of the header's {len(names):,} cells")
    columns = pl.col([str(position) for position, name in enumerate(names) if name in kept])
    # A quoted cell may span lines, and so two pieces.
    length = PIECE_BYTES if data.find(b'"', start) < 0 else len(data)
    parts: list[pl.DataFrame] = []
    while not parts or start < len(data):
        piece = data[start : data.find(b"\n", start + length) + 1 or len(data)]
        rows = _read_piece(path, piece, separator, names, first)
        parts.append(rows.select(ROW, columns.cast(pl.Categorical)).collect())
        start, first = start + len(piece), first + line_count(piece)
    return pl.concat(parts).lazy()


def _read_piece(
    path: Path, body: bytes, separator: str, names: list[str], first: int
) -> pl.LazyFrame:
    # One column more than the header has, to catch rows that are too long.
    columns = [str(position) for position in range(len(names) + 1)]
    frame = _quickly(body, separator, columns, first)
    if frame is None:
        frame = _slowly(path, body, separator, columns, first)
    spilled = frame.filter(pl.col(columns[-1]).str.strip_chars() != "")
    if len(spilled):
        hint = "; is a decimal comma not in quotes?" if separator == "," else ""
        raise InputError(
            f"{path}, line {spilled[ROW][0]}: more cells than the header's {len(names)}{hint}"
        )
    return _without_filler(frame, names)


def _quickly(body: bytes, separator: str, columns: list[str], first: int) -> pl.DataFrame | None:
    """None unless each line is one row of the header's length, or shorter."""
    if separator == " " or not body:
        return None
    schema = dict.fromkeys(columns[:-1], pl.String)
    # Polars would skip an empty line, and lose count.
    body = re.sub(rb"\n(?=\n)", b"\n" + separator.encode() * (len(schema) - 1), b"\n" + body)[1:]
    try:
        frame = pl.read_csv(body, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != line_count(body):
        return None
    return frame.with_columns(pl.lit(None, pl.String).alias(columns[-1])).with_row_index(ROW, first)


def _slowly(
    path: Path, body: bytes, separator: str, columns: list[str], first: int
) -> pl.DataFrame:
    lines = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="\n")
    source = map(str.strip, lines) if separator == " " else lines
    # Padding after a closing quote is harmless, but strict reading would refuse it.
    padding = re.compile(rf'(?<=") ++(?={re.escape(separator)}|$)' if separator != " " else "$^")
    reader = csv.reader(
        (padding.sub("", line) if '" ' in line else line for line in source),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    width, line = len(columns) - 1, first

    def rows() -> Iterator[tuple[object, ...]]:
        nonlocal line
        for cells in reader:
            if first + reader.line_num > line + 1:
                for inner in (text for cell in cells for text in cell.split("\n")[1:]):
                    parts = inner.split(separator)
                    if len(parts) == width and any(map(_NUMBER.fullmatch, parts)):
                        raise csv.Error("a stray quote has swallowed the rows below it")
            yield line, *cells[:width], *[None] * (width - len(cells)), "".join(cells[width:])
            line = first + reader.line_num

    schema = {ROW: pl.UInt32, **dict.fromkeys(columns, pl.String)}
    parts, pending = [pl.DataFrame(schema=schema)], rows()
    try:
        while part := list(islice(pending, MAX_FILLED // 10 // len(columns))):
            parts.append(pl.DataFrame(part, schema, orient="row"))
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quote is not closed where its cell ends"
        ) from None
    return pl.concat(parts)


def _without_filler(frame: pl.DataFrame, names: list[str]) -> pl.LazyFrame:
    """Without empty rows, and without the header where joined files repeat it."""
    cells = [pl.col(str(position)).fill_null("") for position in range(len(names))]
    # Only rows whose first cell could be filler are looked at in full.
    suspects = frame.filter(cells[0].str.contains(r"^\s*$|\pL"))
    leads = suspects.select(cells[0].unique()).to_series()
    suspects = suspects.filter(cells[0].is_in([c for c in leads if tidy(c) in ("", names[0])]))
    patterns = suspects.group_by(cells).agg(ROW)
    filler = [
        number
        for *row, numbers in patterns.iter_rows()
        if not any(tidied := [*map(tidy, row)]) or tidied == names
        for number in numbers
    ]
    return frame.lazy().filter(~pl.col(ROW).is_in(filler))
