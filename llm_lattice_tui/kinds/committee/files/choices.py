"""A question's choices, from a list, a table, a run of columns, or a list written in one cell."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from llm_lattice_tui.base.disk import parse_json
from llm_lattice_tui.base.text import quoted, without_surrogates
from llm_lattice_tui.kinds.committee.files.layout import QuestionColumns
from llm_lattice_tui.kinds.committee.files.rows import Records, column_name
from llm_lattice_tui.kinds.committee.questions import LETTERS

MAX_TEXT = 1_000_000
SEPARATORS = {"\n": "line ends", "|": "bars", ";": "semicolons", ",": "commas"}
AS_JSON = 'write them as a JSON list, such as ["red", "blue"]'
# A quoted string, or what NumPy prints around and between such strings.
_NUMPY = re.compile(
    r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(\s+(?=['"]))?|array\(|,\s*dtype=[^)]*\)"""
)
# A choice's own letter. Version 0.2 took off only the first kind, and its recordings have the rest.
_SPACED = re.compile(r"\(?([A-Za-z])[.):]\s+(.+)", re.DOTALL)
_BRACKETED = re.compile(r"[(（\[]?([A-Za-z])[)）\]][.:]?+\s*+(?:\(?\1\)\s*+)?(.+)", re.DOTALL)
# "A.D." and "a:2b" start with no such letter.
_UNSPACED = re.compile(r"(?![a-z]:)([A-Za-z])[.:．：、](?![A-Za-z](?:[.:]|\Z))\s*+(.+)", re.DOTALL)
# As in "a ) 3", "A - 3", "Option A: 3" and "**A.** 3", but not in "a - 3".
_DECORATED = re.compile(
    r"(?![a-z] [-–])\**(?i:option |choice )?\(?([A-Za-z])\** ?[-–.:)]\**\s+(.+)", re.DOTALL
)
# Such a choice names statements in the question.
_REFERENCE = re.compile(r"(?i)\([a-z]\)( only|(,| and| or) \([a-z]\).*)")


@dataclass(frozen=True)
class Choices:
    texts: tuple[str, ...]
    # What the file itself calls each, such as "A" or "1", if it does.
    labels: tuple[str, ...] = ()
    # The texts as version 0.2 had them, if they start with letters such as "A)".
    lettered: tuple[str, ...] = ()


def are_letters(texts: Sequence[str]) -> bool:
    """Return whether the choices are only their own letters, as "(A)" and "(B)" are."""
    return [text.strip("().").upper() for text in texts] == [*LETTERS[: len(texts)]]


def as_text(value: Any) -> str:
    """Return a cell as text without padding. What has no text, such as a picture, gives ""."""
    if (
        value is None
        or isinstance(value, bytes)
        or (isinstance(value, float) and math.isnan(value))
    ):
        return ""
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False, default=as_text)
    text = str(value)
    if not text.isascii():
        text = unicodedata.normalize("NFC", without_surrogates(text))
    return text.replace("\r\n", "\n").strip().strip("\0\u200b\ufeff").strip()


def read_choices(records: Records, layout: QuestionColumns) -> tuple[list[Choices], str]:
    """Return each row's choices, and the words that say where they were found."""
    first, last = layout.choices[0], layout.choices[-1]
    separator = _separator(records, first) if first == last else None
    found = []
    for row in records.rows:
        try:
            if first != last:
                cell = [row.cells.get(name) for name in layout.choices]
            elif layout.labels:
                texts, labels = (
                    parsed_cell(row.cells.get(name)) for name in (first, layout.labels)
                )
                found.append(_checked(*_opened({"text": texts, "label": labels})))
                continue
            elif separator:
                cell = list(as_text(row.cells.get(first)).split(separator))
            else:
                cell = parsed_cell(row.cells.get(first))
            found.append(_checked(*_opened(cell)))
        except ValueError as error:
            raise records.error(row, str(error)) from None
    if separator == ",":
        _require_equal_counts(records, found)
    found = [*_unlettered(records, found)]
    if first != last:
        return found, f"{first} to {last}"
    return found, f"{first}, split at {SEPARATORS[separator]}" if separator else first


def _separator(records: Records, name: str) -> str | None:
    """Return the separator that most cells have, if they are plain text such as "red|blue"."""
    cells = [row.cells.get(name) for row in records.rows]
    plain = [c for c in cells if isinstance(c, str) and not c.lstrip().startswith(("[", "{"))]
    common = (s for s in SEPARATORS if 2 * sum(s in cell.strip() for cell in plain) > len(cells))
    return next(common, None)


def _require_equal_counts(records: Records, found: list[Choices]) -> None:
    for row, choices in zip(records.rows, found, strict=True):
        if len(choices.texts) != len(found[0].texts):
            first = f"{records.rows[0].where} into {len(found[0].texts)}"
            counts = f"{len(choices.texts)} choices, and {first}"
            cause = f"commas split it into {counts}, so a choice may hold a comma"
            raise records.error(row, f"{cause}; {AS_JSON}")


def parsed_cell(cell: Any) -> Any:
    """Return the list or table that a cell spells out, as JSON, Python or NumPy prints it."""
    if not isinstance(cell, str):
        return cell
    if not (text := cell.strip()):
        return None
    try:
        return parse_json(text)
    except ValueError:
        # NumPy puts no commas between strings, and Python would join them into one.
        python = _NUMPY.sub(lambda found: f"{found[1]}," if found[2] else found[1] or "", text)
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes such as \d
            return ast.literal_eval(python)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"the choices {quoted(text, 40)} are no list; {AS_JSON}") from None


def _opened(cell: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    """Return the texts and the labels in a list, a list of objects, two lists, or a table."""
    if cell is None:
        return [], []
    if isinstance(cell, list | tuple):
        if not cell or not all(isinstance(choice, dict) for choice in cell):
            return cell, []
        objects = [{column_name(str(k)): v for k, v in choice.items()} for choice in cell]
        if not all("text" in choice for choice in objects):
            raise ValueError('a choice is an object without "text"')
        labels = [choice["label"] for choice in objects if "label" in choice]
        return [choice["text"] for choice in objects], labels
    if not isinstance(cell, dict):
        raise ValueError(f"the choices {quoted(as_text(cell), 40)} are no list; {AS_JSON}")
    if isinstance(cell.get("text"), list):
        return cell["text"], cell["label"] if isinstance(cell.get("label"), list) else []
    # A table's keys have no order, and Parquet gives each row the keys of all.
    table = {str(key).strip(): value for key, value in cell.items() if value is not None}
    if not all(len(key) == 1 or key.isdecimal() for key in table):
        raise ValueError(f"the choices are a table whose keys are not letters; {AS_JSON}")
    keys = sorted(table, key=lambda key: (len(key), key.casefold()))
    return [table[key] for key in keys], keys


def _checked(values: Sequence[Any], marks: Sequence[Any]) -> Choices:
    texts, labels = [as_text(value) for value in values], [as_text(mark) for mark in marks]
    if labels and len({label.casefold() for label in labels}) != len(labels):
        raise ValueError("two choices have the same label")
    if labels and len(labels) != len(texts):
        raise ValueError(f"{len(texts)} choices have {len(labels)} labels")
    while texts and not texts[-1]:
        texts.pop()
    if not 2 <= len(texts) <= len(LETTERS):
        count = {0: "no choices", 1: "only one choice"}.get(len(texts), f"{len(texts):,} choices")
        raise ValueError(f"it has {count}, and a question needs 2 to {len(LETTERS)}")
    if "" in texts:
        raise ValueError(f"choice {LETTERS[texts.index('')]} is empty, and a later one is not")
    if max(map(len, texts)) > MAX_TEXT:
        raise ValueError(f"a choice is longer than the limit of {MAX_TEXT:,} characters")
    return Choices(tuple(texts), tuple(labels[: len(texts)]))


def _unlettered(records: Records, found: list[Choices]) -> Iterator[Choices]:
    """Yield choices such as "A. red" without their letters, since the prompt gives its own."""
    marked = [_own_letters(choices.texts) for choices in found]
    is_usual = 2 * sum(map(bool, marked)) > len(found)
    for row, choices, marks in zip(records.rows, found, marked, strict=True):
        letters, texts = [mark[1].upper() for mark in marks], tuple(mark[2] for mark in marks)
        run = [*LETTERS[: len(choices.texts)]]
        if sorted(letters) != run:
            if marks and is_usual:
                cause = f"its {len(run)} choices start with the letters {', '.join(letters)}"
                advice = f"give each of them one letter from A to {run[-1]}, or {AS_JSON}"
                raise records.error(row, f"{cause}; {advice}")
            yield choices
            continue
        old = texts if marks[0].re is _SPACED and letters == run else choices.texts
        # Among rows without letters, a few such as "A. Lincoln" and "B. Franklin" are initials.
        is_certain = _BRACKETED.fullmatch(choices.texts[0]) or (letters == run and len(run) > 3)
        if is_usual or (is_certain and len(set(texts)) == len(texts)):
            choices = Choices(texts, choices.labels or tuple(letters))
        yield replace(choices, lettered=old)


def _own_letters(texts: Sequence[str]) -> list[re.Match[str]]:
    """Return the letter and the rest of each choice that has one, if the row seems lettered."""
    if sum(bool(_REFERENCE.fullmatch(text)) for text in texts) > 1:
        return []
    patterns = (_SPACED, _BRACKETED, _UNSPACED, _DECORATED)
    marks = max(([m for text in texts if (m := p.fullmatch(text))] for p in patterns), key=len)
    letters = {mark[1].upper() for mark in marks} & {*LETTERS[: len(texts) + 1]}
    # Without their letters, "(a) is true" and "(b) is true" would say the same.
    differ = len({mark[2] for mark in marks}) > 1
    return marks if "A" in letters and len(letters) > 1 and differ else []
