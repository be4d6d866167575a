"""Tables as people save them: CSV in any dialect, workbooks, JSON, JSON Lines and Parquet.

Cells come back as they were written, each row with its number, so that whoever reads a value can
say where a bad one stands.
"""

import io
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from llm_lattice_tui.base import checksums
from llm_lattice_tui.base.disk import read_bytes
from llm_lattice_tui.base.parquet import MAX_BYTES, UNREADABLE, require_utf8_name
from llm_lattice_tui.base.text import listed, printable, shortened, suggestion
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.tables import delimited, json_rows
from llm_lattice_tui.tables.delimited import HEAD_LINES, MAX_COLUMNS, MAX_ROWS, ROW, Header, tidy
from llm_lattice_tui.tables.files import encoding_remark, is_parquet, read_text, refusal, unpacked

# Says, from a file's tidied names, whether all of its columns are to be read.
EveryColumn = Callable[[list[str]], bool]


class MissingColumn(InputError):
    """A table lacks the column that marks one kind of file, and so may be of another."""


class OtherTable(MissingColumn):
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
    # The kind of file, such as "JSON Lines".
    form: str = "CSV"
    # A sentence that names the file's encoding, or "" for Unicode.
    remark: str = ""
    # Verbatim JSON has these in place of headings and rows, since its values may be of any type.
    objects: json_rows.Objects | None = field(default=None, repr=False)

    @cached_property
    def names(self) -> list[str]:
        """The headings, tidied."""
        return [tidy(heading) for heading in self.headings]

    def place(self, row: int) -> str:
        """Return where a row stands, as in "line 3"."""
        return f"{self.unit} {row}"

    def error(self, row: int | None, cause: str) -> InputError:
        return refusal(self.path, cause, row, self.unit)

    def column(self, name: str) -> pl.Expr:
        if self.names.count(name) > 1:
            raise self.error(None, f"two columns are named {name}; rename one")
        return pl.col(str(self.names.index(name)))

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Run a query on the rows. Parquet is only read now, so its faults show here."""
        try:
            return query.collect()
        except UNREADABLE as error:
            cause = str(error).partition("\n")[0][:200]
            raise self.error(None, f"cannot be read as a table ({cause})") from None

    def texts(self, names: Mapping[str, str]) -> pl.DataFrame:
        """Return ROW and some columns as text. `names` maps our names to the file's."""
        text = [self.column(theirs).cast(pl.String).alias(ours) for ours, theirs in names.items()]
        frame = self.collect(self.rows.head(MAX_ROWS + 1).select(ROW, *text))
        delimited.require_few_rows(self.path, len(frame))
        return frame

    def records(self, first: int) -> Iterator[tuple[int, Iterable[tuple[str, Any]]]]:
        """Yield the number, names and values of the `first` rows of a table read verbatim."""
        if self.objects is not None:
            yield from ((number, entry.items()) for number, entry in islice(self.objects, first))
            return
        rows = self.rows.select(ROW, pl.exclude(ROW)).head(first)
        for number, *values in self.collect(rows).iter_rows():
            yield number, zip(self.headings, values, strict=True)


def has(names: Iterable[str]) -> str:
    """Return the clause that lists a file's columns, for an error about a missing one."""
    return f"it has {shortened(', '.join(filter(None, names)), 200) or 'no named column'}"


def require_known(mapped: Iterable[str], known: Sequence[str]) -> None:
    """Refuse a `--column OURS=THEIRS` whose first name is none of ours."""
    if unknown := [ours for ours in mapped if ours not in known]:
        hint = suggestion(unknown[0], known) or f"; write OURS=THEIRS, with one of {listed(known)}"
        raise InputError(printable(f"--column {unknown[0]}: there is no such column to map{hint}"))


def read_sheet(
    path: Path,
    expected: set[str],
    *,
    hints: Collection[str] = (),
    every_column: EveryColumn = lambda _: False,
    headless: Callable[[bytes], Header | None] = lambda _: None,
    verbatim: bool = False,
    limit: int = MAX_BYTES,
) -> Sheet:
    """Return the table in a file, with the `expected` columns or with every column.

    The header is the first line that holds the most `expected` names and `hints`, unless
    `headless` knows the text as that of a file without one, and gives it names.
    With `verbatim`, every cell is kept to the letter for `Sheet.records`, which is slower.
    """
    if is_parquet(path, limit):
        return _parquet(path, limit)
    text = read_text(path, limit, verbatim=verbatim)
    data, remark = text.data, encoding_remark(path, text.encoding)
    if json_rows.is_json(data) and not text.is_workbook:
        return replace(_json(path, data, expected, every_column, verbatim), remark=remark)
    delimited.require_short_lines(path, data)
    invented = headless(data)
    line, separator, headings = invented or delimited.find_header(path, data, {*expected, *hints})
    if separator == "|" and (plain := delimited.without_markdown(data, line, verbatim)):
        data = plain
        line, separator, headings = delimited.find_header(path, data, {*expected, *hints})
    if separator == " " and verbatim:
        # Spaces cannot separate cells of prose, so this is one column.
        separator, headings = "\t", [" ".join(headings)]
    names = [*map(tidy, headings)]
    kept = names if verbatim or invented or every_column(names) else expected
    # Questions, and the replies to them, may have lines that look like rows.
    prose = verbatim or any(name.startswith("question") for name in names)
    rows = delimited.read_rows(
        path, data, separator, names, line + 1, kept, prose=prose, verbatim=verbatim
    )
    unit, form = "line", "TSV" if separator == "\t" else "CSV"
    if text.is_workbook:
        cells = pl.exclude(ROW).cast(pl.String).str.replace_all("\r", "\n")
        rows, unit, form = rows.with_columns(cells.cast(pl.Categorical)), "row", "a workbook"
    form += " without a header" if invented else ""
    return Sheet(path, headings, rows, unit, form, remark)


def sheet_below(path: Path, data: bytes, header: Header) -> Sheet:
    """Return every column of the rows below a header that was found already."""
    names = [*map(tidy, header.headings)]
    rows = delimited.read_rows(path, data, header.separator, names, header.line + 1, names)
    return Sheet(path, header.headings, rows)


def _parquet(path: Path, limit: int) -> Sheet:
    require_utf8_name(path)
    is_packed = read_bytes(path, limit, first=4) != b"PAR1"
    damaged = InputError(f"{path}: this Parquet file is damaged or cut short")
    source = unpacked(path, limit) if is_packed else path
    try:
        # The checksum stands in the footer, and only our own files need to be read for it.
        with io.BytesIO(source) if isinstance(source, bytes) else path.open("rb") as file:
            signed = checksums.KEY in pl.read_parquet_metadata(file)
        if signed and checksums.parquet_is_intact(unpacked(path, limit)) is False:
            raise damaged
        frame = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        names = frame.collect_schema().names()
    except UNREADABLE:
        raise damaged from None
    frame = frame.rename({name: str(position) for position, name in enumerate(names)})
    return Sheet(path, names, frame.with_row_index(ROW, 1), "row", "Parquet")


def _json(
    path: Path, data: bytes, expected: set[str], every_column: EveryColumn, verbatim: bool
) -> Sheet:
    if by_lines := json_rows.is_json_lines(data):
        delimited.require_short_lines(path, data)
        objects, unit, form = json_rows.lines(path, data), "line", "JSON Lines"
    else:
        objects, unit, form = json_rows.entries(path, data, verbatim=verbatim), "entry", "JSON"
    if verbatim:
        return Sheet(path, [], pl.LazyFrame(), unit, form, objects=objects)
    if not by_lines:
        data = "\n".join(json.dumps(entry) for _, entry in objects).encode()
    return Sheet(path, *_json_lines(path, data, expected, every_column), unit, form)


def _json_lines(
    path: Path, data: bytes, expected: set[str], every_column: EveryColumn
) -> tuple[list[str], pl.LazyFrame]:
    head = islice(json_rows.lines(path, data), HEAD_LINES)
    names = list(dict.fromkeys(key for _, entry in head for key in entry))
    # A key that starts further down would otherwise be ignored without a word.
    absent = expected - {tidy(name) for name in names}
    spellings = {form for name in absent for form in (name, name.title(), name.upper())}
    late = sorted(form for form in spellings if f'"{form}":'.encode() in data)
    names += late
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
    if not data or len(frame) != delimited.line_count(data):
        # Polars cannot say on which line a row stands, once some are blank or broken.
        rows = [
            (number, *(_cell(entry.get(key)) for key in schema))
            for number, entry in json_rows.lines(path, data)
        ]
        frame = pl.DataFrame(rows, {ROW: pl.UInt32, **schema}, orient="row")
    # A late name may have been a key of an inner object, and so no column.
    inner = [key for key in late if frame[key].is_null().all()]
    names = [key for key in names if key not in inner]
    positions = {key: str(names.index(key)) for key in schema if key in names}
    return names, frame.drop(inner).lazy().rename(positions)


def _cell(value: object) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value)
    return None if value is None else str(value).encode(errors="replace").decode()
