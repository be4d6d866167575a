"""Reading a file of questions, and saying how it was understood."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from llm_lattice_tui.base.text import counted, printable, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.answers import (
    Answers,
    Indices,
    better_responses,
    classes,
    read_answers,
)
from llm_lattice_tui.kinds.committee.files.choices import (
    MAX_TEXT,
    are_letters,
    as_text,
    read_choices,
)
from llm_lattice_tui.kinds.committee.files.context import (
    MANY_ROWS,
    NEARLY_ALL,
    choose_columns,
    with_context,
    without_repeats,
)
from llm_lattice_tui.kinds.committee.files.embedded import with_inline_choices, with_scored_choices
from llm_lattice_tui.kinds.committee.files.layout import (
    IDENTIFIER,
    NAMES,
    PAIRS,
    SCORED,
    QuestionColumns,
    find_layout,
    implied_choices,
    own_names,
)
from llm_lattice_tui.kinds.committee.files.order import in_fair_order
from llm_lattice_tui.kinds.committee.files.rows import Records, Row, read_records
from llm_lattice_tui.kinds.committee.questions import Item, Questions
from llm_lattice_tui.preset.prompt import PromptSettings
from llm_lattice_tui.tables.sheets import has


class QuestionReading(NamedTuple):
    """Each row of a file as a question, by one layout."""

    layout: QuestionColumns
    rows: list[Item]
    # The same with any letters that version 0.2 left on the choices.
    lettered: list[Item]
    # Where the choices and the answers were found, in a sentence.
    found: str


def read_questions(
    path: Path,
    columns: Mapping[str, str],
    answers: Answers = "auto",
    prompt: PromptSettings | None = None,
) -> Questions:
    """Return the questions in a file, or raise InputError with the row and the cause.

    `columns` gives the file's names for question, choices, answer and context, where needed.
    `answers` says what an answer is, for a file that could be read in two ways.
    `prompt` may show columns by their names, which settles that they are sent.
    """
    mapped = own_names(columns)
    records = _records(path, mapped)
    plain = find_layout(records, mapped)
    layout, rows, old_rows, found = _full_reading(records, plain, mapped, answers)
    if prompt and prompt.shuffle_labels and all(are_letters(row.choices) for row in rows):
        raise records.error(
            None,
            "the choices are only letters, which a shuffle would contradict; give their texts in "
            "a column choices, or set prompt.shuffle_labels=false",
        )
    chosen = choose_columns(records, layout, rows, prompt)
    items, repeats = without_repeats(records, with_context(records, rows, chosen.context), chosen)
    items, order = in_fair_order(records, items, layout)
    count = counted(len(items), "question")
    opening = f"Read as {records.sheet.form}: {count} in {layout.question}."
    remarks = _remarks(records, items, chosen.context)
    sentences = [opening, records.sheet.remark, found, chosen.sentence, order, repeats, *remarks]
    understood = printable(" ".join(filter(None, sentences)))
    if layout != plain:
        with suppress(InputError):  # version 0.2 refused the file, unless it was told this layout
            old_rows = _read(records, plain, mapped, answers).lettered
    return Questions(path, items, understood, chosen.context, bool(order), old_rows)


def _records(path: Path, mapped: Mapping[str, str]) -> Records:
    known = {ours: {*usual, mapped.get(ours) or ours} for ours, usual in NAMES.items()}
    question, whole = known["question"] | set(PAIRS), known["choices"] | known["answer"]
    return read_records(path, question, question | whole, whole | set(SCORED))


def _full_reading(
    records: Records, plain: QuestionColumns, mapped: Mapping[str, str], answers: Answers
) -> QuestionReading:
    """Return the questions with their choices, wherever the file keeps those."""
    layout = _full_layout(records, plain, mapped, answers)
    if mapped.get("choices") == "":
        return _read(records, layout, mapped, answers)
    scored, opened = with_scored_choices(records, layout)
    if opened != layout:
        found = f"The choices are in {opened.choices[0]}, and the right one scores 1."
        return _read(scored, opened, mapped, "text")._replace(found=found)
    reading = _read(*with_inline_choices(records, layout), mapped, answers)
    if not reading.layout.choices:
        _refuse_false_classes(records, reading)
    return reading


def _full_layout(
    records: Records, plain: QuestionColumns, mapped: Mapping[str, str], answers: Answers
) -> QuestionColumns:
    """Return the layout with the choices that the names of other columns imply, if any do."""
    if plain.choices or "choices" in mapped or not (implied := implied_choices(plain)):
        return plain
    layout = find_layout(records, {**mapped, **implied})
    given = _answers(records, layout.answer)
    if layout.is_judging and given and answers == "auto":
        # With ties, say, the verdicts are the choices, and the responses are context.
        return layout if better_responses(given, layout.choices) else plain
    return layout


def _read(
    records: Records, layout: QuestionColumns, mapped: Mapping[str, str], answers: Answers
) -> QuestionReading:
    texts = [_question(records, row, layout.question) for row in records.rows]
    given = _answers(records, layout.answer)
    right: Indices = [None] * len(texts)
    if not layout.choices:
        _require_classes(records, layout, given, answers, declared="choices" in mapped)
        shared, right = classes(records, given, answers)
        choices = [shared] * len(texts)
        found = f"The choices are the {len(shared.texts)} distinct answers in {layout.answer}: "
        found += f"{shortened(', '.join(shared.texts), 200)}."
        if others := sorted(set(given) - set(shared.texts)):
            found += f" Taken as other spellings of them: {shortened(', '.join(others), 200)}."
    else:
        choices, place = read_choices(records, layout)
        found = f"The choices are in {place}"
        may_be_verdicts = layout.is_judging and answers == "auto"
        if not given:
            found += ". No answers were found; if a column has them, add --column answer=THEIRS."
        elif layout.answer and layout.answer_is_a_choice:
            right = [layout.choices.index(layout.answer)] * len(texts)
            found += f", and {layout.answer} is the right one."
        elif may_be_verdicts and (better := better_responses(given, layout.choices)):
            right = better
            found += f", and {layout.answer} names the better one."
        else:
            right, reading = read_answers(records, given, choices, answers)
            found += f", and {layout.answer} is {reading}."
    rows = [
        Item(at + 1, row.where, texts[at], choices[at].texts, right[at], _extra(row, layout))
        for at, row in enumerate(records.rows)
    ]
    lettered = [
        replace(row, choices=own.lettered) if own.lettered else row
        for row, own in zip(rows, choices, strict=True)
    ]
    return QuestionReading(layout, rows, lettered, found)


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
    records: Records, layout: QuestionColumns, given: list[str], answers: Answers, *, declared: bool
) -> None:
    """Refuse a file without choices, unless its answers can serve as the choices."""
    advice = f"{has(records.names)}. Name them with --column choices=THEIRS"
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


def _refuse_false_classes(records: Records, reading: QuestionReading) -> None:
    """Refuse answers that point at choices which were not found, and so are no classes."""
    rows, count = reading.rows, len(reading.rows[0].choices)
    pointing = sum(
        {"a", "b"} <= {*re.findall(r"(?a)\b[ab]\b", row.text.lower())}
        and bool(answer in row.text or re.fullmatch(r"(?i)(option )?\W*\w\W*", answer))
        for row, answer in zip(rows, _answers(records, reading.layout.answer), strict=True)
    )
    # A small sample of a classification set may show each label once.
    fewest = MANY_ROWS if reading.layout.answer == "label" else 3
    if 2 * pointing > len(rows):
        cause = "the questions seem to hold lettered choices, which cannot all be taken out"
    elif count >= max(fewest, NEARLY_ALL * len(rows)):
        cause = f"no choices were found, and {count} answers in {len(rows)} rows are no classes"
    else:
        return
    raise records.error(
        None,
        f"{cause}; {has(records.names)}. Give each choice a column and name them, as in --column "
        f"choices=x,y,z, or offer the {count} distinct answers every time with --column choices=",
    )


def _extra(row: Row, layout: QuestionColumns) -> dict[str, str]:
    return {name: as_text(row.cells.get(name)) for name in layout.extra}


def _remarks(records: Records, items: list[Item], context: list[str]) -> Iterator[str]:
    """Yield a sentence on each oddity that need not be a fault."""
    # Some of MMLU's questions do this.
    if twice := [item for item in items if len(set(item.choices)) < len(item.choices)]:
        count = counted(len(twice), "question")
        yield f"A choice is listed twice in {count}, first at {twice[0].where}."
    for name in context:
        if lacking := [item for item in items if name not in dict(item.context)]:
            count = counted(len(lacking), "question")
            yield f"There is no {name} in {count}, first at {lacking[0].where}."
    if records.total:
        yield f"Left out as a total: {records.total.where}."
