"""Reading a file of questions, and saying how it was understood."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from llm_lattice_tui.agents.committee.questions import Item, Questions
from llm_lattice_tui.importers.questions.answers import Answers, Indices, classes, read_answers
from llm_lattice_tui.importers.questions.choices import MAX_TEXT, as_text, read_choices
from llm_lattice_tui.importers.questions.layout import (
    IDENTIFIER,
    NAMES,
    Layout,
    find_layout,
    has,
    own_names,
)
from llm_lattice_tui.importers.questions.records import Records, Row, read_records
from llm_lattice_tui.text import counted, printable, shortened


def read_questions(path: Path, columns: Mapping[str, str], answers: Answers = "auto") -> Questions:
    """Return the questions in a file, or raise InputError with the row and the cause.

    `columns` gives the file's names for question, choices and answer, where they are unusual.
    `answers` says what an answer is, for a file that could be read in two ways.
    """
    mapped = own_names(columns)
    known = {ours: {*usual, mapped.get(ours) or ours} for ours, usual in NAMES.items()}
    whole = known["choices"] | known["answer"]
    records = read_records(path, known["question"], known["question"] | whole, whole)
    layout = find_layout(records, mapped)
    texts = [_question(records, row, layout.question) for row in records.rows]
    given = _answers(records, layout.answer)
    right: Indices = [None] * len(texts)
    if not layout.choices:
        _require_classes(records, layout, given, answers, declared="choices" in mapped)
        shared, right = classes(records, given)
        choices = [shared] * len(texts)
        found = f"The choices are the {len(shared.texts)} distinct answers in {layout.answer}: "
        found += f"{shortened(', '.join(shared.texts), 200)}."
    else:
        choices, place = read_choices(records, layout)
        found = f"The choices are in {place}"
        if given:
            right, reading = read_answers(records, given, choices, answers)
            found += f", and {layout.answer} is {reading}."
        else:
            found += ". No answers were found; if a column has them, add --column answer=THEIRS."
    items = [
        Item(at + 1, row.where, texts[at], choices[at].texts, right[at], _extra(row, layout))
        for at, row in enumerate(records.rows)
    ]
    _require_distinct(records, items)
    opening = f"Read as {records.form}: {counted(len(items), 'question')} in {layout.question}."
    understood = " ".join([opening, found, *_remarks(records, items)])
    return Questions(path, items, printable(understood))


def _question(records: Records, row: Row, name: str) -> str:
    if isinstance(row.cells.get(name), list):
        raise records.error(row, f"{name} is a list, and a question must be one text")
    if not (text := as_text(row.cells.get(name))):
        raise records.error(row, "the question is empty")
    if len(text) > MAX_TEXT:
        raise records.error(
            row, f"the question is longer than the limit of {MAX_TEXT:,} characters"
        )
    return text


def _answers(records: Records, name: str | None) -> list[str]:
    """Return each row's answer as text, or an empty list if no row has one."""
    if name is None:
        return []
    answers = []
    for row in records.rows:
        cell = row.cells.get(name)
        if isinstance(cell, list):
            if len(cell) > 1:
                raise records.error(row, f"it has {len(cell)} answers, and only one can be right")
            cell = cell[0] if cell else None
        answers.append(as_text(cell))
    # Hugging Face writes −1 for the answers that a test set withholds.
    if set(answers) in ({""}, {"-1"}):
        return []
    if missing := answers.count(""):
        raise records.error(
            records.rows[answers.index("")],
            f"it has no answer ({missing:,} of {len(answers):,} rows have none). Fill in {name} "
            "or remove such rows, or do without answers with --column answer=",
        )
    return answers


def _require_classes(
    records: Records, layout: Layout, given: list[str], answers: Answers, *, declared: bool
) -> None:
    """Refuse a file without choices, unless its answers can serve as the choices."""
    advice = f"{has(records)}. Name them with --column choices=THEIRS"
    if not given:
        cause = "no choices, and no answers to take them from"
        raise records.error(None, f"{cause}; {advice} or --column answer=THEIRS")
    if answers not in ("auto", "text"):
        raise records.error(None, f"no choices for --answers {answers} to point at; {advice}")
    others = [name for name in layout.extra if not IDENTIFIER.fullmatch(name)]
    if others and not declared and all(re.fullmatch(r"[A-Za-z]|\d\d?", each) for each in given):
        raise records.error(
            None,
            f"the answers are letters or numbers, but no choices were found; {advice}, or "
            "take the answers themselves as the choices with --column choices=",
        )


def _extra(row: Row, layout: Layout) -> dict[str, str]:
    return {name: as_text(row.cells.get(name)) for name in layout.extra}


def _repeats(items: list[Item], columns: list[str]) -> list[tuple[Item, Item]]:
    """Return each item with the earlier one that it repeats, in these other columns too."""
    first: dict[tuple[object, ...], Item] = {}
    repeats = []
    for item in items:
        key = (" ".join(item.text.split()), item.choices, *(item.extra[name] for name in columns))
        if (earlier := first.setdefault(key, item)) is not item:
            repeats.append((item, earlier))
    return repeats


def _require_distinct(records: Records, items: list[Item]) -> None:
    """Refuse a repeated question, which would count as new evidence. An id tells none apart."""
    repeats = _repeats(items, [name for name in items[0].extra if not IDENTIFIER.fullmatch(name)])
    if not repeats:
        return
    item, earlier = repeats[0]
    cause = f"it repeats the question of {earlier.where}"
    if item.answer != earlier.answer:
        cause += ", with another answer"
    cause += "; remove one"
    if later := [each.where for each, _ in repeats[1:]]:
        cause += f". {counted(len(later), 'more repeat')}: {shortened(', '.join(later), 200)}"
    raise records.error(records.rows[item.number - 1], cause)


def _remarks(records: Records, items: list[Item]) -> Iterator[str]:
    """Yield a sentence on each oddity that need not be a fault."""
    # Some of MMLU's questions do this.
    if twice := [item for item in items if len(set(item.choices)) < len(item.choices)]:
        count = counted(len(twice), "question")
        yield f"A choice is listed twice in {count}, first at {twice[0].where}."
    # Another column, such as a passage, may be what tells them apart.
    if repeats := _repeats(items, []):
        item, earlier = repeats[0]
        yield (
            f"But for the other columns, {item.where} repeats {earlier.where} "
            f"({counted(len(repeats), 'such repeat')})."
        )
    if records.total:
        yield f"Left out as a total: {records.total.where}."
