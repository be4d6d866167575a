"""The objects in a file of JSON Lines, or in one JSON document that lists them."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llm_lattice_tui.base.disk import MIB, TOO_DEEP, parse_json
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.tables.delimited import tidy
from llm_lattice_tui.tables.files import refusal

# A document is parsed whole, and then takes several times this room.
MAX_DOCUMENT = 256 * MIB
# Keys that describe a whole document, and are no part of its rows.
ABOUT = {"name", "title", "description", "canary", "keywords", "metrics"}

# Each object after the number of its line, or of its place in the list.
Objects = Iterator[tuple[int, dict[str, Any]]]


def is_json(data: bytes) -> bool:
    return bool(re.match(rb"""\s*(//[^\n]*+\s*+)?(\[\s*[{\[\]"]|\{\s*["'}])""", data))


def is_json_lines(data: bytes) -> bool:
    return bool(re.match(rb"\s*\{[^\n]*\}[ \t]*\n\s*\S", data))


def lines(path: Path, data: bytes) -> Objects:
    """Yield the object on each line."""
    for number, line in enumerate(io.BytesIO(data), start=1):
        if not line.strip():
            continue
        try:
            if not isinstance(entry := parse_json(line), dict):
                raise ValueError
        except ValueError as error:
            cause = TOO_DEEP if str(error) == TOO_DEEP else "not one whole JSON object"
            raise InputError(f"{path}, line {number}: {cause}") from None
        yield number, entry


def entries(path: Path, data: bytes, *, verbatim: bool) -> Objects:
    """Yield the objects that one document lists.

    With `verbatim`, each also gets the texts that stand beside the list, such as a passage.
    """
    document = parsed(path, data)
    shared: dict[str, Any] = {}
    if isinstance(document, dict):
        document = _rows(path, document, shared) or [document]
    for number, entry in enumerate(document, start=1):
        if not isinstance(entry, dict):
            raise InputError(f'{path}, entry {number}: not an object such as {{"name": value}}')
        yield number, shared | entry if verbatim else entry


def _rows(path: Path, table: dict[str, Any], shared: dict[str, Any]) -> list[Any]:
    """Return the rows that a table holds under a key, by their ids, or column by column.

    The texts that stand beside the rows are added to `shared`.
    """
    if lists := [key for key, value in table.items() if _holds_rows(key, value)]:
        if len(lists) > 1:
            cause = f"both {lists[0]} and {lists[1]} are lists of objects; keep one in the file"
            raise refusal(path, cause)
        shared |= _texts(table)
        return list(table[lists[0]])
    values = list(table.values())
    inner = [value for value in values if isinstance(value, dict)]
    if len(inner) == len(values) > 1 and all(each.keys() & inner[0].keys() for each in inner):
        if not all(key.isdecimal() for key in inner[0]):
            return inner
        # pandas writes each column as a table by row number.
        rows: dict[str, dict[str, Any]] = {}
        for name, column in table.items():
            for number, cell in column.items():
                rows.setdefault(number, {})[name] = cell
        return list(rows.values())
    found = [held for each in inner if (held := _rows(path, each, shared))]
    if len(found) != 1:
        return []
    shared |= _texts(table) | shared
    return found[0]


def _texts(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in table.items()
        if isinstance(value, str | list) and not (_holds_rows(key, value) or tidy(key) in ABOUT)
    }


def parsed(path: Path, data: bytes) -> Any:
    """Return one JSON document, or name the place of its fault."""
    if len(data) > MAX_DOCUMENT:
        raise InputError(
            f"{path}: larger than the limit of {MAX_DOCUMENT // MIB} MiB for one JSON document; "
            "save it as JSON Lines, an object a line"
        )
    try:
        return parse_json(data)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at character {error.colno} ({error.msg.removesuffix(' at')})"
        raise InputError(f"{path}, line {error.lineno}: {cause}") from None
    except ValueError as error:
        place = path if b"\n" in data.rstrip() else f"{path}, line 1"
        raise InputError(f"{place}: {error}") from None


def _holds_rows(key: str, value: Any) -> bool:
    if tidy(key) in ("choices", "options") or not isinstance(value, list):
        return False
    return any(isinstance(entry, dict) for entry in value)
