"""Files in which each row has two responses, of which a judge picks the better."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from llm_lattice_tui.base.text import counted, quoted
from llm_lattice_tui.kinds.committee.files.answers import (
    NO_ANSWERS,
    READERS,
    Indices,
    better_responses,
    given_answers,
)
from llm_lattice_tui.kinds.committee.files.choices import MAX_TEXT, Choices, as_text
from llm_lattice_tui.kinds.committee.files.conversations import (
    USER,
    Message,
    as_list,
    has_messages,
    listed_messages,
    parted,
    response_or_transcript,
    turn_by_turn,
)
from llm_lattice_tui.kinds.committee.files.layout import (
    CHOICE_COLUMN,
    NAMES,
    RANKED,
    RESPONSE_COLUMN,
    VERDICTS,
    QuestionColumns,
    find_layout,
)
from llm_lattice_tui.kinds.committee.files.rows import Records, Row
from llm_lattice_tui.kinds.committee.questions import TIE, Item
from llm_lattice_tui.kinds.committee.settings import Answers

CONVERSATIONS = ["conversation_a", "conversation_b"]
# LM Arena puts a 1 in one of these.
WINNERS = ["winner_model_a", "winner_model_b", "winner_tie"]
# What a judge is shown in place of an empty response.
EMPTY = "(no response)"
# The index of the tie among a pair's choices.
TIE_INDEX = 2

_TIE = re.compile(r"(?i)\W*(tied?|draw|equal|same|[a1] ?= ?[b2]|b ?= ?a|(tie\W*)?both[ _]?bad)\W*")


def pair_layout(
    records: Records, mapped: Mapping[str, str], shown: Collection[str] = ()
) -> QuestionColumns | None:
    """Return the columns' roles in a file of pairs, or None for any other file.

    Responses that the user's own prompt has `shown` by name are no choices, and so no pair.
    """
    taken = {name.strip("_") for theirs in mapped.values() for name in theirs.split(",")}
    free = [name for name in records.names if name not in taken]
    has_choices = any(name in NAMES["choices"] for name in free)
    if (
        "choices" in mapped
        or has_choices
        or sum(bool(CHOICE_COLUMN.fullmatch(n)) for n in free) > 1
    ):
        return None
    responses = sorted(filter(RESPONSE_COLUMN.fullmatch, free))
    known = (responses, CONVERSATIONS, *RANKED)
    if not (pair := next((p for p in known if len(p) == 2 and {*p} <= {*free}), None)):
        return None
    if any(name in shown for name in pair):
        return None
    implied = {"choices": ",".join(pair)}
    if pair in RANKED:
        implied["answer"] = pair[0]
    elif WINNERS[0] in free and WINNERS[1] in free:
        implied["answer"] = WINNERS[0]
    elif (verdicts := [n for n in VERDICTS if n in free]) and {*free}.isdisjoint(NAMES["answer"]):
        implied["answer"] = verdicts[0]
    if not any(name in NAMES["question"] for name in free):
        implied["question"] = "instruction" if "instruction" in free else pair[0]
    layout = find_layout(records, {**implied, **mapped})
    if leaks := [name for name in layout.context or () if name in WINNERS]:
        raise records.error(None, f"{leaks[0]} holds the answer; take it out of --column context=")
    extra, unused = (
        [n for n in each if n not in WINNERS] for each in (layout.extra, layout.unused)
    )
    return replace(layout, extra=extra, unused=unused, is_pair=True)


def read_pairs(
    records: Records, layout: QuestionColumns, answers: Answers, choices: Sequence[str]
) -> tuple[list[Item], str]:
    """Return each row as a pair, and the sentences that say where its parts were found."""
    if [choice.casefold() for choice in choices] not in ([], [TIE]):
        raise records.error(
            None,
            f'it holds pairs of responses, so committee.choices can only be ["{TIE}"]; to offer '
            "classes instead, add --column choices=",
        )
    parts = _parts(records, layout)
    right, verdicts = _verdicts(records, layout, answers, parts)
    tie = (TIE,) if choices or TIE_INDEX in right else ()
    items = []
    for at, (row, (text, *responses)) in enumerate(zip(records.rows, parts, strict=True)):
        shown = (*(response or EMPTY for response in responses), *tie)
        items.append(Item(at + 1, row.where, text, shown, right[at], is_pair=True))
    found = f"The responses to judge are in {' and '.join(layout.choices)}{verdicts}"
    if tie:
        found += " A tie is the third choice."
    if empty := [item for item in items if EMPTY in item.choices]:
        count = counted(len(empty), "pair")
        found += f' An empty response is shown as "{EMPTY}" in {count}, first at {empty[0].where}.'
    return items, found


def without_twins(records: Records, items: list[Item]) -> tuple[list[Item], str]:
    """Return the pairs but for those whose label prefers one of two equal texts, and a sentence."""
    twins = {i.number: i for i in items if i.choices[0] == i.choices[1] and i.answer in (0, 1)}
    if not twins:
        return items, ""
    if len(twins) == len(items):
        raise records.error(None, "the two responses are the same in every row")
    sentence = (
        f"Left out, since one of two equal responses is labelled the better: "
        f"{counted(len(twins), 'pair')}, first at {next(iter(twins.values())).where}."
    )
    return [item for item in items if item.number not in twins], sentence


def _parts(records: Records, layout: QuestionColumns) -> list[list[str]]:
    """Return for each row what is responded to, and the two responses."""
    for name in layout.choices:
        if not records.is_filled(name):
            raise records.error(None, f"{name} is empty in every row")
    # One response may well be a list in JSON, so the shape is that of most rows.
    names = [layout.question, *layout.choices]
    cells = [[row.cells.get(name) for name in names] for row in records.rows]
    are_messages = 2 * sum(has_messages(first) for _, first, _ in cells) > len(cells)
    are_turns = 2 * sum(all(map(as_list, each)) for each in cells) > len(cells)
    parts = []
    for row, (prompt, *responses) in zip(records.rows, cells, strict=True):
        try:
            opening = [] if layout.question in layout.choices else _opening(prompt)
            if are_messages:
                first, second = map(listed_messages, responses)
            elif are_turns:
                opening = []
                first, second = (turn_by_turn(_turns(prompt), _turns(r)) for r in responses)
            else:
                first, second = map(response_or_transcript, responses)
            if isinstance(prompt, list) and not (has_messages(prompt) or are_turns):
                raise ValueError(f"{layout.question} is a list, and a question must be one text")
        except ValueError as error:
            raise records.error(row, str(error)) from None
        parts.append(_checked(records, row, layout, parted(opening, first, second)))
    return parts


def _opening(prompt: object) -> list[Message]:
    if has_messages(prompt):
        return listed_messages(prompt)
    return [Message(USER, text)] if (text := as_text(prompt)) else []


def _turns(cell: object) -> list[object]:
    if (turns := as_list(cell)) is None:
        raise ValueError(f"{quoted(as_text(cell), 30)} is no list of turns, as other rows have")
    return turns


def _checked(records: Records, row: Row, layout: QuestionColumns, parts: list[str]) -> list[str]:
    if not parts[0] and layout.question in layout.choices:
        raise records.error(
            row,
            f"{' and '.join(layout.choices)} start with no shared turn, and no column holds what "
            "they respond to; name it with --column question=THEIRS",
        )
    if not parts[0]:
        raise records.error(row, "the question is empty")
    if max(map(len, parts)) > MAX_TEXT:
        raise records.error(row, f"a text is longer than the limit of {MAX_TEXT:,} characters")
    return parts


def _verdicts(
    records: Records, layout: QuestionColumns, answers: Answers, parts: list[list[str]]
) -> tuple[Indices, str]:
    """Return each row's right choice, and the end of the sentence that says where it was found."""
    if layout.answer_is_a_choice:
        place = layout.choices.index(layout.answer or "")
        return [place] * len(parts), f", and {layout.answer} is the better one."
    if not (given := given_answers(records, layout.answer)):
        return [None] * len(parts), f". {NO_ANSWERS}"
    if layout.answer == WINNERS[0]:
        winners = [_winner(records, row) for row in records.rows]
        return [*winners], ", and the columns of winners name the better one."
    decided = [at for at, verdict in enumerate(given) if not _TIE.fullmatch(verdict)]
    if answers == "auto":
        better = better_responses([given[at] for at in decided], layout.choices)
    else:
        better = [READERS[answers](given[at], Choices(tuple(parts[at][1:]))) for at in decided]
    if None in better:
        at = decided[better.index(None)]
        raise records.error(
            records.rows[at],
            f"it is unclear which response the verdict {quoted(given[at], 30)} prefers. Write A, "
            "B or tie; say how the verdicts count with --answers from-0 or --answers from-1; or "
            "offer them as classes with --column choices=",
        )
    right = dict(zip(decided, better, strict=True))
    indices = [right.get(at, TIE_INDEX) for at in range(len(given))]
    return indices, f", and {layout.answer} names the better one."


def _winner(records: Records, row: Row) -> int:
    cells = [as_text(row.cells.get(name)).casefold() for name in WINNERS]
    ones = [at for at, cell in enumerate(cells) if re.fullmatch(r"1([.,]0+)?|true", cell)]
    zeros = [cell for cell in cells if re.fullmatch(r"0([.,]0+)?|false|", cell)]
    if len(ones) != 1 or len(zeros) != 2:
        raise records.error(row, f"one of {', '.join(WINNERS)} must be 1, and the others 0")
    return ones[0]
