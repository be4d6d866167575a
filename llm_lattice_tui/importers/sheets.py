"""Tables as people save them: CSV in any dialect, TSV, JSON, JSON Lines and Parquet.

Cells come back as they were written, each row with its number, so that whoever reads a value can
say where a bad one stands.
"""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import polars as pl

from llm_lattice_tui import checksums
from llm_lattice_tui.disk import decode, unfenced
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.importers import json_rows, markdown
from llm_lattice_tui.importers.delimited import (
    HEAD_LINES,
    MAX_COLUMNS,
    MAX_LINE,
    ROW,
    find_header,
    headings,
    line_count,
    read_rows,
    tidy,
)
from llm_lattice_tui.limits import MIB, read_bytes
from llm_lattice_tui.parquet import MAX_BYTES, UNREADABLE, require_utf8_name
from llm_lattice_tui.text import printable

# The limit for a table that is held whole as text. A log is counted as it is read.
MAX_ROWS = 1_000_000
NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or an archive",
    b"\x1f\x8b": "compressed",
    b"\x28\xb5\x2f\xfd": "compressed",
    b"\xfd7zXZ": "compressed",
    b"\xd0\xcf": "a spreadsheet",
    b"{\\rtf": "a word processor's file",
    b"%PDF": "a PDF",
    b"\x93NUMPY": "a NumPy array",
}

# Says, from a file's tidied names, whether all of its columns are to be read.
EveryColumn = Callable[[list[str]], bool]


class OtherTable(InputError):
    """A table that lacks the columns of every kind that was looked for."""


@dataclass(frozen=True)
class Sheet:
    """A table as it stands in its file, before any cell is given a meaning."""

    path: Path
    # The columns' names as they are written, in the file's order. A name may occur twice.
    headings: list[str]
    # ROW, and at least the expected columns, by position: "0", "1"…
    rows: pl.LazyFrame
    unit: str = "line"

    @cached_property
    def names(self) -> list[str]:
        """The headings, tidied."""
        return [tidy(heading) for heading in self.headings]

    def error(self, row: int, cause: str) -> InputError:
        return InputError(printable(f"{self.path}, {self.unit} {row}: {cause}"))

    def column(self, name: str) -> pl.Expr:
        if self.names.count(name) > 1:
            raise InputError(printable(f"{self.path}: two columns are named {name}; rename one"))
        return pl.col(str(self.names.index(name)))

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Run a query on the rows. Parquet is only read now, so its faults show here."""
        try:
            return query.collect()
        except UNREADABLE as error:
            cause = printable(str(error).partition("\n")[0][:200])
            message = f"{printable(str(self.path))}: cannot be read as a table ({cause})"
            raise InputError(message) from None

    def texts(self, names: Mapping[str, str]) -> pl.DataFrame:
        """Return ROW and some columns as text. `names` maps our names to the file's."""
        text = [self.column(theirs).cast(pl.String).alias(ours) for ours, theirs in names.items()]
        frame = self.collect(self.rows.head(MAX_ROWS + 1).select(ROW, *text))
        if len(frame) > MAX_ROWS:
            raise InputError(
                f"{self.path}: more than the limit of {MAX_ROWS:,} rows for such a table"
            )
        return frame


def read_sheet(
    path: Path,
    expected: set[str],
    *,
    hints: Collection[str] = (),
    every_column: EveryColumn = lambda _: False,
    headless: Sequence[list[str]] = (),
) -> Sheet:
    """Return the table in a file, with the `expected` columns or with every column.

    The header is the first line that holds the most `expected` names and `hints`. A file without a
    header gets the list of names in `headless` that has its width.
    """
    if is_parquet(path):
        return parquet_sheet(path)
    # Spreadsheets save in a Windows code page. Names and numbers are the same in all of them.
    data = plain_lines(path, decode(read_bytes(path, MAX_BYTES), "cp1252", errors="replace"))
    has_suffix = path.suffix.lower() in (".jsonl", ".ndjson") and not re.match(rb"\s*\[", data)
    by_lines = has_suffix or json_rows.is_json_lines(data)
    if json_rows.is_json(data) and not by_lines:
        data = "\n".join(json.dumps(entry) for _, entry in json_rows.entries(path, data)).encode()
        return _json_lines(path, data, expected, every_column, "entry")
    require_short_lines(path, data)
    if by_lines:
        return _json_lines(path, data, expected, every_column, "line")
    if headless and (sheet := _without_header(path, data, headless)):
        return sheet
    line, separator, names = find_header(path, data, {*expected, *hints})
    if separator == "|":
        data = markdown.plain_table(data, line)
        names = [*map(tidy, headings(data, line, separator))]
    kept = names if every_column(names) else expected
    # Questions, and the replies to them, may have lines that look like rows.
    prose = any(name.startswith("question") for name in names)
    rows = read_rows(path, data, separator, names, line + 1, kept, prose=prose)
    return Sheet(path, headings(data, line, separator), rows)


def _without_header(path: Path, data: bytes, shapes: Sequence[list[str]]) -> Sheet | None:
    """Return the table under the names that have its width, or None if it opens with words."""
    first = data.lstrip().partition(b"\n")[0].decode().strip()
    separator = next((each for each in ";\t," if each in first), ",")
    # A separator at the end of a line starts no column.
    cells = first.rstrip(separator + " ").split(separator)
    if 2 * sum(bool(re.match(r"\W*\d", cell)) for cell in cells) < len(cells):
        return None
    if not (names := next((shape for shape in shapes if len(shape) == len(cells)), [])):
        raise InputError(f"{path}, line 1: {len(cells)} cells, which no such file has")
    return Sheet(path, names, read_rows(path, data, separator, names, 1, names))


def is_parquet(path: Path) -> bool:
    """Return whether a file is Parquet rather than text. Any other kind of file is refused."""
    signature = read_bytes(path, MAX_BYTES, first=8)
    for start, kind in NOT_TEXT.items():
        if signature.startswith(start):
            raise InputError(f"{path}: this is {kind}; save it as CSV, TSV, JSON Lines or Parquet")
    return signature.startswith(b"PAR1")


def plain_lines(path: Path, text: str) -> bytes:
    """Return a file's text as UTF-8, with line feeds, and without a Markdown fence around it."""
    data = text.encode()
    if b"\r" in data:
        data = re.sub(rb"\r\r*\n?", b"\n", data.replace(b"\r\n", b"\n"))
    data = data.removesuffix(b"\x1a")
    if re.match(rb"\s*```", data):
        data = unfenced(data.decode()).encode()
    if not data or data.isspace():
        raise InputError(f"{path}: the file is empty")
    return data


def require_short_lines(path: Path, data: bytes) -> None:
    start = 0
    while len(data) - start > MAX_LINE:
        if (end := data.rfind(b"\n", start, start + MAX_LINE + 1)) < 0:
            line = data.count(b"\n", 0, start) + 1
            raise InputError(f"{path}, line {line}: longer than the limit of {MAX_LINE // MIB} MiB")
        start = end + 1


def parquet_sheet(path: Path) -> Sheet:
    require_utf8_name(path)
    damaged = InputError(f"{path}: this Parquet file is damaged or cut short")
    try:
        # The checksum stands in the footer, and only our own files need to be read for it.
        with path.open("rb") as file:
            signed = checksums.KEY in pl.read_parquet_metadata(file)
        if signed and checksums.parquet_is_intact(read_bytes(path, MAX_BYTES)) is False:
            raise damaged
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        names = frame.collect_schema().names()
    except UNREADABLE:
        raise damaged from None
    frame = frame.rename({name: str(position) for position, name in enumerate(names)})
    return Sheet(path, names, frame.with_row_index(ROW, 1), "row")


def _json_lines(
    path: Path, data: bytes, expected: set[str], every_column: EveryColumn, unit: str
) -> Sheet:
    head = islice(json_rows.lines(path, data), HEAD_LINES)
    names = list(dict.fromkeys(key for _, entry in head for key in entry))
    # A key that starts further down would otherwise be ignored without a word.
    absent = expected - {tidy(name) for name in names}
    spellings = {form for name in absent for form in (name, name.title(), name.upper())}
    names += sorted(form for form in spellings if f'"{form}":'.encode() in data)
    if whole := every_column([tidy(name) for name in names]):
        with suppress(*UNREADABLE):
            later = pl.scan_ndjson(data, infer_schema_length=None).collect_schema()
            names = list(dict.fromkeys([*names, *later]))
    schema = {key: pl.String for key in names if whole or tidy(key) in expected}
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path}: more than the limit of {MAX_COLUMNS:,} keys")
    data = data.rstrip()
    try:
        frame = pl.read_ndjson(data, schema=schema).with_row_index(ROW, 1)
    except (*UNREADABLE, UnicodeError):
        frame = pl.DataFrame()
    if not data or len(frame) != line_count(data):
        # Polars cannot say on which line a row stands, once some are blank or broken.
        rows = [
            (number, *(_cell(entry.get(key)) for key in schema))
            for number, entry in json_rows.lines(path, data)
        ]
        frame = pl.DataFrame(rows, {ROW: pl.UInt32, **schema}, orient="row")
    positions = {key: str(names.index(key)) for key in schema}
    return Sheet(path, names, frame.lazy().rename(positions), unit)


def _cell(value: object) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value)
    return None if value is None else str(value).encode(errors="replace").decode()
