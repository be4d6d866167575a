"""Which choice each answer means. One reading must fit the whole file."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from llm_lattice_tui.base.text import quoted, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.files.choices import Choices, as_text
from llm_lattice_tui.kinds.committee.files.rows import Records
from llm_lattice_tui.kinds.committee.questions import LETTERS
from llm_lattice_tui.kinds.committee.settings import Answers
from llm_lattice_tui.tables.cells import spelling, unlike_spellings

# The index that a reading gives each row's answer, or None where it gives none.
Indices = list[int | None]

MEANINGS = {
    "letter": "a choice's letter",
    "text": "a choice's text",
    "from-0": "an index from 0",
    "from-1": "an index from 1",
}
NO_ANSWERS = "No answers were found; if a column has them, add --column answer=THEIRS."
_LETTER = re.compile(r"\(?(\w+)[.):]?(?:(?<=[.):])\s+(.+))?", re.DOTALL)
# As in "2", "model_a", "A>B" or "A<B", without spaces and underscores.
_VERDICT = re.compile(
    r"(?:response|output|completion|conversation|model)?(?P<alone>\w)|(?P<greater>\w)>+\w|\w<+(?P<after_less>\w)"
)
_INDEX = re.compile(r"\d{1,2}(?=([.,]0+)?$)")


def given_answers(records: Records, name: str | None) -> list[str]:
    """Return each row's answer as text, or an empty list if no row has one."""
    if name is None:
        return []
    answers = []
    for row in records.rows:
        cell = row.cells.get(name)
        if isinstance(cell, list):
            # SQuAD lists the answer of each annotator, and these often agree.
            if len({as_text(each) for each in cell}) > 1:
                cause = f"it has {len(cell)} answers, and only one can be right"
                raise records.error(row, f"{cause}; keep one in {name}")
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


def read_answers(
    records: Records, answers: list[str], choices: list[Choices], setting: Answers
) -> tuple[Indices, str]:
    """Return the index of each right choice, and the words that say how the answers were read."""
    readings = {
        name: [read(answer, own) for answer, own in zip(answers, choices, strict=True)]
        for name, read in READERS.items()
        if setting in ("auto", name)
    }
    fitting = {name: found for name, found in readings.items() if None not in found}
    if "letter" in fitting:
        # Choices that the file itself labels 1 to 4 leave no doubt about where it starts.
        fitting = {name: found for name, found in fitting.items() if not name.startswith("from")}
    if fitting:
        _require_agreement(records, answers, choices, fitting)
        name = next(iter(fitting))
        return fitting[name], MEANINGS[name]
    if setting == "auto":
        pairs = zip(readings["letter"], readings["text"], strict=True)
        either = [text if letter is None else letter for letter, text in pairs]
        if None not in either:
            _require_agreement(
                records, answers, choices, {n: readings[n] for n in ("letter", "text")}
            )
            return either, "a choice's letter or its text"
    raise _misfit(records, answers, choices, readings)


def better_responses(answers: list[str], columns: list[str]) -> Indices:
    """Return the response that each verdict prefers, or None where that is not certain."""
    marks = [name[-1] for name in columns]
    verdicts = [re.sub(r"[\s_()\[\]]|\.0$", "", answer.casefold()) for answer in answers]
    # A lone 1 may count from 0 or mean "yes", but the last number can only count from 1.
    if marks[0].isalpha() and str(len(marks)) in verdicts:
        marks = [str(number + 1) for number in range(len(marks))]
    found: Indices = []
    for verdict in verdicts:
        named = _VERDICT.fullmatch(verdict)
        mark = named and (named["alone"] or named["greater"] or named["after_less"])
        found.append(marks.index(mark) if mark in marks else None)
    return found


def classes(records: Records, answers: list[str], setting: Answers) -> tuple[Choices, Indices]:
    """Return the distinct answers as the choices, in alphabetical order, and each row's index."""
    key_of = _class_keys(records, answers, setting)
    keys = [key_of[answer] for answer in answers]
    spellings: dict[str, str] = {}
    counts = Counter(zip(keys, answers, strict=True))
    for key, answer in sorted(counts, key=lambda pair: (-counts[pair], pair)):
        spellings.setdefault(key, " ".join(answer.split()))
    advice = "with no column of choices, the distinct answers are the choices"
    if len(spellings) == 1:
        raise records.error(
            None, f"every answer is {quoted(answers[0], 30)}; {advice}, and 2 are needed"
        )
    if len(spellings) > len(LETTERS):
        at = keys.index(list(dict.fromkeys(keys))[len(LETTERS)])
        cause = f"{quoted(answers[at], 30)} is the 27th of {len(spellings):,} distinct answers"
        advice += ", and 26 is the limit. Or have them given freely, with --answers free"
        raise records.error(records.rows[at], f"{cause}; {advice}")
    # Padding puts 10 after 9.
    order = sorted(spellings, key=lambda key: key.zfill(20) if key.isdecimal() else key)
    texts = tuple(spellings[key] for key in order)
    if clash := _clash_of_letters(texts):
        raise records.error(records.rows[keys.index(order[clash[0]])], clash[1])
    return Choices(texts), [order.index(key) for key in keys]


def named_classes(
    records: Records, answers: list[str], setting: Answers, names: Sequence[str]
) -> tuple[Choices, Indices]:
    """Return the classes of committee.choices, and each row's index among them."""
    choices = Choices(tuple(map(as_text, names)))
    if not 2 <= len({*choices.texts} - {""}) == len(names) <= len(LETTERS):
        raise InputError(f"committee.choices must list 2 to {len(LETTERS)} different classes")
    if clash := _clash_of_letters(choices.texts):
        raise InputError(f"committee.choices: {clash[1]}")
    if not answers:
        return choices, [None] * len(records.rows)
    if setting not in ("auto", "text"):
        return choices, read_answers(records, answers, [choices] * len(answers), setting)[0]
    keys, index_of = [*map(_class_key, choices.texts)], {}
    for answer in dict.fromkeys(answers):
        if answer in choices.texts:
            index_of[answer] = choices.texts.index(answer)
        elif keys.count(_class_key(answer)) == 1:
            index_of[answer] = keys.index(_class_key(answer))
        else:
            raise records.error(
                records.rows[answers.index(answer)],
                f"the answer {quoted(answer, 30)} is none of committee.choices "
                f"({shortened(', '.join(choices.texts), 80)}). Add it there, or, if it points at "
                "one, say how with --answers letter, from-0 or from-1",
            )
    return choices, [index_of[answer] for answer in answers]


def _clash_of_letters(texts: Sequence[str]) -> tuple[int, str] | None:
    """Return the first class that is named by another choice's letter, and what to do about it."""
    for at, text in enumerate(texts):
        if (name := _class_key(text).upper()) != LETTERS[at] and name in [*LETTERS[: len(texts)]]:
            return at, (
                f"the class {quoted(text)} would be offered as choice {LETTERS[at]}, so a reply "
                "could mean either. Give the classes names that are no single letters"
            )
    return None


def _class_key(answer: str) -> str:
    return spelling(answer).replace(" ", "")


def _class_keys(records: Records, answers: list[str], setting: Answers) -> dict[str, str]:
    """Return a key for each answer that all spellings of its class share."""
    keys = {answer: _class_key(answer) for answer in dict.fromkeys(answers)}
    for answer, first in unlike_spellings([*keys]):
        word = answer.strip("(). ")
        if setting != "text":
            raise records.error(
                records.rows[answers.index(answer)],
                f"{quoted(word, 30)} and {quoted(first, 30)} may be one class or two. Write "
                "them in one way, or keep them apart with --answers text (in a preset, "
                "committee.answers)",
            )
        keys[answer] += f" {word}"
    return keys


def _by_letter(answer: str, choices: Choices) -> int | None:
    """Return the index for an answer such as "B", "(b)" or "B. blue"."""
    labels = [label.upper() for label in choices.labels] or list(LETTERS[: len(choices.texts)])
    found = _LETTER.fullmatch(answer)
    if not found or found[1].upper() not in labels:
        return None
    index = labels.index(found[1].upper())
    return index if found[2] in (None, choices.texts[index]) else None


def _by_text(answer: str, choices: Choices) -> int | None:
    """Return the index of the one choice with that text. Its spelling counts only if it must."""
    same = [i for i, text in enumerate(choices.texts) if text == answer]
    same = same or [i for i, text in enumerate(choices.lettered) if text == answer]
    loose = answer.casefold().split()
    same = same or [i for i, text in enumerate(choices.texts) if text.casefold().split() == loose]
    if not same and re.fullmatch(r"-?\d+[.,]\d+", answer):
        # pandas writes 4 as 4.0, and 0.50 as 0.5.
        same = [i for i, text in enumerate(choices.texts) if spelling(text) == spelling(answer)]
    return same[0] if len(same) == 1 else None


def _by_index(answer: str, choices: Choices, start: int) -> int | None:
    found = _INDEX.match(answer)
    return (
        int(found[0]) - start if found and 0 <= int(found[0]) - start < len(choices.texts) else None
    )


READERS: dict[str, Callable[[str, Choices], int | None]] = {
    "letter": _by_letter,
    "text": _by_text,
    "from-0": lambda answer, choices: _by_index(answer, choices, 0),
    "from-1": lambda answer, choices: _by_index(answer, choices, 1),
}


def _require_agreement(
    records: Records, answers: list[str], choices: list[Choices], readings: dict[str, Indices]
) -> None:
    for at, indices in enumerate(zip(*readings.values(), strict=True)):
        if len(set(indices) - {None}) > 1:
            meanings = ", or ".join(
                f"{quoted(choices[at].texts[index], 30)} as {MEANINGS[name]}"
                for name, index in zip(readings, indices, strict=True)
                if index is not None
            )
            options = " or ".join(f"--answers {name}" for name in readings)
            raise records.error(
                records.rows[at],
                f"the answer {quoted(answers[at], 30)} could mean {meanings}, and no other row "
                f"settles it. Say which with {options} (in a preset, committee.answers)",
            )


def _misfit(
    records: Records, answers: list[str], choices: list[Choices], readings: dict[str, Indices]
) -> InputError:
    """Return the error for the first answer that the best of the readings cannot place."""
    name = min(readings, key=lambda name: readings[name].count(None))
    at, misses = readings[name].index(None), readings[name].count(None)
    texts = choices[at].texts
    cause = f"is none of its {len(texts)} choices ({shortened(', '.join(texts), 80)})"
    if texts.count(answers[at]) > 1:
        cause = "is the text of more than one choice"
    elif len(readings) == 1:
        cause += f" when read as {MEANINGS[name]}, as --answers {name} asks"
    elif misses < len(answers):
        cause += f" when read as {MEANINGS[name]}, which fits the most rows"
    if misses > 1:
        cause += f"; {misses:,} rows have such an answer"
    return records.error(records.rows[at], f"the answer {quoted(answers[at], 30)} {cause}")
