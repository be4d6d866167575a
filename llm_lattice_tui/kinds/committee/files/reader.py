"""Reading a file of questions, and saying how it was understood."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from llm_lattice_tui.base.text import counted, listed, printable, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.answers import (
    NO_ANSWERS,
    Indices,
    better_responses,
    classes,
    given_answers,
    named_classes,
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
from llm_lattice_tui.kinds.committee.files.golds import AS_FREE, are_free, form_in, read_golds
from llm_lattice_tui.kinds.committee.files.layout import (
    IDENTIFIER,
    NAMES,
    PAIRS,
    SCORED,
    QuestionColumns,
    find_layout,
    implied_choices,
    own_names,
    without_absent_answer,
)
from llm_lattice_tui.kinds.committee.files.order import in_fair_order
from llm_lattice_tui.kinds.committee.files.pairs import (
    CONVERSATIONS,
    TIE_INDEX,
    pair_layout,
    read_pairs,
    without_twins,
)
from llm_lattice_tui.kinds.committee.files.rows import Records, Row, read_records
from llm_lattice_tui.kinds.committee.free import FreeForm
from llm_lattice_tui.kinds.committee.prompts import columns_named
from llm_lattice_tui.kinds.committee.questions import Item, Questions
from llm_lattice_tui.kinds.committee.settings import Answers, CommitteeSettings
from llm_lattice_tui.preset import Preset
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


def questions_of(path: Path, preset: Preset) -> Questions:
    """Return the questions in a file, read as a committee's preset says."""
    settings = CommitteeSettings.of(preset)
    return read_questions(path, settings.columns, settings.answers, preset.prompt, settings.choices)


def read_questions(
    path: Path,
    columns: Mapping[str, str],
    answers: Answers = "auto",
    prompt: PromptSettings | None = None,
    choices: Sequence[str] = (),
) -> Questions:
    """Return the questions in a file, or raise InputError with the row and the cause.

    `columns` gives the file's names for question, choices, answer and context, where needed.
    `answers` says what an answer is, for a file that could be read in two ways.
    `prompt` may show columns by their names, which settles that they are sent.
    `choices` lists the classes of a file without choices, or the tie of a file of pairs.
    """
    records = _records(path, own_names(columns))
    mapped = without_absent_answer(records, columns)
    shown = {*columns_named(prompt.alone)} if prompt else set()
    reading = _full_reading(records, mapped, answers, choices, shown)
    layout, rows = reading.layout, reading.rows
    if prompt and prompt.shuffle_labels and all(r.choices and are_letters(r.choices) for r in rows):
        raise records.error(
            None,
            "the choices are only letters, which a shuffle would contradict; give their texts in "
            "a column choices, or set prompt.shuffle_labels=false",
        )
    chosen = choose_columns(records, layout, rows, prompt)
    items = with_context(records, rows, chosen.context)
    items, twins = without_twins(records, items) if layout.is_pair else (items, "")
    items, repeats = without_repeats(records, items, chosen)
    items, order = in_fair_order(records, items, layout)
    count = counted(len(items), "question")
    opening = f"Read as {records.sheet.form}: {count} in {layout.question}."
    sentences = [opening, records.sheet.remark, reading.found, chosen.sentence, order, repeats]
    sentences += [twins, *_remarks(records, items, chosen.context)]
    understood = printable(" ".join(filter(None, sentences)))
    old_rows = _rows_of_version_0_2(records, reading, mapped, answers)
    keys = _keys_to_ask_alike(reading, columns, answers, chosen.context)
    return Questions(path, items, understood, chosen.context, bool(order), old_rows, keys)


def _records(path: Path, mapped: Mapping[str, str]) -> Records:
    known = {ours: {*usual, mapped.get(ours) or ours} for ours, usual in NAMES.items()}
    question = known["question"] | {*PAIRS, "problem", "chosen", CONVERSATIONS[0]}
    whole = known["choices"] | known["answer"]
    return read_records(path, question, question | whole, whole | set(SCORED))


def _rows_of_version_0_2(
    records: Records, reading: QuestionReading, mapped: Mapping[str, str], answers: Answers
) -> list[Item]:
    # Where this fails, version 0.2 refused the file, unless it was told today's layout.
    with suppress(InputError):
        plain = find_layout(records, mapped)
        if reading.layout != plain or reading.rows[0].form:
            return _read(records, plain, mapped, answers).lettered
    return reading.lettered


def _keys_to_ask_alike(
    reading: QuestionReading, columns: Mapping[str, str], answers: Answers, context: list[str]
) -> dict[str, Any]:
    """Return the keys of [committee] that settle what this file's own answers settled."""
    first = reading.rows[0]
    named = own_names(columns) | {"context": ",".join(context)}
    if named.get("answer"):
        named["answer"] = columns["answer"].removesuffix("?") + "?"
    choices = first.choices[TIE_INDEX:] if first.is_pair else ()
    if first.choices and not reading.layout.choices:
        choices, named["choices"] = first.choices, ""
    return {"answers": first.form or answers, "choices": [*choices], "columns": named}


def _full_reading(
    records: Records,
    mapped: Mapping[str, str],
    answers: Answers,
    choices: Sequence[str],
    shown: set[str],
) -> QuestionReading:
    """Return the questions with their choices, wherever the file keeps those, if it has any."""
    if answers in ("number", "free"):
        return _read_free(records, _free_layout(records, mapped, answers, choices), answers)
    if pair := pair_layout(records, mapped, shown):
        rows, found = read_pairs(records, pair, answers, choices)
        with_cells = zip(rows, records.rows, strict=True)
        rows = [replace(item, extra=_extra(row, pair)) for item, row in with_cells]
        return QuestionReading(pair, rows, rows, found)
    layout = _full_layout(records, find_layout(records, mapped), mapped, answers)
    if choices and layout.choices:
        raise records.error(
            None,
            f"it has choices of its own in {listed(layout.choices)}; take committee.choices "
            "out, or do without the file's with --column choices=",
        )
    if choices or mapped.get("choices") == "":
        return _read(records, layout, mapped, answers, choices)
    scored, opened = with_scored_choices(records, layout)
    if opened != layout:
        found = f"The choices are in {opened.choices[0]}, and the right one scores 1."
        return _read(scored, opened, mapped, "text")._replace(found=found)
    records, layout = with_inline_choices(records, layout)
    if layout.choices:
        return _read(records, layout, mapped, answers)
    given = given_answers(records, layout.answer)
    is_open = given and answers == "auto" and not _point_into_questions(records, layout, given)
    if is_open and are_free(records, layout, given):
        return _read_free(records, layout, form_in(records, given))
    reading = _read(records, layout, mapped, answers)
    _refuse_false_classes(records, reading, given)
    return reading


def _full_layout(
    records: Records, plain: QuestionColumns, mapped: Mapping[str, str], answers: Answers
) -> QuestionColumns:
    """Return the layout with the choices that the names of other columns imply, if any do."""
    if plain.choices or "choices" in mapped or not (implied := implied_choices(plain)):
        return plain
    layout = find_layout(records, {**mapped, **implied})
    given = given_answers(records, layout.answer)
    if layout.is_judging and given and answers == "auto":
        # With ties among three responses, say, the verdicts are the choices.
        return plain if None in better_responses(given, layout.choices) else layout
    return layout


def _free_layout(
    records: Records, mapped: Mapping[str, str], answers: Answers, choices: Sequence[str]
) -> QuestionColumns:
    """Return the layout of a file that is said to have free answers, unless it has choices."""
    if choices:
        raise InputError(f"committee.choices does not go with --answers {answers}; take one out")
    layout = pair_layout(records, mapped) or find_layout(records, mapped)
    if layout.choices:
        raise records.error(
            None,
            f"--answers {answers} is for questions without choices, and these have theirs in "
            f"{listed(layout.choices)}; take it out, or do without them with --column choices=",
        )
    return layout


def _read_free(records: Records, layout: QuestionColumns, form: FreeForm) -> QuestionReading:
    texts = [_question(records, row, layout.question) for row in records.rows]
    given = given_answers(records, layout.answer)
    golds: Sequence[str | None] = read_golds(records, given, form) or [None for _ in texts]
    rows = [
        Item(at + 1, row.where, texts[at], (), None, _extra(row, layout), form=form, gold=golds[at])
        for at, row in enumerate(records.rows)
    ]
    found = "There are no choices, and answers are compared as "
    found += "numbers. " if form == "number" else "short texts. "
    if given:
        found += f"The right ones are in {layout.answer}, and the first is {golds[0]}."
    else:
        found += NO_ANSWERS
    return QuestionReading(layout, rows, rows, found)


def _read(
    records: Records,
    layout: QuestionColumns,
    mapped: Mapping[str, str],
    answers: Answers,
    named: Sequence[str] = (),
) -> QuestionReading:
    texts = [_question(records, row, layout.question) for row in records.rows]
    given = given_answers(records, layout.answer)
    right: Indices = [None] * len(texts)
    if named:
        shared, right = named_classes(records, given, answers, named)
        choices = [shared] * len(texts)
        found = f"The choices are committee.choices: {shortened(', '.join(shared.texts), 200)}. "
        found += f"The right ones are in {layout.answer}." if given else NO_ANSWERS
    elif not layout.choices:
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
            found += f". {NO_ANSWERS}"
        elif layout.answer and layout.answer_is_a_choice:
            right = [layout.choices.index(layout.answer)] * len(texts)
            found += f", and {layout.answer} is the right one."
        elif may_be_verdicts and None not in (better := better_responses(given, layout.choices)):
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


def _require_classes(
    records: Records, layout: QuestionColumns, given: list[str], answers: Answers, *, declared: bool
) -> None:
    """Refuse a file without choices, unless its answers can serve as the choices."""
    advice = f"{has(records.names)}. Name them with --column choices=THEIRS"
    if not given:
        cause = "no choices, and no answers to take them from"
        raise records.error(
            None,
            f"{cause}; {advice} or --column answer=THEIRS, list the classes in "
            f"committee.choices, or {AS_FREE}",
        )
    if answers not in ("auto", "text"):
        raise records.error(None, f"no choices for --answers {answers} to point at; {advice}")
    others = [name for name in layout.extra if not IDENTIFIER.fullmatch(name)]
    if others and not declared and all(re.fullmatch(r"[A-Za-z]|\d\d?", each) for each in given):
        raise records.error(
            None,
            f"the answers are letters or numbers, but no choices were found; {advice}, "
            f"{AS_FREE}, or take the answers themselves as the choices with --column choices=",
        )


def _point_into_questions(records: Records, layout: QuestionColumns, given: list[str]) -> bool:
    """Return whether most answers seem to name a lettered choice within their question."""
    texts = (_question(records, row, layout.question) for row in records.rows)
    pointing = sum(
        {"a", "b"} <= {*re.findall(r"(?a)\b[ab]\b", text.lower())}
        and bool(answer in text or re.fullmatch(r"(?i)(option )?\W*\w\W*", answer))
        for text, answer in zip(texts, given, strict=True)
    )
    return 2 * pointing > len(given)


def _refuse_false_classes(records: Records, reading: QuestionReading, given: list[str]) -> None:
    """Refuse answers that point at choices which were not found, and so are no classes."""
    rows, count = reading.rows, len(reading.rows[0].choices)
    # A small sample of a classification set may show each label once.
    fewest = MANY_ROWS if reading.layout.answer == "label" else 3
    if _point_into_questions(records, reading.layout, given):
        cause = "the questions seem to hold lettered choices, which cannot all be taken out"
    elif count >= max(fewest, NEARLY_ALL * len(rows)):
        cause = f"no choices were found, and {count} answers in {len(rows)} rows are no classes"
    else:
        return
    raise records.error(
        None,
        f"{cause}; {has(records.names)}. Give each choice a column and name them, as in --column "
        f"choices=x,y,z, {AS_FREE}, or offer the {count} distinct answers every time with "
        "--column choices=",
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
