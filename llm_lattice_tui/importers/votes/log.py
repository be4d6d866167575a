"""A vote log as an array of answers by round, question and agent."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from llm_lattice_tui.analysis.committee.votes import ABSTAINS, BLANK, RIGHT, UNASKED, Votes
from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.importers.votes import answers
from llm_lattice_tui.importers.votes.columns import MAX_ANSWERS
from llm_lattice_tui.importers.votes.copies import real_agents
from llm_lattice_tui.importers.votes.forms import MAX_CLASSES, recur
from llm_lattice_tui.importers.votes.nested import opened
from llm_lattice_tui.importers.votes.repeats import without_repeats
from llm_lattice_tui.importers.votes.rows import Rows, read_rows
from llm_lattice_tui.importers.votes.unread import require_readable
from llm_lattice_tui.tables.delimited import ROW
from llm_lattice_tui.tables.sheets import Sheet
from llm_lattice_tui.text import counted, printable, quoted, shortened

MAX_AGENTS, MAX_ROUNDS = 500, 1000
BLANK_MEANS = ("wrong", "unasked")


@dataclass(frozen=True)
class Reading:
    """What the user says of a log's cells. None leaves it to the log."""

    blank: str | None = None
    # The answers that cast no vote, besides the usual ones.
    abstain: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.blank not in (None, *BLANK_MEANS):
            raise InputError(f"--blank must be wrong or unasked, but is {self.blank!r}")

    @property
    def abstentions(self) -> set[str]:
        return {answers.word_and_unit(word)[0] for word in self.abstain or ()}

    @property
    def others_are_wrong(self) -> bool:
        """Whether the user has said that the answers which cannot be read are wrong ones."""
        return self.abstain is not None and (not self.abstain or "" in self.abstain)


@dataclass(frozen=True)
class Doubt:
    """Another reading of a log, which nothing in it rules out."""

    votes: Votes
    # The option that asks for this reading, what is in doubt, and how to settle it.
    option: str
    cause: str
    advice: str


@dataclass(frozen=True)
class VoteLog:
    votes: Votes
    # What was left out or filled in.
    caveats: list[Caveat]
    doubts: list[Doubt]


def read_votes(sheet: Sheet, mapped: Mapping[str, str], reading: Reading) -> VoteLog:
    """Return the votes in a log. `mapped` gives the file's names for some of our columns."""
    rows = read_rows(opened(sheet), mapped)
    frame, caveats = _distinct_answers(sheet, rows)
    if reading.blank == "unasked":
        frame = frame.drop_nulls("answer")
    # An agent who joins later, such as a judge, has no answer of its own to compare.
    opening = frame.filter(pl.col("round") == pl.col("round").min())
    agents = opening["agent"].unique(maintain_order=True).to_list()
    late = sorted(set(frame["agent"].unique()) - set(agents))
    frame = frame.filter(pl.col("agent").is_in(agents))
    _require_size(sheet, frame["round"].n_unique(), frame["question"].n_unique(), len(agents))
    silent = _casting_no_vote(frame, reading)
    if not reading.others_are_wrong:
        caveats += require_readable(sheet, frame, rows.form, reading.abstentions, silent)
    votes = _tabulated(frame, agents, silent, rows)
    if "agents" not in mapped:
        real, remarks = real_agents(sheet.path, votes, wide=rows.wide)
        caveats += remarks
        if real != agents:
            frame = frame.filter(pl.col("agent").is_in(real))
            _require_size(sheet, 1, 1, len(real))
            votes = _tabulated(frame, real, silent, rows)
    _require_shared_question(sheet, votes)
    caveats += _remarks(sheet, rows, late, _ended_early(frame))
    caveats += _without_vote(sheet, frame, silent, settled=bool(reading.blank) or not rows.wide)
    doubts = []
    if rows.wide and not reading.blank:
        doubts += _blanks_unasked(frame, votes, silent, rows)
    if reading.abstain is None:
        doubts += _strays_abstaining(frame, votes, silent, rows)
    return VoteLog(votes, caveats, doubts)


def _distinct_answers(sheet: Sheet, rows: Rows) -> tuple[pl.DataFrame, list[Caveat]]:
    """Return the rows with their gold and without repeats, and a warning if there were any."""
    given = _with_gold(sheet, rows.frame)
    frame = given.filter(pl.struct("question", "round", "agent", "answer").is_first_distinct())
    _require_one_answer_each(sheet, frame, rows)
    _require_same_spelling(sheet, frame)
    frame = without_repeats(frame, rows.wordings)
    if len(frame) == len(given):
        return frame, []
    distinct = counted(frame["question"].n_unique(), "distinct question")
    left_out = counted(len(given) - len(frame), "repeated answer")
    return frame, [Caveat("repeats", f"Repeats count once: {distinct}, without {left_out}.")]


def _words(column: pl.Series) -> set[str]:
    return set(column.drop_nulls().unique())


def _casting_no_vote(frame: pl.DataFrame, reading: Reading) -> set[str]:
    """Return the answers that cast no vote."""
    golds = _words(frame["gold"])
    named = reading.abstentions
    if right := sorted(named & golds):
        raise InputError(f"--abstain {quoted(right[0], 30)} is the right answer to a question")
    return named | answers.abstentions(_words(frame["answer"]), golds)


def _tabulated(frame: pl.DataFrame, agents: list[str], silent: set[str], rows: Rows) -> Votes:
    """Return rows as an array. An agent with no row for a question was not asked it."""
    rounds = frame["round"].unique().sort().to_list()
    golds = frame.select("question", "gold").unique("question").sort("question")["gold"].to_list()
    places = frame.select(
        pl.col("round", "question").rank("dense") - 1,
        pl.col("agent").replace_strict(agents, range(len(agents))),
    ).to_numpy()
    vote = pl.when(~pl.col("answer").is_in(silent)).then("answer")
    wrong = RIGHT + vote.rank("dense").cast(pl.Int32)
    code = pl.when(pl.col("answer") == pl.col("gold")).then(RIGHT).otherwise(wrong)
    codes = np.full((len(rounds), len(golds), len(agents)), UNASKED, np.int32)
    no_vote = pl.when(pl.col("answer").is_null()).then(BLANK).otherwise(ABSTAINS)
    codes[tuple(places.T)] = frame.select(code.fill_null(no_vote)).to_series().to_numpy()
    # Debates often stop once the agents agree, and then their last answers stand.
    for later in range(1, len(rounds)):
        ended = (codes[later] == UNASKED).all(axis=1)
        codes[later, ended] = codes[later - 1, ended]
    words = frame.select(vote.drop_nulls().unique().sort()).to_series()
    return Votes(
        agents,
        rounds if rows.has_rounds else [],
        codes,
        [rows.labels[gold] for gold in golds],
        [rows.labels.get(word, word) for word in words],
        _choices(frame, golds, silent),
    )


def _choices(frame: pl.DataFrame, golds: list[str], silent: set[str]) -> int | None:
    """Return the number of letters or classes to choose among, or None for free answers."""
    given = (_words(frame["answer"]) - silent) | set(golds)
    if answers.are_letters(given) or (recur(golds) and len(given) <= MAX_CLASSES):
        return max(2, len(given))
    return None


def _blanks_unasked(frame: pl.DataFrame, votes: Votes, silent: set[str], rows: Rows) -> list[Doubt]:
    """Return the log as it reads if its empty cells stand for questions that were not asked."""
    blanks = frame.filter(pl.col("answer").is_null())
    if blanks.is_empty():
        return []
    agent, count = blanks["agent"].value_counts().sort("count", "agent").row(-1)
    cells = counted(int((frame["agent"] == agent).sum()), "cell")
    filled = frame.drop_nulls("answer")
    answering = _words(filled.filter(pl.col("round") == pl.col("round").min())["agent"])
    agents = [name for name in votes.agents if name in answering]
    other = _tabulated(filled.filter(pl.col("agent").is_in(agents)), agents, silent, rows)
    advice = (
        "--blank wrong if the agent gave no usable answer, or --blank unasked if it was not asked"
    )
    cause = f"some answers are empty ({quoted(agent, 40)} has none in {count:,} of {cells})"
    return [Doubt(other, "--blank unasked", cause, advice)]


def _strays_abstaining(
    frame: pl.DataFrame, votes: Votes, silent: set[str], rows: Rows
) -> list[Doubt]:
    """Return the log as it reads if a word beside its classes, never right, is an abstention."""
    golds = _words(frame["gold"])
    if votes.choices is None or len(golds) < 2:
        return []
    # Another letter or another number is a wrong answer, beyond doubt.
    others = _words(frame["answer"]) - golds - silent
    strays = {word for word in others if not re.search(rf"{answers.LETTER}|\d", word)}
    if not strays:
        return []
    counts = frame["answer"].filter(frame["answer"].is_in(strays)).value_counts()
    word = quoted(counts.sort("count", "answer")["answer"][-1], 30)
    advice = f'--abstain {word} if it casts no vote, or --abstain "" if it does'
    other = _tabulated(frame, votes.agents, silent | strays, rows)
    return [Doubt(other, f"--abstain {word}", f"the answer {word} is no question's gold", advice)]


def _ended_early(frame: pl.DataFrame) -> int:
    """Return the number of questions that lack a later round."""
    later = frame.filter(pl.col("round") > pl.col("round").min())
    played = later.group_by("question").agg(pl.col("round").n_unique())
    whole = int((played["round"] == later["round"].n_unique()).sum())
    return frame["question"].n_unique() - whole if len(later) else 0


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


def _without_vote(
    sheet: Sheet, frame: pl.DataFrame, silent: set[str], *, settled: bool
) -> list[Caveat]:
    """Return warnings on the blanks and the abstentions, which are not right and cast no vote."""
    caveats = []
    if blanks := frame["answer"].null_count():
        advice = "cast no vote" if settled else "--blank unasked leaves them out"
        message = f"Empty answers ({blanks:,} of {len(frame):,}) count as wrong, and {advice}."
        caveats.append(Caveat("missing-answers", message))
    odd = frame.filter(pl.col("answer").is_in(silent))
    declined = pl.col("answer").is_in(answers.declining(silent, _words(frame["gold"])))
    if answers.are_letters(_words(frame["gold"])):
        kinds = {"abstentions": odd.filter(declined), "not-letters": odd.filter(~declined)}
    else:
        kinds = {"abstentions": odd}
    for code, found in kinds.items():
        if len(found):
            what = "Answers that are no letter" if code == "not-letters" else "Abstentions"
            first = f"{quoted(found['answer'][0], 20)} on {sheet.unit} {found[ROW][0]}"
            message = f"{what} ({len(found):,}) count as wrong, and cast no vote, as {first}."
            caveats.append(Caveat(code, message))
    return caveats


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


def _require_shared_question(sheet: Sheet, votes: Votes) -> None:
    if (votes.answers[0] != UNASKED).sum(axis=1).max() < 2:
        raise InputError(
            f"{sheet.path}: no question was put to two agents, so there is no vote. Name the "
            "column that is the same for all answers to a question with --column question=THEIRS"
        )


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
