"""Rows that the model cannot tell apart, which count as one question."""

import re

from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.context import Columns
from llm_lattice_tui.kinds.committee.files.rows import Records
from llm_lattice_tui.kinds.committee.questions import Item


def without_repeats(records: Records, rows: list[Item], columns: Columns) -> tuple[list[Item], str]:
    """Return the first row of each distinct prompt, and a sentence on the others or ""."""
    firsts: dict[tuple[object, ...], Item] = {}
    repeats = []
    for item in rows:
        sent = [item.whole, *(item.extra[name] for name in columns.named)]
        key = (tuple(map(_unspaced, sent)), tuple(sorted(item.choices)))
        first = firsts.setdefault(key, item)
        if first is item:
            continue
        if _right_text(item) != _right_text(first):
            raise _contradiction(records, item, first, columns)
        repeats.append(f"{item.where} repeats {first.where}")
    if not repeats:
        return rows, ""
    which = repeats[0] if len(repeats) == 1 else f"{repeats[0]}, for one"
    return [*firsts.values()], f"Left out as {counted(len(repeats), 'repeat')}: {which}."


def _unspaced(text: str) -> str:
    """Return the text with single spaces. Line ends and indentation stay, as code needs them."""
    return re.sub(r"(?<=\S)[ \t]+", " ", text)


def _right_text(item: Item) -> str | None:
    return None if item.answer is None else item.choices[item.answer]


def _contradiction(records: Records, item: Item, first: Item, columns: Columns) -> InputError:
    row, first_row = records.rows[item.number - 1], records.rows[first.number - 1]
    cause = f"it repeats the question of {first.where}, with another answer; remove one"
    differing = [n for n in columns.unsent if row.cells.get(n) != first_row.cells.get(n)]
    if differing:
        option = f"--column context={','.join([*columns.context, *differing])}"
        cause += f". They differ in {listed(differing)}; if the model needs that, add {option}"
    return records.error(row, cause)
