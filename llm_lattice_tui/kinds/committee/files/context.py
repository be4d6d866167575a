"""Which of a file's other columns are sent with each question, and which rows are then repeats."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from llm_lattice_tui.base.text import counted, listed, quoted, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.choices import MAX_TEXT, as_text
from llm_lattice_tui.kinds.committee.files.layout import (
    IDENTIFIER,
    NAMES,
    RESPONSE_COLUMN,
    SCORED,
    QuestionColumns,
)
from llm_lattice_tui.kinds.committee.files.rows import Records
from llm_lattice_tui.kinds.committee.free import read_gold
from llm_lattice_tui.kinds.committee.prompts import PLACEHOLDERS, columns_named
from llm_lattice_tui.kinds.committee.questions import LETTERS, Item
from llm_lattice_tui.preset.prompt import PromptSettings

Role = Literal["task", "aside", "unclear"]

TASK = re.compile(
    r"(passage|context|paragraph|article|document|premise|hypothesis|hypotheses|story|scenario"
    r"|dialog|dialogue|conversation|instruction|task_prefix)s?(_?\d)?"
    r"|(sentence|text|question)_?[12ab]"
)
# What is often part of the task, however short it is.
PART = re.compile(r"aspect|entity|claim|statement|code|snippet|criterion|criteria|rubric")
EXPLANATION = re.compile(
    r"(.*_)?(explanation|rationale|justification|reasoning|cot|chain_of_thought)s?"
    r"(_text|_content)?|exp|long_answer|worked_solution"
)
# What describes a question, as long as it is short.
DESCRIPTION = re.compile(
    r"(.*_)?(subject|topic|category|categories|domain|subdomain|tags?|source|src|split|subset"
    r"|dataset|task|type|level|difficulty|grade|lang|language|author|annotator|model(_[ab12])?|url"
    r"|date|year|timestamp|created_at|version|license)(_name)?"
)
# What files of pairs note about the responses and the vote, much of which gives the verdict away.
ABOUT_PAIRS = re.compile(
    r"(.*_)?(chosen|rejected|winner|models?|generator|scores?|ratings?|judge|messages|moderation"
    r"|metadata|tag|tstamp|turn)(_.*)?|full_conversation"
)
# As in "q17", "row 17", "2024-05-01" or a hash.
CODE = re.compile(
    r"[^\W\d]+[ #_-]+\d+|[^\W\d][\w.:/-]*\d[\w.:/-]*|\d+(-\d+){2}[\w :.+-]*|[\da-f-]{12,}"
)
SENTENCE_END = re.compile(r"\s.*\s.*[.?!]$|[。？！\n]")
# A cell with more than this is long text, and no category.
SHORT_CHARACTERS, SHORT_WORDS = 80, 7
# The share of the rows that counts as nearly all of them.
NEARLY_ALL = 0.8
# In fewer rows, even categories may all differ.
MANY_ROWS = 10


@dataclass(frozen=True)
class Columns:
    """What becomes of the columns that hold neither the question, its choices nor its answer."""

    # Shown before every question.
    context: list[str]
    # Shown only where the user's prompt names them.
    named: list[str]
    unsent: list[str]

    @property
    def sentence(self) -> str:
        parts = {
            "Sent before each question": self.context,
            "Sent where the prompt names it": self.named,
            "Not sent": self.unsent,
        }
        return " ".join(
            f"{what}: {shortened(', '.join(names), 300)}." for what, names in parts.items() if names
        )


def choose_columns(
    records: Records, layout: QuestionColumns, rows: list[Item], prompt: PromptSettings | None
) -> Columns:
    """Return which columns are sent, or refuse a file in which that is unclear."""
    templates = [getattr(prompt, key) for key in PLACEHOLDERS] if prompt else []
    named = {name for template in templates for name in columns_named(template)}
    context = layout.context
    if context is None:
        roles = {name: _role(records, layout, rows, name) for name in layout.unused}
        # What an agent is shown alone, it must also be shown in a discussion.
        for name in columns_named(prompt.alone) if prompt else ():
            if roles.get(name) == "unclear":
                roles[name] = "task"
        context = [name for name, role in roles.items() if role == "task"]
        if not layout.choices:
            unsent = [name for name in layout.unused if name not in context and name not in named]
            _refuse_unsent_choices(records, rows, unsent, context)
        if unclear := [n for n, role in roles.items() if role == "unclear" and n not in named]:
            raise _unclear(records, context, unclear)
    others = [name for name in layout.unused if name not in context]
    return Columns(
        list(dict.fromkeys(context)),
        [name for name in others if name in named],
        [name for name in others if name not in named],
    )


def _refuse_unsent_choices(
    records: Records, rows: list[Item], unsent: list[str], context: list[str]
) -> None:
    """Refuse columns of which just one holds the right answer in every row, as choices do."""
    holders = []
    for row, item in zip(records.rows, rows, strict=True):
        texts = {name: _shown(row.cells.get(name)) for name in unsent}
        own = [name for name, text in texts.items() if text and _is_right(text, item)]
        if not own:
            return
        holders += own if len(own) == 1 else []
    # A few questions list their right choice twice.
    if len({*holders}) > 1 and len(holders) >= NEARLY_ALL * len(rows):
        columns = [name for name in unsent if name in holders]
        raise records.error(
            None,
            f"one of {listed(columns)} holds the answer in every row, so they seem to be choices. "
            f"Name all of the choices, as in --column choices={','.join(columns)}, or leave them "
            f"out with --column context={','.join(context)}",
        )


def _is_right(text: str, item: Item) -> bool:
    """Return whether a cell is the right answer's own text."""
    if item.form:
        return bool(item.gold) and read_gold(text, item.form) == item.gold
    return item.answer is not None and _words(text) == _words(item.choices[item.answer])


def with_context(records: Records, rows: list[Item], columns: list[str]) -> list[Item]:
    """Return the questions with the text of these columns, where a row has any."""
    if not columns:
        return rows
    items = []
    for row, item in zip(records.rows, rows, strict=True):
        texts = {name: _shown(row.cells.get(name)) for name in columns}
        for name, text in texts.items():
            if isinstance(row.cells.get(name), bytes):
                raise records.error(row, f"{name} is no text; take it out of --column context=")
            if len(text) > MAX_TEXT:
                cause = f"{name} is longer than the limit of {MAX_TEXT:,} characters"
                raise records.error(row, cause)
        context = tuple((name, text) for name, text in texts.items() if text)
        items.append(replace(item, context=context))
    return items


def _shown(cell: Any) -> str:
    """Return a cell as the model sees it. A list has a line for each of its entries."""
    return "\n".join(map(as_text, cell)).strip() if isinstance(cell, list) else as_text(cell)


def _role(records: Records, layout: QuestionColumns, rows: list[Item], name: str) -> Role:
    cells = [row.cells.get(name) for row in records.rows]
    texts = [_shown(cell) for cell in cells]
    if any(isinstance(cell, bytes) for cell in cells):
        return "unclear"
    if not any(texts) or _copies_answer(texts, rows):
        return "aside"
    if layout.is_pair and ABOUT_PAIRS.fullmatch(name):
        return "aside"
    if TASK.fullmatch(name) or RESPONSE_COLUMN.fullmatch(name):
        return "task"
    # Beside classes such as "good" and "bad", a response or a solution is what is judged.
    has_classes = not layout.choices and not rows[0].form
    if name == "response" and has_classes:
        return "task"
    if re.fullmatch(r"(.*_)?solution", name) and not has_classes:
        return "aside"
    if rows[0].form and re.fullmatch(r"(.*_)?answers?(_.*)?", name):
        return "aside"
    if IDENTIFIER.fullmatch(name) or EXPLANATION.fullmatch(name) or name in SCORED:
        return "aside"
    if name in NAMES["answer"] and layout.answer is None:
        return "aside"
    if PART.fullmatch(name):
        return "unclear"
    if all(text in item.text for text, item in zip(texts, rows, strict=True)):
        # A long quotation adds nothing, but a few words may say what is being asked about.
        is_pointer = len(set(texts)) > 1 and not any(map(_is_long, texts))
        return "unclear" if is_pointer and not _are_ids(texts) and has_classes else "aside"
    if DESCRIPTION.fullmatch(name) and not any(map(_is_long, _entries(cells))):
        return "unclear" if _are_own_phrases(texts, rows) else "aside"
    if any(isinstance(cell, list | dict) for cell in cells) or any(map(_is_long, texts)):
        return "unclear"
    return "unclear" if _differs_by_row(texts, rows) and not _are_ids(texts) else "aside"


def _entries(cells: list[Any]) -> list[str]:
    """Return the text of each cell, or of each entry where a cell is a list."""
    lists = (cell if isinstance(cell, list) else [cell] for cell in cells)
    return [as_text(entry) for entries in lists for entry in entries]


def _is_long(text: str) -> bool:
    if re.fullmatch(r"https?://\S+", text):
        return False
    if len(text) > SHORT_CHARACTERS or len(text.split()) > SHORT_WORDS:
        return True
    return bool(SENTENCE_END.search(text))


def _copies_answer(texts: list[str], rows: list[Item]) -> bool:
    """Return whether nearly every filled cell is the right choice's text, letter, or both."""
    copies = 0
    for text, item in zip(texts, rows, strict=True):
        if item.form and item.gold and text:
            copies += not _is_long(text) and read_gold(text, item.form) == item.gold
        elif item.answer is not None and text:
            letter, right = LETTERS[item.answer], item.choices[item.answer]
            copies += _words(text) in (_words(right), _words(letter), _words(f"{letter} {right}"))
    return copies >= NEARLY_ALL * sum(map(bool, texts))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s.():]+", text.casefold())


def _differs_by_row(texts: list[str], rows: list[Item]) -> bool:
    distinct_rows = {(text, row.text, row.choices) for text, row in zip(texts, rows, strict=True)}
    return len(set(texts) - {""}) >= max(2, NEARLY_ALL * len(distinct_rows))


def _are_own_phrases(texts: list[str], rows: list[Item]) -> bool:
    """Return whether each of many rows has a phrase of its own, as e-mails have a subject."""
    phrases = sum(len(text.split()) > 2 for text in texts)
    return phrases >= max(MANY_ROWS, NEARLY_ALL * len(texts)) and _differs_by_row(texts, rows)


def _are_ids(texts: list[str]) -> bool:
    """Return whether the cells are codes with a number in them, or count the rows."""
    if all(text.isdecimal() and len(text) < 12 for text in texts):
        numbers = set(map(int, texts))
        return max(numbers) - min(numbers) + 1 == len(numbers)
    return all(CODE.fullmatch(text) for text in texts if text)


def _unclear(records: Records, known: list[str], unclear: list[str]) -> InputError:
    texts = (_shown(row.cells.get(unclear[0])) for row in records.rows)
    example = next((f" (such as {quoted(text, 40)})" for text in texts if text), "")
    everything = [name for name in records.names if name in known or name in unclear]
    columns = listed([unclear[0] + example, *unclear[1:]])
    them = "it" if len(unclear) == 1 else "them"
    return records.error(
        None,
        f"{columns} may be part of the task, or may give the answer away. Send {them} before each "
        f"question with --column context={','.join(everything)} or leave {them} out with "
        f"--column context={','.join(known)} (in a preset, committee.columns.context)",
    )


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
    return item.gold if item.answer is None else item.choices[item.answer]


def _contradiction(records: Records, item: Item, first: Item, columns: Columns) -> InputError:
    row, first_row = records.rows[item.number - 1], records.rows[first.number - 1]
    cause = f"it repeats the question of {first.where}, with another answer; remove one"
    differing = [n for n in columns.unsent if row.cells.get(n) != first_row.cells.get(n)]
    if differing:
        option = f"--column context={','.join([*columns.context, *differing])}"
        cause += f". They differ in {listed(differing)}; if the model needs that, add {option}"
    return records.error(row, cause)
