"""Choices that have no column of their own: within the question's text, or as keys of scores."""

import re
from dataclasses import replace
from typing import Any

from llm_lattice_tui.kinds.committee.files.choices import are_letters, as_text, read_choices
from llm_lattice_tui.kinds.committee.files.layout import SCORED, QuestionColumns
from llm_lattice_tui.kinds.committee.files.rows import Records, Row
from llm_lattice_tui.kinds.committee.questions import LETTERS

# The letter of a choice at the start of a line, or else in brackets within a line.
_LINE_MARK = re.compile(r"^ *\(?([A-Za-z])(?:\)|[.:] )", re.MULTILINE)
_MARK = re.compile(r"(?<!\S)\(?([A-Za-z])\)")
_HEADING = re.compile(r"(?i)(^|(?<=[.?!]) )(options|(answer )?choices):\Z", re.MULTILINE)
# An answer that is empty, or starts with a letter or a digit by itself.
_POINTER = re.compile(r"\W*+(\w\b|$)")
_CUE = re.compile(r"(?i)\sanswer:\Z")


def with_scored_choices(
    records: Records, layout: QuestionColumns
) -> tuple[Records, QuestionColumns]:
    """Return the file with a table such as {"right": 1, "wrong": 0} as choices and an answer."""
    names = layout.choices or ([] if layout.answer else layout.unused)
    if not (name := next((name for name in SCORED if name in names), None)):
        return records, layout
    answer, rows = f"the score of 1 in {name}", []
    for row in records.rows:
        table: Any = row.cells.get(name)
        if isinstance(table, dict) and isinstance(table.get("labels"), list):
            table = dict(zip(table.get("choices") or (), table["labels"], strict=False))
        if not isinstance(table, dict):
            raise records.error(row, f"{name} is no table of choices and their scores")
        # Parquet gives each row the keys of all.
        scores = {text: score for text, score in table.items() if score is not None}
        right = [text for text, score in scores.items() if score != 0]
        if len(right) != 1 or scores[right[0]] != 1:
            raise records.error(row, f"in {name}, one choice must score 1 and the others 0")
        rows.append(Row(row.where, row.cells | {name: [*scores], answer: right[0]}))
    extra = [each for each in layout.extra if each != name]
    unused = [each for each in layout.unused if each != name]
    layout = replace(layout, choices=[name], answer=answer, extra=extra, unused=unused)
    return replace(records, rows=rows), layout


def with_inline_choices(
    records: Records, layout: QuestionColumns
) -> tuple[Records, QuestionColumns]:
    """Return the file with the choices taken out of its questions, if each ends in a list of them.

    A column of choices must hold the same texts, or their letters.
    """
    parts = []
    for row in records.rows:
        question = _CUE.sub("", as_text(row.cells.get(layout.question)))
        if not (part := _split(question, _LINE_MARK) or _split(question, _MARK)):
            return records, layout
        parts.append(part)
    # Marks within a sentence, as in "He (A) go (B) home", are part of the question.
    if 2 * sum(bool(re.search(r"[.?!:。？：\n] *\Z", stem)) for stem, _ in parts) <= len(parts):
        return records, layout
    # Words that close all the last choices, and not the first ones, may be an instruction.
    firsts, lasts = ({tuple(texts[at].split()) for _, texts in parts} for at in (0, -1))
    if len(lasts) > 2 and len({w[-2:] for w in lasts}) == 1 < len({w[-2:] for w in firsts}):
        return records, layout
    if layout.choices:
        for (_, texts), own in zip(parts, read_choices(records, layout)[0], strict=True):
            if [*own.texts] != texts and not are_letters(own.texts):
                return records, layout
    elif layout.answer:
        # Texts that are sorted into classes may all end in a list, too.
        given = {as_text(row.cells.get(layout.answer)) for row in records.rows}
        known = {text for _, texts in parts for text in texts}
        if not any(each in known or _POINTER.match(each) for each in given):
            return records, layout
    name, rows = f"the text of {layout.question}", []
    for row, (stem, texts) in zip(records.rows, parts, strict=True):
        stem = _HEADING.sub("", stem.strip())
        rows.append(Row(row.where, row.cells | {layout.question: stem, name: texts}))
    return replace(records, rows=rows), replace(layout, choices=[name], labels=None)


def _split(question: str, pattern: re.Pattern[str]) -> tuple[str, list[str]] | None:
    """Return the text before a closing list of lettered choices, and the choices."""
    marks = [*pattern.finditer(question)]
    letters = "".join(mark[1] for mark in marks).upper()
    start = letters.rfind("A")
    if start < 0 or len(letters) - start < 2 or not LETTERS.startswith(letters[start:]):
        return None
    marks = marks[start:]
    if len({"(" in mark[0] for mark in marks}) > 1:  # as in "(A) iron (B) juice (vitamin C) daily"
        return None
    ends = [*(mark.start() for mark in marks[1:]), len(question)]
    texts = [question[mark.end() : end].strip() for mark, end in zip(marks, ends, strict=True)]
    # Lines below the last choice may not be part of it, and "(A) x or (B) y" is a sentence.
    if not all(texts) or "\n" in texts[-1] or re.search(r"(\bor|\band|,)\Z", texts[-2]):
        return None
    return question[: marks[0].start()], texts
