"""The rows of a question file, whose cells may hold prose, lists and tables."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import polars as pl

from llm_lattice_tui.agents.committee.questions import LETTERS
from llm_lattice_tui.disk import decode
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.importers import json_rows, sheets
from llm_lattice_tui.importers.delimited import (
    HEADER_BYTES,
    ROW,
    find_header,
    irregular_rows,
    tidy,
)
from llm_lattice_tui.limits import MIB, read_bytes
from llm_lattice_tui.text import printable

MAX_BYTES, MAX_QUESTIONS, MAX_COLUMNS = 256 * MIB, 200_000, 200
# The lines that may stand above the first question of a file without a header.
MAX_TITLES = 10

# A row's cells as pairs of a name and a value, after its place in the file.
Cells = tuple[str, Iterable[tuple[str, Any]]]


@dataclass(frozen=True)
class Row:
    # Its place for a message, such as "line 7".
    where: str
    cells: dict[str, Any]


@dataclass(frozen=True)
class Records:
    """The rows of a file, with the columns under the names that `column_name` gives."""

    path: Path
    # The kind of file, such as "JSON Lines".
    form: str
    names: list[str]
    rows: list[Row]
    # The closing row that sums up a spreadsheet, if there is one. It is not among the rows.
    total: Row | None

    def error(self, row: Row | None, cause: str) -> InputError:
        place = f"{self.path}, {row.where}" if row else self.path
        return InputError(printable(f"{place}: {cause}"))


def column_name(name: str) -> str:
    """Return a column's name as a placeholder has it: "Meta.Sub topic" is meta_sub_topic."""
    return tidy(name.replace(".", "_"))


def read_records(path: Path, question: set[str], expected: set[str], whole: set[str]) -> Records:
    """Return the rows of a file in CSV, JSON, JSON Lines or Parquet.

    A header has one of the names in `question`, and as many as possible of those `expected`.
    A table within a cell becomes a column for each key, unless its name is in `whole`.
    """
    raw = read_bytes(path, MAX_BYTES)
    if sheets.is_parquet(path):
        form, found = "Parquet", _parquet(path)
    else:
        try:
            text, encoding = decode(raw), ""
        except UnicodeDecodeError:
            text = decode(raw, "cp1252", errors="replace")
            encoding = " in Windows-1252 (if letters look wrong, save it as UTF-8)"
        data = sheets.plain_lines(path, text)
        is_json = json_rows.is_json(data)
        form, found = _json(path, data) if is_json else _delimited(path, data, question, expected)
        form += encoding
    rows: list[Row] = []
    names: dict[str, None] = {}
    known: dict[str, str] = {}
    for where, cells in found:
        if len(rows) == MAX_QUESTIONS:
            raise _too_many(path)
        rows.append(row := Row(where, {}))
        for name, value in _flat(cells, whole, known):
            if name in row.cells:
                cause = f"two columns are named {name}; rename one"
                raise InputError(printable(f"{path}, {where}: {cause}"))
            row.cells[name] = value
            names[name] = None
        if len(names) > MAX_COLUMNS:
            raise InputError(f"{path}: more than the limit of {MAX_COLUMNS} columns")
    total = rows.pop() if rows and _is_total(rows[-1]) else None
    if not rows:
        raise InputError(f"{path}: there is no question in it")
    return Records(path, form, list(names), rows, total)


def _is_total(row: Row) -> bool:
    cells = " ".join(cell for cell in row.cells.values() if isinstance(cell, str))
    is_flat = all(isinstance(cell, str | None) for cell in row.cells.values())
    return is_flat and bool(re.fullmatch(r"(?i)\s*(grand )?totals?:?[\s\d.,%]*", cells))


def _too_many(path: Path) -> InputError:
    return InputError(f"{path}: more than the limit of {MAX_QUESTIONS:,} questions")


def _flat(
    cells: Iterable[tuple[str, Any]], whole: set[str], known: dict[str, str]
) -> Iterator[tuple[str, Any]]:
    """Yield the named cells, with tables opened. `known` remembers the names made so far."""
    for key, value in cells:
        if key not in known:
            known[key] = column_name(key)
        if isinstance(value, dict) and known[key] not in whole:
            yield from _flat(((f"{key}.{k}", v) for k, v in value.items()), whole, known)
        elif known[key]:
            yield known[key], value


def _parquet(path: Path) -> Iterator[Cells]:
    sheet = sheets.parquet_sheet(path)
    if sheet.collect(sheet.rows.select(pl.len())).item() > MAX_QUESTIONS:
        raise _too_many(path)
    for number, *values in sheet.collect(sheet.rows.select(ROW, pl.exclude(ROW))).iter_rows():
        yield f"row {number}", zip(sheet.names, values, strict=True)


def _json(path: Path, data: bytes) -> tuple[str, Iterator[Cells]]:
    form, unit, read = "JSON", "entry", json_rows.entries
    if json_rows.is_json_lines(data):
        if data.count(b"}\n") > MAX_QUESTIONS:
            raise _too_many(path)
        form, unit, read = "JSON Lines", "line", json_rows.lines
    return form, ((f"{unit} {number}", entry.items()) for number, entry in read(path, data))


def _delimited(
    path: Path, data: bytes, question: set[str], expected: set[str]
) -> tuple[str, Iterator[Cells]]:
    sheets.require_short_lines(path, data)
    headless = _without_header(data, question)
    line, separator, names = headless or find_header(path, data, expected)
    if separator == " ":
        # Spaces cannot separate cells of prose, so this is one column.
        separator, names = "\t", [" ".join(names)]
    stream = io.BytesIO(data)
    list(islice(stream, line))
    rows = irregular_rows(path, stream, len(data), separator, len(names), line + 1, prose=True)
    form = "TSV" if separator == "\t" else "CSV"
    return f"{form} without a header" if headless else form, _filled(rows, names)


def _without_header(data: bytes, question: set[str]) -> tuple[int, str, list[str]] | None:
    """Return what `find_header` would, if the first row is a question, choices and an answer."""
    lines = data[:HEADER_BYTES].decode(errors="replace").split("\n")
    titles = len(list(takewhile(lambda line: _is_title(line, question), lines[:MAX_TITLES])))
    head = "\n".join(lines[titles:]).lstrip()
    if not head:
        return None
    for separator in ",\t;|":
        with suppress(csv.Error):
            cells = next(csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True))
            while cells and not cells[-1].strip():
                cells.pop()
            if (
                4 <= len(cells) <= len(LETTERS) + 2
                and re.fullmatch(r"[A-Za-z]|\d\d?", cells[-1].strip())
                and question.isdisjoint(map(column_name, cells[:-1]))
                # A header may end in its choices' letters, and call the question anything.
                and not _ends_in_letters(cells)
            ):
                return titles, separator, ["question", *LETTERS[: len(cells) - 2], "answer"]
    return None


def _is_title(line: str, question: set[str]) -> bool:
    """Return whether a line has too few cells for a question, and is no header or part of a row."""
    cells = [column_name(cell) for cell in re.split("[,\t;|]", line) if cell.strip()]
    return len(cells) <= 2 and question.isdisjoint(cells) and '"' not in line


def _ends_in_letters(cells: list[str]) -> bool:
    names = [cell.strip().upper() for cell in cells]
    count = LETTERS.find(names[-1]) + 1
    return count > 1 and names[-count:] == list(LETTERS[:count])


def _filled(rows: Iterable[tuple[Any, ...]], names: list[str]) -> Iterator[Cells]:
    """Yield the rows that are neither empty nor the header again, as in joined files."""
    for line, *values in rows:
        texts = [value or "" for value in values]
        is_header = len(texts[0]) < 100 and all(
            tidy(t) == n for t, n in zip(texts, names, strict=True)
        )
        if "".join(texts).strip() and not is_header:
            yield f"line {line}", zip(names, values, strict=True)
