"""Which columns of a file hold the question, its choices and its answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from llm_lattice_tui.base.text import listed, suggestion
from llm_lattice_tui.kinds.committee.files.rows import Records, column_name
from llm_lattice_tui.tables.sheets import MissingColumn, has, require_known

# The names that public data sets give to each of our columns. Ours comes first, and wins.
NAMES = {
    "question": (
        "question",
        "question_stem",
        "question_text",
        "stem",
        "input",
        "prompt",
        "query",
        "text",
        "sentence",
    ),
    "choices": ("choices", "question_choices", "choices_text", "options", "endings"),
    "answer": (
        "answer",
        "answerkey",
        "answer_key",
        "answer_idx",
        "answer_index",
        "correct_answer",
        "correct",
        "gold",
        "target",
        "label",
    ),
}
# Tables that give each choice a score, in BIG-bench and TruthfulQA, by preference.
SCORED = ("target_scores", "mc1_targets", "mc0_targets", "mc2_targets")
# What `--column` can map: those, and the columns that are shown before the question.
ROLES = (*NAMES, "context")
# In a file of pairs without a question, the second of each pair is asked about.
PAIRS = {"hypothesis": "premise", "sentence2": "sentence1", "sentence_2": "sentence_1"}
# One of the responses that a judge compares, and the columns that may say which is better.
RESPONSE_COLUMN = re.compile(r"(?:response|output|completion)_?([a-z]|\d)")
VERDICTS = ("winner", "preferred", "preference", "better")
# The names of the better response and of the worse one.
RANKED = (
    ["chosen", "rejected"],
    ["chosen_response", "rejected_response"],
    ["response_chosen", "response_rejected"],
)
# A wrong choice, in a file that keeps the right one in the answer's own column.
WRONG_COLUMN = re.compile(r"((incorrect|wrong)(_answer|_choice|_option)?|distractor)_?\d?\d?")
# One of a run of columns such as A…D, (A)…(D), choice0…3 or option_a…option_d.
CHOICE_COLUMN = re.compile(r"((?:choice|option|answer|ending)s?_?)([a-z]|\d\d?)|(\(?)([a-z])[)_]?")
IDENTIFIER = re.compile(
    r"(.*_)?(id|idx|uid|uuid|qid)|ind|index|no|nr|number|row|unnamed:.*|.*index_level.*"
)


@dataclass(frozen=True)
class QuestionColumns:
    question: str
    # One column of lists, or a column for each choice, or none.
    choices: list[str]
    # The column that lists the choices' own letters, where they have one.
    labels: str | None
    answer: str | None
    # The other columns, which a prompt may show.
    extra: list[str]
    # Those, and any unused column that has one of our own names.
    unused: list[str]
    # The columns that the user wants before the question, or None if that was not said.
    context: list[str] | None
    # Whether the choices are two responses, of which the better is asked for.
    is_pair: bool = False

    @property
    def is_judging(self) -> bool:
        """Whether the choices are responses to compare."""
        return len(self.choices) > 1 and all(map(RESPONSE_COLUMN.fullmatch, self.choices))

    @property
    def answer_is_a_choice(self) -> bool:
        """Whether the right choice has a column of its own, so that the order means nothing."""
        return self.answer in self.choices


def own_names(columns: Mapping[str, str]) -> dict[str, str]:
    """Return the user's mapping from our names to the file's, with both tidied."""
    return {column_name(ours): column_name(theirs) for ours, theirs in columns.items()}


def without_absent_answer(records: Records, columns: Mapping[str, str]) -> dict[str, str]:
    """Return `own_names`, but for an answer's column such as "team?" that the file may lack."""
    mapped = own_names(columns)
    if (answer := columns.get("answer", "")).endswith("?"):
        mapped["answer"] = column_name(answer[:-1])
        if mapped["answer"] not in records.names:
            del mapped["answer"]
    return mapped


def find_layout(records: Records, mapped: Mapping[str, str]) -> QuestionColumns:
    """Return the columns' roles. In `mapped`, an empty name says that there is none."""
    require_known(mapped, ROLES)
    given = {ours: _named(records, ours, theirs) for ours, theirs in mapped.items()}
    free = [name for name in records.names if not any(name in each for each in given.values())]
    question = given["question"] if "question" in given else _usual(records, "question", free)
    if not question and "question" not in given:
        question = [
            second for second, first in PAIRS.items() if second in free and first in records.names
        ][:1]
        question = question or [name for name in free if name == "problem"]
    if not question:
        cause = f"no column question; {has(records.names)}. Name it with --column question=THEIRS"
        raise MissingColumn(str(records.error(None, cause)))
    answer = given["answer"] if "answer" in given else _usual(records, "answer", free)
    if not answer and "answer" not in given and any(map(RESPONSE_COLUMN.fullmatch, records.names)):
        answer = [name for name in VERDICTS if name in free][:1]
    if "choices" in given:
        choices = given["choices"]
    else:
        choices = _usual(records, "choices", free) or _choice_columns(records, free)
    labels = "choices_label" if choices == ["choices_text"] and "choices_label" in free else None
    used = {*question, *choices, *answer, labels}
    unused = [name for name in records.names if name not in used]
    extra = [name for name in unused if name not in NAMES]
    context = given.get("context")
    for name in context or ():
        is_answer = name in NAMES["answer"] and not answer and "answer" not in given
        if name in used or is_answer:
            role = "answer" if is_answer or name in answer else "question or its choices"
            raise records.error(None, f"{name} holds the {role}; take it out of --column context=")
    answer_column = answer[0] if answer else None
    return QuestionColumns(question[0], choices, labels, answer_column, extra, unused, context)


def implied_choices(layout: QuestionColumns) -> dict[str, str]:
    """Return the mapping for choices that are responses, or a right answer and wrong ones."""
    free = [name for name in layout.unused if name not in (layout.context or ())]
    wrong = [name for name in free if WRONG_COLUMN.fullmatch(name)]
    if wrong and layout.answer:
        return {"choices": ",".join([layout.answer, *wrong]), "answer": layout.answer}
    responses = sorted(name for name in free if RESPONSE_COLUMN.fullmatch(name))
    return {"choices": ",".join(responses)} if len(responses) > 1 else {}


def _named(records: Records, ours: str, theirs: str) -> list[str]:
    """Return the columns that the user named. Choices and context may be several: "x,y,z"."""
    if not theirs:
        return []
    several = ours in ("choices", "context") and theirs not in records.names
    names = [part.strip("_") for part in theirs.split(",")] if several else [theirs]
    for name in names:
        if name not in records.names:
            hint = suggestion(name, records.names) or f"; {has(records.names)}"
            raise records.error(None, f"no column {name}, which is to hold the {ours}{hint}")
    return names


def _usual(records: Records, ours: str, free: list[str]) -> list[str]:
    """Return the column with our name or else one of the usual ones, as a list of one or none."""
    found = [name for name in NAMES[ours] if name in free]
    # AGIEval has an empty answer beside its label.
    found = [name for name in found if records.is_filled(name)] or found[:1]
    if ours in found:
        return [ours]
    if len(found) > 1:
        cause = f"any of {listed(found)} could hold the {ours}"
        raise records.error(None, f"{cause}; say which, as in --column {ours}={found[0]}")
    return found


def _choice_columns(records: Records, free: list[str]) -> list[str]:
    """Return the run of columns that hold a choice each, ordered by letter or number."""
    runs: dict[tuple[str, bool], dict[int, str]] = {}
    for name in free:
        if found := CHOICE_COLUMN.fullmatch(name):
            stem, mark = found[1] or "", found[2] or found[4]
            place = int(mark) if mark.isdigit() else ord(mark) - ord("a")
            runs.setdefault((stem, mark.isdigit()), {})[place] = name
    started = [run for run in runs.values() if len(run) > 1 and min(run) <= 1]
    if not started:
        return []
    run = started[0]
    names = [run[place] for place in sorted(run)]
    skips_a = min(run) == 1 and not names[0][-1].isdigit()
    if len(started) > 1 or skips_a or max(run) - min(run) + 1 != len(run):
        columns = listed([name for each in started for name in each.values()])
        cause = f"the columns {columns} are not one whole run of choices"
        raise records.error(None, f"{cause}; name them in order, as in --column choices=a,b,c")
    return names
