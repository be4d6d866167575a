"""Tables as people save them: CSV in any dialect, TSV, JSON Lines and Parquet.

Cells come back as they were written, each row with its number, so that whoever reads a value can
say where a bad one stands.
"""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.files.disk import encoding_of, read_bytes
from llm_lattice_tui.text import printable

MAX_BYTES = 8 * 2**30
MAX_COLUMNS = 10_000
# How far down a header may stand.
HEAD_LINES, HEAD_BYTES = 100, 2**22
# The column of line numbers, or row numbers in Parquet. No tidied name has a space.
ROW = "row number"
SEPARATORS = (",", ";", "\t", "|", " ")
NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or an archive",
    b"\x1f\x8b": "compressed",
    b"\xd0\xcf": "a spreadsheet",
}


_NUMBER = re.compile(r"\W*_?\d[\d.,]*\W*")


def tidy(name: str) -> str:
    """A column's name, whatever its letter case, padding and word separators."""
    return re.sub(r"[\s_-]+", "_", name.strip().strip("\"'#\ufeff\u200b").strip().casefold())


@dataclass(frozen=True)
class Sheet:
    path: Path
    # Tidied, in the file's order. A name may occur twice.
    names: list[str]
    # ROW, and at least the expected columns, by position: "0", "1"…
    rows: pl.LazyFrame
    unit: str = "line"

    def error(self, row: int, cause: str) -> InputError:
        return InputError(printable(f"{self.path}, {self.unit} {row}: {cause}"))

    def column(self, name: str) -> pl.Expr:
        if self.names.count(name) > 1:
            raise InputError(printable(f"{self.path}: two columns are named {name}; rename one"))
        return pl.col(str(self.names.index(name)))


def read_sheet(
    path: Path,
    expected: set[str],
    *,
    every_column: bool = False,
    head_only: bool = False,
    headless: Sequence[list[str]] = (),
) -> Sheet:
    """The header is the first line that holds the most of the `expected` names.

    `headless` lists the columns that a file without one may have, of which its width picks one.
    """
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    if head.startswith(b"PAR1"):
        return _parquet(path)
    for start, kind in NOT_TEXT.items():
        if head.startswith(start):
            raise InputError(f"{path}: this is {kind}; save it as CSV, TSV, JSON Lines or Parquet")
    data = _utf8(head if head_only else read_bytes(path, MAX_BYTES))
    if head_only:
        data = b"".join(islice(io.BytesIO(data), HEAD_LINES))
    if not data or data.isspace():
        raise InputError(f"{path}: the file is empty")
    if re.match(rb"\s*\[\s*\{", data):
        raise InputError(f"{path}: this is one JSON list; save it as JSON Lines, an object a line")
    if re.match(rb"\s*\{", data) or path.suffix.lower() in (".jsonl", ".ndjson"):
        return _json_lines(path, data, expected, every_column=every_column)
    if headless and re.match(rb"\s*[-+.\d]", data):
        width = data.lstrip().partition(b"\n")[0].count(b",") + 1
        for names in (shape for shape in headless if len(shape) == width):
            return _body(path, data, ",", names, 1)
        raise InputError(f"{path}, line 1: {width} cells, which no such file has")
    return _delimited(path, data, expected, head_only=head_only)


def _utf8(data: bytes) -> bytes:
    encoding = encoding_of(data)
    if not (encoding == "utf-8-sig" and data.isascii()):
        try:
            data = data.decode(encoding).encode()
        except UnicodeDecodeError:
            # A spreadsheet's own code page. Names and numbers are the same in all of them.
            data = data.decode(
                "cp1252" if encoding == "utf-8-sig" else encoding, "replace"
            ).encode()
    if b"\r" in data:
        data = (
            re.sub(rb"\r+\n?", b"\n", data)
            if b"\r\r" in data
            else data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        )
    return data.removesuffix(b"\x1a")


def _parquet(path: Path) -> Sheet:
    try:
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        names = frame.collect_schema().names()
    except (pl.exceptions.PolarsError, OSError):
        raise InputError(f"{path}: this Parquet file is damaged or cut short") from None
    frame = frame.rename({name: str(position) for position, name in enumerate(names)})
    return Sheet(path, [*map(tidy, names)], frame.with_row_index(ROW, 1), "row")


def _objects(path: Path, data: bytes) -> Iterator[tuple[int, dict[str, object]]]:
    for number, line in enumerate(io.BytesIO(data), start=1):
        if line.strip():
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError):
                entry = None
            if not isinstance(entry, dict):
                raise InputError(f"{path}, line {number}: not one whole JSON object")
            yield number, entry


def _json_lines(path: Path, data: bytes, expected: set[str], *, every_column: bool) -> Sheet:
    head = islice(_objects(path, data), HEAD_LINES)
    names = list(dict.fromkeys(key for _, entry in head for key in entry))
    # A key that starts further down would otherwise be ignored without a word.
    spellings = {
        form
        for name in expected - {*map(tidy, names)}
        for form in (name, name.title(), name.upper())
    }
    names += sorted(form for form in spellings if f'"{form}":'.encode() in data)
    schema = {key: pl.String for key in names if every_column or tidy(key) in expected}
    data = data.rstrip()
    try:
        frame = pl.read_ndjson(data, schema=schema).with_row_index(ROW, 1)
    except pl.exceptions.PolarsError:
        frame = pl.DataFrame()
    if len(frame) != _line_count(data):
        # Blank or broken lines: only the slow way knows each row's line.
        rows = [
            (number, *(None if entry.get(key) is None else str(entry[key]) for key in schema))
            for number, entry in _objects(path, data)
        ]
        frame = pl.DataFrame(rows, {ROW: pl.UInt32, **schema}, orient="row")
    positions = {key: str(names.index(key)) for key in schema}
    return Sheet(path, [*map(tidy, names)], frame.lazy().rename(positions))


def _line_count(data: bytes) -> int:
    return data.count(b"\n") + (bool(data) and not data.endswith(b"\n"))


def _delimited(path: Path, data: bytes, expected: set[str], *, head_only: bool) -> Sheet:
    head = list(islice(io.BytesIO(data), HEAD_LINES))

    def cells(index: int, separator: str) -> list[str]:
        line = head[index][:100_000].decode(errors="replace").replace("\0", "").strip("# \n")
        return [*map(tidy, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))]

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
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path}: more than the limit of {MAX_COLUMNS:,} columns")
    body = b"" if head_only else data[sum(map(len, head[: index + 1])) :]
    return _body(path, body, separator, names, index + 2)


def _body(path: Path, body: bytes, separator: str, names: list[str], first: int) -> Sheet:
    # One column more than the header has, to catch rows that are too long.
    columns = [str(position) for position in range(len(names) + 1)]
    frame = _quickly(body, separator, columns, first)
    if frame is None:
        frame = _slowly(path, body, separator, columns, first)
    sheet = Sheet(path, names, _without_filler(frame, names))
    spilled = frame.filter(pl.col(columns[-1]).str.strip_chars() != "")
    if len(spilled):
        hint = "; is a decimal comma not in quotes?" if separator == "," else ""
        raise sheet.error(spilled[ROW][0], f"more cells than the header's {len(names)}{hint}")
    return sheet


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
    if len(frame) != _line_count(body):
        return None
    return frame.with_columns(pl.lit(None, pl.String).alias(columns[-1])).with_row_index(ROW, first)


def _slowly(
    path: Path, body: bytes, separator: str, columns: list[str], first: int
) -> pl.DataFrame:
    lines = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="\n")
    source = map(str.strip, lines) if separator == " " else lines
    # Padding after a closing quote is harmless, but strict reading would refuse it.
    padding = re.compile(rf'(?<=") +(?={re.escape(separator)}|$)' if separator != " " else "$^")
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
        while part := list(islice(pending, 100_000)):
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
