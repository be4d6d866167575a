"""CSV in any dialect: finding its header and separator, and reading the rows below."""

import csv
import io
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.errors import InputError

MAX_COLUMNS = 10_000
# The limit for a table that is held whole as text. A log is counted as it is read.
MAX_ROWS = 1_000_000
MAX_LINE = 16 * MIB
# How far down a header may stand, and how long it may be.
HEAD_LINES, HEADER_BYTES = 100, 200_000
# Short rows are filled up to the header's width, but not to more cells than this.
MAX_FILLED = 10**7
# As cells of text, rows take several times the room of the file, so it is read in pieces.
PIECE_BYTES = 4 * MIB
# The column of line numbers, or row numbers in Parquet. No tidied name has a space.
ROW = "row number"

_AROUND_NAME = "\"'#\ufeff\u200b"
_NUMBER = re.compile(r"\W*+_?\d[\d.,]*+\W*")
_MARKDOWN_RULE = re.compile(rb"[\s|:]*+-[-\s|:]*+")
# Bold or code around a cell's text, and a link, of which the text is kept.
_MARKUP = re.compile(rb"\*\*|`|\[([^\]\[|\n]*+)\]\([^()|\n]*+\)")
# A cell of a TSV that opens with a quote, but does not end with the closing one.
_OPEN_QUOTE = re.compile(rb'(?<![^\t\n])"(?:[^"\t\n]|"")*+(?!" *+(?![^\t\n]))')

# By default, csv refuses a cell of over 131,072 characters.
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


class Header(NamedTuple):
    # The number of the line after which the rows start.
    line: int
    separator: str
    # The columns' names as they are written.
    headings: list[str]


def tidy(name: str) -> str:
    """Return a column's name in one form, whatever its letter case, padding and word separators."""
    return re.sub(r"[\s_-]+", "_", name.strip().strip(_AROUND_NAME).strip().casefold())


def line_count(data: bytes) -> int:
    ends = data.count(b"\n")
    return ends + 1 if data and not data.endswith(b"\n") else ends


def require_short_lines(path: Path, data: bytes) -> None:
    start = 0
    while len(data) - start > MAX_LINE:
        if (end := data.rfind(b"\n", start, start + MAX_LINE + 1)) < 0:
            line = data.count(b"\n", 0, start) + 1
            raise InputError(f"{path}, line {line}: longer than the limit of {MAX_LINE // MIB} MiB")
        start = end + 1


def require_few_rows(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows for such a table")


def find_header(path: Path, data: bytes, expected: set[str]) -> Header:
    """Return the first line with the most `expected` names."""
    head = io.BytesIO(data).readlines(MIB)[:HEAD_LINES]
    readings = {}
    for number, line in enumerate(head, start=1):
        for separator in ",;\t| ":
            readings[number, separator] = [tidy(cell) for cell in _cells(line, separator)]
    known = {choice: len(expected.intersection(names)) for choice, names in readings.items()}

    def merit(choice: tuple[int, str]) -> tuple[int, bool, int]:
        if choice[1] == " ":  # a title may use the same words, so spaces lose every tie
            return known[choice], False, 0
        return known[choice], True, 0 if known[choice] else len(readings[choice])

    headers = [choice for choice in readings if choice[1] != " " and known[choice] > 1]
    number, separator = max(headers or readings, key=merit)
    for above, other in headers:
        # A header with rows under it is no title.
        if above + 1 < number and any(map(_NUMBER.fullmatch, readings[above + 1, other])):
            raise InputError(f"{path}, line {number}: a second header, unlike line {above}")
    cells = _cells(head[number - 1], separator) or [""]
    if len(cells) > MAX_COLUMNS or len(head[number - 1]) > HEADER_BYTES:
        raise InputError(
            f"{path}, line {number}: a header may have {MAX_COLUMNS:,} columns and "
            f"{HEADER_BYTES:,} bytes at most"
        )
    headings = [" ".join(cell.strip().strip(_AROUND_NAME).split()) for cell in cells]
    return Header(number, separator, headings)


def without_markdown(data: bytes, header: int, verbatim: bool) -> bytes | None:
    """Return a Markdown table without its rule, markup and prose. Every line keeps its number."""
    below = data.split(b"\n", header + 1)[header : header + 1]
    if not (below and _MARKDOWN_RULE.fullmatch(below[0])):
        return None
    data = data if verbatim else _MARKUP.sub(rb"\1", data)
    lines = data.split(b"\n")
    return b"\n".join(b"" if b"|" not in x or _MARKDOWN_RULE.fullmatch(x) else x for x in lines)


def _cells(line: bytes, separator: str) -> list[str]:
    text = line[:HEADER_BYTES].decode(errors="replace").replace("\0", "")
    text = text.replace("\r", " ").strip("# \n")
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True))[: MAX_COLUMNS + 1]


def read_rows(
    path: Path,
    data: bytes,
    separator: str,
    names: list[str],
    line: int,
    kept: Container[str],
    *,
    prose: bool = False,
    verbatim: bool = False,
) -> pl.LazyFrame:
    """Return ROW and the `kept` columns from `line` on, as categories of text named by position."""
    stream = io.BytesIO(data)
    start = sum(map(len, islice(stream, line - 1)))
    if len(names) * (line_count(data) - line + 1) > max(MAX_FILLED, 4 * (len(data) - start)):
        raise InputError(f"{path}: most rows lack most of the header's {len(names):,} cells")
    if separator == "\t" and _lacks_quoting(data, start, len(names)):
        data = data[:start] + re.sub(rb'(?<![^\t\n]) *+"[^\t\n]*+', _quoted, data[start:])
        stream = io.BytesIO(data)
        stream.seek(start)
    schema = {ROW: pl.UInt32, **{str(position): pl.String for position in range(len(names))}}
    columns = pl.col([str(position) for position, name in enumerate(names) if name in kept])
    parts: list[pl.DataFrame] = []
    while not parts or start < len(data):
        piece = stream.read(PIECE_BYTES) + stream.readline()
        rows = None if verbatim else _regular_rows(piece, separator, len(names), line)
        if rows is None:
            stream.seek(start)
            end = start + len(piece)
            found = _irregular_rows(path, stream, end, separator, len(names), line, prose=prose)
            rows = pl.DataFrame(list(found), schema, orient="row")
        parts.append(_without_filler(rows, names).select(ROW, columns.cast(pl.Categorical)))
        start, line = stream.tell(), line + data.count(b"\n", start, stream.tell())
        if verbatim:
            require_few_rows(path, sum(map(len, parts)))
    return pl.concat(parts).lazy()


def _lacks_quoting(data: bytes, start: int, width: int) -> bool:
    """Return whether a TSV's quotes are text: one is left open, and yet each line is a full row."""
    if b'"' not in data or not _OPEN_QUOTE.search(data, start):
        return False
    return all(line.count(b"\t") == width - 1 for line in io.BytesIO(data[start:]) if line.strip())


def _quoted(cell: re.Match[bytes]) -> bytes:
    return b'"' + cell[0].replace(b'"', b'""') + b'"'


def _regular_rows(piece: bytes, separator: str, width: int, line: int) -> pl.DataFrame | None:
    """Return the rows as Polars reads them, or None unless each line is one row that fits."""
    if separator == " " or not piece or (b'"' in piece and piece.count(b'"') % 2):
        return None
    schema = {str(position): pl.String for position in range(width)}
    # Polars would skip an empty line, and lose count.
    piece = re.sub(rb"\n(?=\n)", b"\n" + separator.encode() * (width - 1), b"\n" + piece)[1:]
    with suppress(pl.exceptions.PolarsError):
        rows = pl.read_csv(piece, has_header=False, separator=separator, schema=schema)
        if len(rows) == line_count(piece):
            return rows.with_row_index(ROW, line)
    return None


def _irregular_rows(
    path: Path,
    stream: io.BytesIO,
    end: int,
    separator: str,
    width: int,
    first: int,
    *,
    prose: bool,
) -> Iterator[tuple[object, ...]]:
    """Yield each row that starts before `end`, after its line. This is slow, but names a fault.

    With `prose`, a cell may hold lines that look like rows, such as "May 5, 2024".
    """
    # Padding at the end of a quoted cell or a line is harmless, but csv would not take it.
    # A doubled quote ends no cell, unless it is the whole cell.
    between = re.escape(separator)
    padding = re.compile(rf'(?<!")("(?:"")*+|(?<![^{between}])"") ++(?={between}|$)')
    lines = map(bytes.decode, stream)
    if separator == " ":
        lines = map(str.strip, lines)
    source = (padding.sub(r"\1", text) if '" ' in text else text for text in lines)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    while stream.tell() < end:
        line = first + reader.line_num
        try:
            cells = next(reader)
            several_lines = first + reader.line_num > line + 1
            if several_lines and not prose and _hold_rows(cells, separator, width):
                raise csv.Error("a stray quote has swallowed the rows below it")
        except csv.Error:
            cause = "a quote is not closed where its cell ends"
            raise InputError(f"{path}, line {line}: {cause}") from None
        if "".join(cells[width:]).strip():
            comma = "a cell with a comma" if prose else "a decimal comma"
            hint = f"; is {comma} not in quotes?" if separator == "," else ""
            raise InputError(f"{path}, line {line}: more cells than the header's {width}{hint}")
        yield line, *cells[:width], *[None] * (width - len(cells))


def _hold_rows(cells: list[str], separator: str, width: int) -> bool:
    """Return whether a line within one of the cells looks like a row of the table."""
    inner = (text.split(separator) for cell in cells for text in cell.split("\n")[1:])
    return any(len(parts) == width and any(map(_NUMBER.fullmatch, parts)) for parts in inner)


def _without_filler(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Return the rows that are neither empty nor the header again, as in joined files."""
    cells = [pl.col(str(position)).fill_null("") for position in range(len(names))]
    # For speed, only rows whose first cell could be filler are looked at in full.
    suspects = rows.filter(cells[0].str.contains(r"^\s*$|\pL"))
    leads = [c for c in suspects["0"].fill_null("").unique() if tidy(c) in ("", names[0])]
    filler = []
    for *row, lines in suspects.filter(cells[0].is_in(leads)).group_by(cells).agg(ROW).iter_rows():
        tidied = [tidy(cell) for cell in row]
        if not any(tidied) or tidied == names:
            filler += lines
    return rows.filter(~pl.col(ROW).is_in(filler))
