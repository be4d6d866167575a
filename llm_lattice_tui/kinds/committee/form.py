"""The fields with which the app builds a study of committees, and questions as they were read."""

from pathlib import Path

from llm_lattice_tui.kinds.committee.files.layout import NAMES
from llm_lattice_tui.kinds.committee.files.reader import questions_of
from llm_lattice_tui.kinds.committee.questions import LETTERS, TIE, Item
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.study.form import (
    FIRST_ROWS,
    REPLICAS,
    TEMPERATURES,
    Field,
    InputFile,
    KindForm,
    Understood,
    choices_of,
    column_field,
)

COLUMNS = "committee.columns."


def _row(item: Item) -> list[str]:
    question = " ".join(item.whole.split())
    if item.form:
        return [question, item.gold or ""]
    if item.is_pair:
        better = "" if item.answer is None else ("A", "B", TIE)[item.answer]
        return [question, *(" ".join(text.split()) for text in item.choices[:2]), better]
    choices = [f"{letter}. {text}" for letter, text in zip(LETTERS, item.choices, strict=False)]
    return [question, "  ".join(choices), "" if item.answer is None else choices[item.answer]]


def _headings(item: Item) -> list[str]:
    if item.form:
        return ["question", "right answer"]
    if item.is_pair:
        return ["question", "response A", "response B", "better"]
    return ["question", "choices", "right answer"]


def _read(path: Path, preset: Preset) -> Understood:
    questions = questions_of(path, preset)
    rows = [*map(_row, questions.items[:FIRST_ROWS])]
    return Understood(questions.understood, _headings(questions.items[0]), rows)


QUESTIONS = InputFile(
    "questions",
    Field("committee.questions", "Questions", "A file in CSV, JSON, Parquet or Excel.", "file"),
    reading=(
        column_field(COLUMNS + "question", "Question in", "The column with the questions."),
        column_field(
            COLUMNS + "choices",
            "Choices in",
            "The choices' columns, in order. With nothing, the answers serve.",
            several=True,
        ),
        column_field(COLUMNS + "answer", "Answer in", "The column with the right answers."),
        column_field(
            COLUMNS + "context",
            "Context in",
            "The columns shown before each question, such as a passage.",
            several=True,
        ),
        Field(
            "committee.answers",
            "Answers are",
            "A choice's letter, text or place; or a free number or text.",
            "choice",
            choices_of(CommitteeSettings, "answers"),
            option="--answers ",
        ),
        Field(
            "committee.choices",
            "Classes",
            "The classes of a file without answers; or tie, for pairs.",
            "words",
        ),
    ),
    read=_read,
    names={name for names in NAMES.values() for name in names},
)

FORM = KindForm(
    about="Agents who answer your questions, alone and then seeing each other.",
    new={"committee": {}},
    file=QUESTIONS,
    needs_file=True,
    offers_rules=False,
    fields=(
        Field("committee.limit", "Sample", "How many of the questions are asked."),
        Field("committee.sizes", "Sizes", "The agents in a committee, such as 3, 5.", "numbers"),
        Field("committee.rounds", "Rounds", "The rounds of discussion after the first answers."),
        TEMPERATURES,
        REPLICAS,
        Field(
            "committee.shape",
            "Who sees whom",
            "All the others, two in a ring, or the centre of a star.",
            "choice",
            choices_of(CommitteeSettings, "shape"),
        ),
        Field(
            "committee.exchange",
            "They exchange",
            "Only their answers, or their reasons too.",
            "choice",
            choices_of(CommitteeSettings, "exchange"),
        ),
        Field(
            "committee.stubborn",
            "Liars",
            "The share of agents who always give the likeliest wrong answer.",
        ),
        Field(
            "committee.accept",
            "Trust from",
            "The least share of the votes at which a decision is trusted.",
        ),
        Field("prompt.system", "System prompt", "What each agent is told beforehand.", "text"),
    ),
)
