"""A vote log as an array of answers by round, question and agent."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from llm_lattice_tui.analysis.committee.panel import MISSING, RIGHT, Votes
from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.importers.delimited import ROW
from llm_lattice_tui.importers.sheets import Sheet
from llm_lattice_tui.importers.votes.columns import MAX_ANSWERS
from llm_lattice_tui.importers.votes.nested import opened
from llm_lattice_tui.importers.votes.rows import LETTER, Rows, are_letters, read_rows
from llm_lattice_tui.text import counted, printable, quoted, shortened

MAX_AGENTS, MAX_ROUNDS = 500, 1000


@dataclass(frozen=True)
class VoteLog:
    votes: Votes
    # What was left out or filled in.
    caveats: list[Caveat]


def read_votes(sheet: Sheet, mapped: Mapping[str, str]) -> VoteLog:
    """Return the votes in a log. `mapped` gives the file's names for some of our columns."""
    rows = read_rows(opened(sheet), mapped)
    frame = _with_gold(sheet, rows.frame)
    _require_one_answer_each(sheet, frame, rows)
    _require_same_spelling(sheet, frame)
    # An agent who joins later, such as a judge, has no answer of its own to compare.
    opening = frame.filter(pl.col("round") == pl.col("round").min())
    agents = opening["agent"].unique(maintain_order=True).to_list()
    late = sorted(set(frame["agent"].unique()) - set(agents))
    frame = frame.filter(pl.col("agent").is_in(agents))
    rounds = frame["round"].unique().sort().to_list()
    shape = (len(rounds), frame["question"].n_unique(), len(agents))
    _require_size(sheet, *shape)
    places = frame.select(
        pl.col("round", "question").rank("dense") - 1,
        pl.col("agent").replace_strict(agents, range(len(agents))),
    ).to_numpy()
    wrong = RIGHT + pl.col("answer").rank("dense").cast(pl.Int32)
    code = pl.when(pl.col("answer") == pl.col("gold")).then(RIGHT).otherwise(wrong)
    answers = np.full(shape, MISSING, np.int32)
    answers[tuple(places.T)] = frame.select(code.fill_null(MISSING)).to_series().to_numpy()
    played = np.zeros(shape[:2], bool)
    played[places[:, 0], places[:, 1]] = True
    # Debates often stop once the agents agree, and then their last answers stand.
    for later in range(1, len(rounds)):
        answers[later, ~played[later]] = answers[later - 1, ~played[later]]
    caveats = _remarks(sheet, rows, late, stopped=int((~played[1:].all(axis=0)).sum()))
    caveats += _not_letters(sheet, frame)
    return VoteLog(Votes(agents, rounds if rows.has_rounds else [], answers), caveats)


def _with_gold(sheet: Sheet, frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with each question's gold on all of them. One row of each must give it."""
    frame = frame.with_columns(known=pl.col("gold").drop_nulls().first().over("question"))
    if len(bad := frame.filter(pl.col("known").is_null())):
        count = counted(bad["question"].n_unique(), "question")
        raise sheet.error(
            bad[ROW][0], f"gold is empty ({count} in all); fill it in, or remove the row"
        )
    if len(bad := frame.filter(pl.col("gold") != pl.col("known"))):
        row, question, gold, known = bad.select(ROW, "question", "gold", "known").row(0)
        raise sheet.error(
            row,
            f"gold is {quoted(gold, 30)}, but {quoted(known, 30)} on an earlier {sheet.unit} of "
            f"question {quoted(question, 40)}. If these are two questions, name the column that "
            "tells them apart with --column question=THEIRS",
        )
    return frame.with_columns(gold="known")


def _require_one_answer_each(sheet: Sheet, frame: pl.DataFrame, rows: Rows) -> None:
    key = ["question", "round", "agent"]
    if (again := frame.filter(~pl.struct(key).is_first_distinct())).is_empty():
        return
    row, question, agent = again.select(ROW, "question", "agent").row(0)
    first = frame.join(again.head(1), key, "semi")[ROW].sort()[0]
    advice = "Remove one"
    if rows.unused:
        advice = f"If another column ({shortened(', '.join(rows.unused), 100)}) tells them apart, "
        advice += "name it with --column round=THEIRS or --column question=THEIRS"
    cause = f"{quoted(agent, 40)} has answered question {quoted(question, 40)} on {sheet.unit}"
    raise sheet.error(row, f"{cause} {first} already. {advice}")


def _require_same_spelling(sheet: Sheet, frame: pl.DataFrame) -> None:
    """Refuse answers that can never be right, such as letters where gold is an index."""
    if frame["answer"].is_in(frame["gold"].unique().implode()).any():
        return
    if (given := frame.drop_nulls("answer")).is_empty():
        raise InputError(f"{sheet.path}: every answer is empty")
    row, answer, gold = given.select(ROW, "answer", "gold").row(0)
    raise sheet.error(
        row,
        f"the answer is {quoted(answer, 30)} and gold is {quoted(gold, 30)}, and no answer in the "
        "file is any question's gold; write both in the same way",
    )


def _not_letters(sheet: Sheet, frame: pl.DataFrame) -> list[Caveat]:
    """Return a warning if gold is a letter and some answers are not, as whole replies are."""
    odd = frame.filter(~pl.col("answer").str.contains(LETTER))
    if odd.is_empty() or not are_letters(frame["gold"]):
        return []
    first = f"{quoted(odd['answer'][0], 20)} on {sheet.unit} {odd[ROW][0]}"
    message = f"Answers that are no letter ({len(odd):,}) count as wrong, as {first}."
    return [Caveat("not-letters", message)]


def _require_size(sheet: Sheet, rounds: int, questions: int, agents: int) -> None:
    if agents < 2:
        when = " in its first round" if rounds > 1 else ""
        raise InputError(
            f"{sheet.path}: a vote needs two agents, but this log has one{when}; "
            "put all the agents' answers in one file"
        )
    for count, limit, what in (
        (agents, MAX_AGENTS, "agents"),
        (rounds, MAX_ROUNDS, "rounds"),
        (rounds * questions * agents, MAX_ANSWERS, "answers (questions × agents × rounds)"),
    ):
        if count > limit:
            raise InputError(f"{sheet.path}: {count:,} {what}, and the limit is {limit:,}")


def _remarks(sheet: Sheet, rows: Rows, late: list[str], stopped: int) -> list[Caveat]:
    def named(names: Iterable[str]) -> str:
        return printable(shortened(", ".join(names), 1000))

    early = counted(stopped, "question")
    remarks = [
        ("ignored", rows.unused, f"Columns not used, nor taken as agents: {named(rows.unused)}."),
        (
            "ignored",
            rows.totals,
            f"Left out as totals: {sheet.unit} {named(map(str, rows.totals))}.",
        ),
        ("ignored", late, f"Left out, with no row in the first round: {named(late)}."),
        ("stopped-early", stopped, f"The last answers stand in {early} that ended early."),
    ]
    return [Caveat(code, message) for code, cause, message in remarks if cause]
