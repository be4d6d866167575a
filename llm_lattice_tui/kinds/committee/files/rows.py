"""The rows of a question file, whose cells may hold prose, lists and tables."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.questions import LETTERS
from llm_lattice_tui.tables.delimited import HEADER_BYTES, Header, tidy
from llm_lattice_tui.tables.sheets import Sheet, read_sheet

MAX_BYTES, MAX_QUESTIONS, MAX_COLUMNS = 256 * MIB, 200_000, 200
# The lines that may stand above the first question of a file without a header.
MAX_TITLES = 10


@dataclass(frozen=True)
class Row:
    # Its place for a message, such as "line 7".
    where: str
    cells: dict[str, Any]


@dataclass(frozen=True)
class Records:
    """The rows of a file, with the columns under the names that `column_name` gives."""

    sheet: Sheet
    names: list[str]
    rows: list[Row]
    # The closing row that sums up a spreadsheet, if there is one. It is not among the rows.
    total: Row | None

    def is_filled(self, name: str) -> bool:
        return any(row.cells.get(name) not in (None, "", []) for row in self.rows)

    def error(self, row: Row | None, cause: str) -> InputError:
        place = f"{self.sheet.path}, {row.where}" if row else self.sheet.path
        return InputError(printable(f"{place}: {cause}"))


@lru_cache(maxsize=1024)
def column_name(name: str) -> str:
    """Return a column's name as a placeholder has it: "Meta.Sub topic" is meta_sub_topic."""
    return tidy(name.replace(".", "_"))


def read_records(path: Path, question: set[str], expected: set[str], whole: set[str]) -> Records:
    """Return the rows of a file.

    A header has one of the names in `question`, and as many as possible of those `expected`.
    A table within a cell becomes a column for each key, unless its name is in `whole`.
    """
    headless = partial(_without_header, question=question)
    sheet = read_sheet(path, expected, headless=headless, verbatim=True, limit=MAX_BYTES)
    rows: list[Row] = []
    names: dict[str, None] = {}
    for number, cells in sheet.records(MAX_QUESTIONS + 1):
        if len(rows) == MAX_QUESTIONS:
            raise InputError(f"{path}: more than the limit of {MAX_QUESTIONS:,} questions")
        rows.append(row := Row(f"{sheet.unit} {number}", {}))
        for name, value in _flat(cells, whole):
            if not name:
                # Before the named columns, pandas writes its index.
                if row.cells and str(value or "").strip():
                    cause = f"{quoted(str(value), 30)} is in a column without a heading"
                    raise sheet.error(number, f"{cause}; name that column, or remove it")
                continue
            if name in row.cells:
                raise sheet.error(number, f"two columns are named {name}; rename one")
            row.cells[name] = value
            names[name] = None
        if len(names) > MAX_COLUMNS:
            raise InputError(f"{path}: more than the limit of {MAX_COLUMNS} columns")
    total = rows.pop() if rows and _is_total(rows[-1]) else None
    if not rows:
        raise InputError(f"{path}: there is no question in it")
    records = Records(sheet, list(names), rows, total)
    if sheet.form.endswith("without a header"):
        _require_questions_first(records)
    return records


def _require_questions_first(records: Records) -> None:
    """Refuse a file without a header whose first column holds ids or subjects."""
    firsts = [(row.cells["question"] or "").strip() for row in records.rows]
    seconds = [(row.cells["a"] or "").strip() for row in records.rows]
    are_ids = all(re.fullmatch(r"([A-Za-z]+[_-]?)?\d*", cell) for cell in firsts)
    are_ids = are_ids and any(cell[-1:].isdigit() for cell in firsts)
    asking = [sum(cell.endswith(("?", "？")) for cell in cells) for cells in (firsts, seconds)]
    before_prose = sum(
        bool(re.fullmatch(r"(?a)[\w./-]+", first)) and len(second.split()) > 2
        for first, second in zip(firsts, seconds, strict=True)
    )
    if (
        are_ids
        or 2 * before_prose > len(firsts)
        or (asking[0] == 0 and 3 * asking[1] > len(seconds))
    ):
        choices = ",".join(records.names[1:-2]).upper()
        raise records.error(
            records.rows[0],
            f"there is no header, and the first cell, {quoted(firsts[0], 30)}, may be an id or a "
            f"subject. Name the columns in a first line, such as id,question,{choices},answer",
        )


def _is_total(row: Row) -> bool:
    cells = " ".join(cell for cell in row.cells.values() if isinstance(cell, str))
    is_flat = all(isinstance(cell, str | None) for cell in row.cells.values())
    return is_flat and bool(re.fullmatch(r"(?i)\s*(grand )?totals?:?[\s\d.,%]*", cells))


def _flat(cells: Iterable[tuple[str, Any]], whole: set[str]) -> Iterator[tuple[str, Any]]:
    """Yield the named cells, with tables opened."""
    for key, value in cells:
        name = column_name(key)
        if isinstance(value, dict) and name not in whole:
            yield from _flat(((f"{key}.{k}", v) for k, v in value.items()), whole)
        else:
            yield name, value


def _without_header(data: bytes, question: set[str]) -> Header | None:
    """Return names for the columns, if the first row is a question, choices and an answer."""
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
                return Header(titles, separator, ["question", *LETTERS[: len(cells) - 2], "answer"])
    return None


def _is_title(line: str, question: set[str]) -> bool:
    """Return whether a line is neither a header, nor a question, nor a part of one."""
    cells = [column_name(cell) for cell in re.split("[,\t;|]", line) if cell.strip()]
    if not question.isdisjoint(cells):
        return False
    # pandas numbers the columns that have no names.
    numbers_columns = cells == [*map(str, range(len(cells)))]
    return numbers_columns or (len(cells) <= 2 and '"' not in line)


def _ends_in_letters(cells: list[str]) -> bool:
    names = [cell.strip().upper() for cell in cells]
    count = LETTERS.find(names[-1]) + 1
    return count > 1 and names[-count:] == list(LETTERS[:count])
