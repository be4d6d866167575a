"""A vote log as an array of answers by round, question and agent."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from llm_lattice_tui.base.text import counted, printable, quoted, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.scoring.votes import Votes
from llm_lattice_tui.kinds.committee.votes import agents, answers, own_scores, readings
from llm_lattice_tui.kinds.committee.votes.columns import MAX_ANSWERS
from llm_lattice_tui.kinds.committee.votes.joining import Joined
from llm_lattice_tui.kinds.committee.votes.readings import Doubt, Reading, marked, tabulated
from llm_lattice_tui.kinds.committee.votes.replies import ReadReply, commonest_replies
from llm_lattice_tui.kinds.committee.votes.rows import Rows
from llm_lattice_tui.stats.estimate import Caveat
from llm_lattice_tui.tables.delimited import ROW
from llm_lattice_tui.tables.sheets import Sheet

MAX_AGENTS, MAX_ROUNDS = 500, 1000


@dataclass(frozen=True)
class VoteLog:
    votes: Votes
    # What was left out or filled in.
    caveats: list[Caveat]
    doubts: list[Doubt]
    replies: list[ReadReply]


def read_votes(sheet: Sheet, rows: Rows, mapped: Mapping[str, str], reading: Reading) -> VoteLog:
    """Return the votes in a log. `mapped` gives the file's names for some of our columns."""
    # A tool's own scores, and a warning for each agent whom they score otherwise than we do.
    scored, caveats = pl.DataFrame(), list[Caveat]()
    doubts, of_tool = list[Doubt](), False
    if isinstance(sheet, Joined):
        rows, of_tool = own_scores.completed(sheet, rows), any(p.task for p, _ in sheet.origins)
        scored = own_scores.scores_of(sheet, rows, mapped.get("score"))
        if mapped.get("score"):
            rows = own_scores.as_scored(rows, scored)
        else:
            caveats += own_scores.disagreements(sheet, scored)
    elif "score" in mapped:
        raise sheet.error(None, "--column score is for the logs of evaluation tools")
    scores_in_doubt = bool(caveats) and "score" not in mapped
    try:
        frame = _checked(sheet, marked(rows, reading))
    except InputError as error:
        if scores_in_doubt:
            raise InputError(f"{error}. Or add {own_scores.advice(scored)}") from None
        raise
    votes = tabulated(frame, rows)
    are_agents = "agents" in mapped or of_tool or len(votes.agents) == 1
    if copies := {} if are_agents else agents.copies(sheet.path, votes, rows.doubts):
        rows = replace(rows, frame=rows.frame.filter(~pl.col("agent").is_in([*copies])))
        frame = _checked(sheet, marked(rows, reading))
        votes = tabulated(frame, rows)
    if scores_in_doubt:
        other = tabulated(marked(own_scores.as_scored(rows, scored), reading), rows)
        cause = caveats[0].message.removesuffix(".")
        doubts.append(Doubt(other, "its own scores", cause, own_scores.advice(scored)))
    doubts += readings.on_blanks(frame, rows, reading)
    if not reading.others_vote:
        # A log's own score settles what an answer in another form is worth.
        is_scored = pl.col(ROW).is_in(scored[ROW].implode()) if len(scored) else pl.lit(value=False)
        readings.require_usable(sheet, frame.filter(~is_scored))
        doubts += readings.on_unread(sheet, frame.with_columns(pl.col("odd") & ~is_scored), rows)
        doubts += readings.on_strays(frame, rows)
    caveats += _left_out(sheet, rows, frame, copies)
    caveats += _counted_as_wrong(sheet, rows, frame, reading)
    return VoteLog(votes, caveats, doubts, commonest_replies(frame, rows))


def _checked(sheet: Sheet, frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows, unless they make no vote or are past a limit."""
    if (given := frame.drop_nulls("answer")).is_empty():
        raise InputError(f"{sheet.path}: every answer is empty")
    if not given["answer"].is_in(frame["gold"].unique().implode()).any():
        row, answer, gold = given.select(ROW, "answer", "gold").row(0)
        raise sheet.error(
            row,
            f"the answer is {quoted(answer, 30)} and gold is {quoted(gold, 30)}, and no answer in "
            "the file is any question's gold; write both in the same way",
        )
    rounds, questions, size = frame.select(pl.n_unique("round", "question", "agent")).row(0)
    if size < 2 and rounds > 1:
        raise InputError(
            f"{sheet.path}: a vote needs two agents, but this log has one in its first round"
        )
    for count, limit, what in (
        (size, MAX_AGENTS, "agents"),
        (rounds, MAX_ROUNDS, "rounds"),
        (rounds * questions * size, MAX_ANSWERS, "answers (questions × agents × rounds)"),
    ):
        if count > limit:
            raise InputError(f"{sheet.path}: {count:,} {what}, and the limit is {limit:,}")
    opening = frame.filter(pl.col("round") == pl.col("round").min())
    if size > 1 and opening["question"].is_unique().all():
        raise InputError(
            f"{sheet.path}: no question was put to two agents, so there is no vote. Name the "
            "column that is the same for all answers to a question with --column question=THEIRS"
        )
    return frame


def _left_out(
    sheet: Sheet, rows: Rows, frame: pl.DataFrame, copies: Mapping[str, str]
) -> list[Caveat]:
    """Return warnings on the rows, columns and agents that were left out, or filled in."""

    def named(names: Iterable[object]) -> str:
        return printable(shortened(", ".join(map(str, names)), 1000))

    late = sorted(set(rows.frame["agent"].unique()) - set(frame["agent"].unique()))
    later = frame.filter(pl.col("round") > pl.col("round").min())
    played = later.group_by("question").agg(pl.n_unique("round"))["round"]
    questions = frame["question"].n_unique()
    stopped = questions - int((played == later["round"].n_unique()).sum()) if len(later) else 0
    early, distinct = counted(stopped, "question"), counted(questions, "distinct question")
    repeats = counted(rows.repeats, "repeated answer")
    remarks = [
        ("repeats", rows.repeats, f"Repeats count once: {distinct}, without {repeats}."),
        *(("copy", 1, f"Left out as a copy of {of}: {named([n])}.") for n, of in copies.items()),
        ("ignored", rows.unused, f"Columns not used, nor taken as agents: {named(rows.unused)}."),
        ("ignored", rows.totals, f"Left out as totals: {sheet.unit} {named(rows.totals)}."),
        ("ignored", late, f"Left out, with no row in the first round: {named(late)}."),
        ("stopped-early", stopped, f"The last answers stand in {early} that ended early."),
    ]
    return [Caveat(code, message) for code, cause, message in remarks if cause]


def _counted_as_wrong(
    sheet: Sheet, rows: Rows, frame: pl.DataFrame, reading: Reading
) -> list[Caveat]:
    """Return warnings on the blanks, the abstentions and the answers that were not read."""
    caveats = []
    if blanks := frame["answer"].null_count():
        unsettled = rows.wide and not reading.blank
        advice = "--blank unasked leaves them out" if unsettled else "cast no vote"
        message = f"Empty answers ({blanks:,} of {len(frame):,}) count as wrong, and {advice}."
        caveats.append(Caveat("missing-answers", message))
    if len(unusable := frame.filter(pl.col("answer") == answers.UNUSABLE)):
        message = (
            f"Unusable replies ({len(unusable):,} of {len(frame):,}) count as wrong, and cast no "
            f"vote. They give no answer or two, as on {sheet.place(unusable[ROW][0])}."
        )
        caveats.append(Caveat("unusable-replies", message))
    odd_code = "not-letters" if answers.are_letters(rows.form.golds) else "unread-answers"
    for code, column, what in (
        ("abstentions", "declined", "Abstentions"),
        (odd_code, "odd", "Answers in another form than gold's"),
    ):
        if len(found := frame.filter(column)):
            first = f"{quoted(found['answer'][0], 20)} on {sheet.place(found[ROW][0])}"
            effect = "count as wrong" + (", and cast no vote" if found["silent"].all() else "")
            caveats.append(Caveat(code, f"{what} ({len(found):,}) {effect}, as {first}."))
    return caveats
