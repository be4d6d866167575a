"""One long vote log from files that each hold one model's replies."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

import polars as pl

from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.base.text import printable, quoted, without_surrogates
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.questions import LETTERS
from llm_lattice_tui.kinds.committee.votes.answers import UNUSABLE
from llm_lattice_tui.kinds.committee.votes.parts import Entry, Part
from llm_lattice_tui.tables.delimited import ROW
from llm_lattice_tui.tables.files import refusal
from llm_lattice_tui.tables.sheets import Sheet

HEADINGS = ["question_id", "question", "agent", "answer", "gold"]
# Files of one model with longer names than this, as tools give them, are numbered in their order.
MAX_LABEL = 16


@dataclass(frozen=True)
class Joined(Sheet):
    """A table whose rows come from several files. Its `path` is their folder."""

    # The file and the entry behind each row, from row 1.
    origins: Sequence[tuple[Part, Entry]] = field(default=(), repr=False)

    def place(self, row: int) -> str:
        part, entry = self.origins[row - 1]
        if part.path == self.path:
            return printable(entry.place)
        return printable(f"{entry.place} of {part.path.relative_to(self.path)}")

    def error(self, row: int | None, cause: str) -> InputError:
        return _refusal(*self.origins[row - 1], cause) if row else refusal(self.path, cause)


def _refusal(part: Part, entry: Entry, cause: str) -> InputError:
    return InputError(printable(f"{part.path}, {entry.place}: {cause}"))


def by_task(parts: Sequence[Part], in_trees: Set[Path]) -> list[list[Part]]:
    """Return the files that belong together. Tables go with the logs of a task if it is the one."""
    tasks = [*dict.fromkeys(part.task for part in parts if part.task)]
    groups = defaultdict[str, list[Part]](list)
    for part in parts:
        groups[tasks[0] if len(tasks) == 1 else part.task].append(part)
    are_alone = all(len(_draws(part)) == 1 and part.path not in in_trees for part in parts)
    if len(parts) == len(groups) > 1 and are_alone:
        first, second = (f"{part.path} (task {quoted(part.task)})" for part in parts[:2])
        cause = f"{first} and {second} share no questions"
        raise InputError(printable(f"{cause}. Name their folder to fit each task by itself"))
    return [*groups.values()]


def join(parts: Sequence[Part], key: str | None) -> Joined:
    """Return the files as one table. `key` is what `--column question=` said, if anything."""
    _require_distinct_runs(parts)
    by_text = _joins_by_text(parts, key)
    firsts, origins, rows = dict[str, tuple[Part, Entry]](), list[tuple[Part, Entry]](), []
    asked: list[set[str]] = []
    for part, name in zip(parts, _names(parts), strict=True):
        has_draws = len(_draws(part)) > 1
        asked.append(set())
        for entry in part.entries:
            text = entry.text and " ".join(entry.text.split())
            question = (text if by_text else entry.id) or text or entry.place
            first = firsts.setdefault(question, (part, entry))
            if key is None:
                _require_one_question(part, entry, *first)
            aligned = _in_order_of(entry, first[1].choices)
            asked[-1].add(question)
            origins.append((part, aligned))
            # A table's text may lack its passage, so only a tool's can show a repeat.
            wording = text if part.task else None
            agent = f"{name} {entry.draw}" if has_draws else name
            answer = aligned.answer or aligned.reply
            rows.append((question, wording, agent, answer, aligned.golds[0]))
    _require_shared_questions(parts, asked)
    columns = {
        str(at): pl.Series([cell and without_surrogates(cell) for cell in column], dtype=pl.String)
        for at, column in enumerate(zip(*rows, strict=True))
    }
    path = Path(os.path.commonpath([part.path for part in parts]))
    table = pl.LazyFrame(columns).with_row_index(ROW, 1)
    return Joined(path, HEADINGS, table, origins=origins)


def _draws(part: Part) -> set[str]:
    return {entry.draw for entry in part.entries}


def _joins_by_text(parts: Sequence[Part], key: str | None) -> bool:
    """Return whether the questions go by their text. They never go by the order of the rows."""
    for part in parts if len(parts) > 1 else ():
        if not (part.entries[0].id or part.entries[0].text):
            cause = "no column question or id, on which to join it with the other files"
            raise refusal(part.path, f"{cause}. Name it with --column question=THEIRS")
    if key is not None and any(part.task for part in parts):
        if key not in ("id", "text"):
            raise InputError("--column question: a tool's logs are joined on id or on text")
        return key == "text"
    return not all(part.entries[0].id for part in parts)


def _names(parts: Sequence[Part]) -> Iterator[str]:
    """Yield each file's model or name, with as much of its path as tells it from a namesake."""
    names = [part.model or unpacked_name(part.path).stem for part in parts]
    for part, name in zip(parts, names, strict=True):
        paths = [each.path for each, other in zip(parts, names, strict=True) if other == name]
        if len(paths) == 1:
            yield name
            continue
        root = os.path.commonpath(paths)
        own = [path.relative_to(root) for path in paths]
        ways = ([unpacked_name(path).stem for path in own], [str(path.parent) for path in own])
        distinct = next((way for way in ways if len({*way}) == len(way)), [*map(str, own)])
        at = paths.index(part.path)
        if not part.model:
            yield distinct[at]
        elif max(map(len, distinct)) <= MAX_LABEL:
            yield f"{name} ({distinct[at]})"
        else:
            yield f"{name} (run {sorted(paths).index(part.path) + 1})"


def _require_distinct_runs(parts: Sequence[Part]) -> None:
    seen: dict[str, Path] = {}
    for part in parts:
        if part.run and (first := seen.setdefault(part.run, part.path)) != part.path:
            raise refusal(part.path, f"this is a copy or a retry of {first}; keep one of them")


def _require_one_question(part: Part, entry: Entry, other: Part, first: Entry) -> None:
    if not (entry.text and first.text) or entry.text == first.text:
        return
    ours, theirs = (" ".join(text.split()) for text in (entry.text, first.text))
    if ours == theirs:
        return
    # Long questions often start alike, so they are quoted from just before they differ.
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False))
    start = max(0, len([*alike]) - 20)
    text, ids = ("text", "id") if part.task else ("THEIR_TEXT", "THEIR_ID")
    raise _refusal(
        part,
        entry,
        f"the id {quoted(entry.id or '', 40)} is the question {quoted(ours[start:], 50)}, but "
        f"{quoted(theirs[start:], 50)} on {first.place} of {other.path}. Add --column "
        f"question={text} to join on the text, or --column question={ids} if they are one question",
    )


def _require_shared_questions(parts: Sequence[Part], asked: Sequence[Set[str]]) -> None:
    files = Counter(question for own in asked for question in own)
    for at, (part, own) in enumerate(zip(parts, asked, strict=True)):
        if len(parts) > 1 and all(files[question] == 1 for question in own):
            other = at - 1 if at else 1
            raise refusal(
                part.path,
                f"it shares no question with {parts[other].path}"
                f"{' or any other file' if len(parts) > 2 else ''}: it has "
                f"{quoted(min(own), 40)}, and that has {quoted(min(asked[other]), 40)}. Name the "
                "column that they share with --column question=THEIRS, or fit each by itself",
            )


def _in_order_of(entry: Entry, choices: Sequence[str]) -> Entry:
    """Return an entry with the letters of another order of its choices, as runs may shuffle."""
    if entry.choices == choices or sorted(entry.choices) != sorted(choices):
        return entry
    letters = {LETTERS[at]: LETTERS[choices.index(text)] for at, text in enumerate(entry.choices)}
    answer = letters.get(entry.answer or "", UNUSABLE)
    return replace(entry, answer=answer, golds=[letters[gold] for gold in entry.golds])
