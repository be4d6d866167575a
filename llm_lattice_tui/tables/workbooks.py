"""The one table in an .xlsx workbook, written as CSV."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.base.text import listed, printable, shortened
from llm_lattice_tui.errors import InputError

# The limit on rows is Excel's own.
MAX_BYTES, MAX_CELLS, MAX_ROWS = 64 * MIB, 5_000_000, 2**20
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
# A format that shows only digits, such as 000 or #,##0.00%.
_DIGITS = re.compile(r"[#,]*(?P<whole>0*)(\.(?P<decimals>0*)#*)?(?P<percent> ?%)?")

Rows = list[list[str]]


class _Refused(Exception):
    """A cause that can be told to the user, unlike openpyxl's own errors."""


def as_csv(path: Path, data: bytes, limit: int, *, verbatim: bool) -> bytes:
    """Return the only sheet that is not empty, with a line for each of its rows."""
    limit = min(limit, MAX_BYTES)
    try:
        with ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings(action="ignore"):
            # zipfile unpacks no more than the sizes that the archive declares.
            if sum(part.file_size for part in archive.infolist()) > limit:
                raise _too_large(f"{limit // MIB} MiB when it is unpacked")
            rows = _only_sheet(archive, data, verbatim)
        width = max(map(len, rows))
        if width * len(rows) > MAX_CELLS or sum(len(c) for row in rows for c in row) > limit:
            raise _too_large(f"{MAX_CELLS:,} cells or {limit // MIB} MiB of text")
    except _Refused as error:
        raise InputError(printable(f"{path}: {error}")) from None
    except Exception:  # openpyxl has no error class of its own for a bad file
        cause = "this is an archive or a damaged spreadsheet; save its table as CSV or as .xlsx"
        raise InputError(f"{path}: {cause}") from None
    text = io.StringIO()
    # A cell is quoted if it holds a character of the line end, which must include "\r".
    csv.writer(text, lineterminator="\r\n").writerows(r + [""] * (width - len(r)) for r in rows)
    return text.getvalue().replace("\r\n", "\n").encode(errors="replace")


def _too_large(limit: str) -> _Refused:
    return _Refused(f"larger than a workbook's limit of {limit}; save it as CSV")


def _only_sheet(archive: ZipFile, data: bytes, verbatim: bool) -> Rows:
    values = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    formulas = load_workbook(io.BytesIO(data), read_only=True)
    # Programs that cannot calculate store 0 for a formula, and leave this request for Excel.
    uncalculated = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    filled: list[Any] = [
        sheet
        for sheet in formulas.worksheets
        if any(cell.value is not None for row in _cells(sheet) for cell in row)
    ]
    if not filled:
        raise _Refused("the file is empty")
    if len(filled) > 1:
        names = shortened(listed([sheet.title for sheet in filled]), 200)
        raise _Refused(f"the sheets {names} all hold cells; save the one to read by itself")
    rows = []
    for stored, typed in zip(_cells(values[filled[0].title]), _cells(filled[0]), strict=True):
        for cell, formula in zip(stored, typed, strict=True):
            if formula.data_type == "f" and cell.data_type == "n":
                if cell.value is None or (uncalculated and cell.value == 0):
                    cause = "is a formula without a stored value; open the file and save it again"
                    raise _Refused(f"cell {formula.coordinate} {cause}")
        rows.append([_text(cell, verbatim) for cell in stored])
    # openpyxl gives merged ranges only where it makes each of their cells, with no limit.
    _fill_merged(rows, _MERGED.findall(archive.read(filled[0]._worksheet_path)))
    return rows


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    """Yield the rows, whatever size the sheet claims to have."""
    sheet.reset_dimensions()
    count = 0
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if (count := count + len(row)) > MAX_CELLS or number > MAX_ROWS:
            raise _too_large(f"{MAX_CELLS:,} cells or {MAX_ROWS:,} rows")
        yield row


def _fill_merged(rows: Rows, ranges: list[bytes]) -> None:
    """Write the value of each merged range into all of its cells, unless it is a title."""
    count = 0
    for cells in ranges:
        left, top, right, bottom = (int(edge or 1) for edge in range_boundaries(cells.decode()))
        if (count := count + (bottom - top + 1) * right) > MAX_CELLS:
            raise _too_large(f"{MAX_CELLS:,} cells")
        covered = rows[top - 1 : bottom]
        if sum(bool(cell) for row in covered for cell in row) > 1:
            value = "".join(covered[0][left - 1 : left])
            for row in covered:
                row += [""] * (right - len(row))
                row[left - 1 : right] = [value] * (right - left + 1)


def _text(cell: Any, verbatim: bool) -> str:
    """Return a cell as text. A number keeps its whole value, its leading zeros and its % sign."""
    value, shown = cell.value, cell.number_format or "General"
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        if verbatim and cell.data_type == "e":
            raise _Refused(f"cell {cell.coordinate} holds the error {value}; mend it")
        return re.sub(r"(_x000D_|\r)?\n", "\r", value) if "\n" in value else value
    digits = _DIGITS.fullmatch(shown)
    is_whole_date = isinstance(value, date) and {"d", "y"} <= set(shown.lower())
    if verbatim and not (digits or is_whole_date or shown in ("General", "@")):
        # Excel makes a date of "1/2", and stores "$5" as 5.
        raise _Refused(
            f"cell {cell.coordinate} holds {value} but shows it as {shortened(shown, 30)}; "
            "format such cells as text, or save the sheet as CSV"
        )
    if isinstance(value, date | time | timedelta):
        return str(value).removesuffix(" 00:00:00")
    if not digits:
        return _number(value) if verbatim else str(value)
    whole, _, decimals = _number(value * (100 if digits["percent"] else 1)).partition(".")
    if verbatim and "e" not in whole + decimals:
        decimals = decimals.ljust(len(digits["decimals"] or ""), "0")
    point = "." if decimals else ""
    return whole.zfill(len(digits["whole"])) + point + decimals + (digits["percent"] or "")


def _number(value: float) -> str:
    """Return all digits of a whole number, such as an id, and Excel's 15 of any other."""
    return str(int(value)) if 1e15 <= abs(value) < 1e20 else f"{value:.15g}"
