"""A log's answers under the user's options, and under others that nothing rules out."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from llm_lattice_tui.base.text import counted, quoted
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.scoring.votes import ABSTAINS, BLANK, RIGHT, UNASKED, Votes
from llm_lattice_tui.kinds.committee.votes import agents, answers
from llm_lattice_tui.kinds.committee.votes.answers import UNUSABLE
from llm_lattice_tui.kinds.committee.votes.forms import MAX_CLASSES, holds_gold, recur
from llm_lattice_tui.kinds.committee.votes.rows import Rows
from llm_lattice_tui.tables.delimited import ROW
from llm_lattice_tui.tables.sheets import Sheet

# An agent's unread answers stop the fit from this share of its answers, and from this many.
NOTABLE, FEWEST = 0.05, 3
ANSWER, GOLD = pl.col("answer"), pl.col("gold")


@dataclass(frozen=True)
class Reading:
    """What the user says of a log's cells. None leaves it to the log."""

    blank: str | None = None
    # The answers that cast no vote, besides the usual ones.
    abstain: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.blank not in (None, "wrong", "unasked"):
            raise InputError(f"--blank must be wrong or unasked, but is {self.blank!r}")

    @property
    def abstentions(self) -> set[str]:
        return {answers.word_and_unit(word)[0] for word in self.abstain or ()}

    @property
    def others_vote(self) -> bool:
        """Whether the user has said that the answers in doubt are wrong ones like any other."""
        return self.abstain is not None and (not self.abstain or "" in self.abstain)


@dataclass(frozen=True)
class Doubt:
    """Another reading of a log, which nothing in it rules out."""

    votes: Votes
    # What sets this reading apart, what is in doubt, and how to settle it.
    label: str
    cause: str
    advice: str


def marked(rows: Rows, reading: Reading) -> pl.DataFrame:
    """Return the rows that count, and for each answer whether it is `declined`, `odd` or `silent`.

    An odd answer is not written as gold is, and a silent one casts no vote.
    """
    frame, form, named = rows.frame, rows.form, reading.abstentions
    if right := sorted(named & form.golds):
        raise InputError(f"--abstain {quoted(right[0], 30)} is the right answer to a question")
    maybe_empty = answers.MAYBE_EMPTY - form.golds - named
    if not reading.others_vote:
        frame = frame.with_columns(answer=pl.when(~ANSWER.is_in(maybe_empty)).then(ANSWER))
    if reading.blank == "unasked":
        frame = frame.drop_nulls("answer")
    # An agent who joins later, such as a judge, has no answer of its own to compare.
    opening = frame.filter(pl.col("round") == pl.col("round").min())
    frame = frame.filter(pl.col("agent").is_in(opening["agent"].unique().implode()))
    words = set(frame["answer"].drop_nulls().unique()) - maybe_empty - {UNUSABLE}
    declined = ANSWER.is_in(named | answers.declining(words, form.golds))
    odd = ANSWER.is_in({word for word in words if not form.fits(word)})
    if not form.has_classes:
        odd |= (ANSWER != GOLD) & (ANSWER != UNUSABLE) & holds_gold(ANSWER)
    silent = declined | ANSWER.is_in(answers.choosing_nothing(words, form.golds) | {UNUSABLE})
    return frame.with_columns(declined=declined, odd=odd & ~declined, silent=silent)


def tabulated(frame: pl.DataFrame, rows: Rows) -> Votes:
    """Return marked rows as an array. An agent with no row for a question was not asked it."""
    names = frame["agent"].unique(maintain_order=True).to_list()
    rounds = frame["round"].unique().sort().to_list()
    golds = frame.select("question", "gold").unique("question").sort("question")["gold"].to_list()
    places = frame.select(
        pl.col("round", "question").rank("dense") - 1,
        pl.col("agent").replace_strict(names, range(len(names))),
    ).to_numpy()
    vote = pl.when(~pl.col("silent")).then(ANSWER)
    wrong = RIGHT + vote.rank("dense").cast(pl.Int32)
    code = pl.when(ANSWER == GOLD).then(RIGHT).otherwise(wrong)
    no_vote = pl.when(ANSWER.is_null() | (ANSWER == UNUSABLE)).then(BLANK).otherwise(ABSTAINS)
    codes = np.full((len(rounds), len(golds), len(names)), UNASKED, np.int32)
    codes[tuple(places.T)] = frame.select(code.fill_null(no_vote)).to_series().to_numpy()
    # Debates often stop once the agents agree, and then their last answers stand.
    for later in range(1, len(rounds)):
        ended = (codes[later] == UNASKED).all(axis=1)
        codes[later, ended] = codes[later - 1, ended]
    words = frame.select(vote.drop_nulls().unique().sort()).to_series()
    given = {*words, *golds}
    has_choices = answers.are_letters(given) or (recur(golds) and len(given) <= MAX_CLASSES)
    return Votes(
        names,
        rounds if rows.has_rounds else [],
        codes,
        [rows.labels[gold] for gold in golds],
        [rows.labels.get(word, word) for word in words],
        max(2, len(given)) if has_choices else None,
    )


def on_blanks(frame: pl.DataFrame, rows: Rows, reading: Reading) -> Iterator[Doubt]:
    """Yield the log as it reads if "None" is an answer, and if empty cells were never asked."""
    if reading.blank or (blanks := frame.filter(ANSWER.is_null())).is_empty():
        return
    advice = (
        "--blank wrong if the agent gave no usable answer, or --blank unasked if it was not asked"
    )
    words = sorted(answers.MAYBE_EMPTY & set(rows.frame["answer"]) - set(frame["answer"]))
    if words:
        cause = f"{quoted(words[0])} may be an answer or an empty cell"
        advice = f'--abstain "" if {quoted(words[0])} is an answer, {advice}'
        other = marked(rows, replace(reading, abstain=[*reading.abstentions, ""]))
        yield Doubt(tabulated(other, rows), '--abstain ""', cause, advice)
    if rows.wide:
        agent, count = blanks["agent"].value_counts().sort("count", "agent").row(-1)
        cells = counted(int((frame["agent"] == agent).sum()), "cell")
        cause = f"some answers are empty ({quoted(agent, 40)} has none in {count:,} of {cells})"
        other = marked(rows, replace(reading, blank="unasked"))
        yield Doubt(tabulated(other, rows), "--blank unasked", cause, advice)


def on_strays(frame: pl.DataFrame, rows: Rows) -> Iterator[Doubt]:
    """Yield the log as it reads if a word beside its classes, never right, is an abstention."""
    if not rows.form.has_classes:
        return
    others = frame.filter(~pl.col("silent") & ~ANSWER.is_in(rows.form.golds))["answer"]
    # Another letter or another number is a wrong answer, beyond doubt.
    strays = others.filter(~others.str.contains(rf"{answers.LETTER}|\d"))
    if strays.is_empty():
        return
    word = strays.mode().sort()[0]
    option = f"--abstain {shlex.quote(word)}"
    other = frame.with_columns(pl.col("silent") | ANSWER.is_in(set(strays)))
    cause = f"the answer {quoted(word, 30)} is no question's gold"
    advice = f'{option} if it casts no vote, or --abstain "" if it does'
    yield Doubt(tabulated(other, rows), option, cause, advice)


def on_unread(sheet: Sheet, frame: pl.DataFrame, rows: Rows) -> Iterator[Doubt]:
    """Yield the log as it reads if its odd answers are right, or refuse an agent with many."""
    with_odd = frame.drop_nulls("answer").filter(pl.col("odd").any().over("agent"))
    suspects, cause = [], ""
    advice = '--abstain WORD for each that casts no vote, or --abstain "" if all are wrong answers'
    for (agent,), own in with_odd.group_by("agent", maintain_order=True):
        if _is_one_more_word(own, unread := own.filter("odd")):
            continue
        row, answer, gold = unread.select(ROW, "answer", "gold").row(0)
        cause = (
            f"{quoted(agent, 40)} answers {quoted(answer, 40)} on {sheet.place(row)}, where gold "
            f"is {quoted(gold, 30)}. Of its {len(own):,} answers, {len(unread):,} cannot be read"
        )
        if len(unread) >= max(FEWEST, NOTABLE * len(own)):
            others = frame.filter(pl.col("agent") != agent)["agent"].unique(maintain_order=True)
            remedy = "Write them as gold is"
            if len(others):
                remedy += f", leave the agent out with {agents.option([*others])}"
            raise sheet.error(None, f"{cause}. {remedy}, or add {advice}")
        suspects.append(agent)
    if suspects:
        unread_answer = pl.col("odd") & pl.col("agent").is_in(suspects)
        other = frame.with_columns(answer=pl.when(unread_answer).then(GOLD).otherwise(ANSWER))
        yield Doubt(tabulated(other, rows), "its unread answers taken as right", cause, advice)


def require_usable(sheet: Sheet, frame: pl.DataFrame) -> None:
    """Refuse an agent whose replies are mostly unusable, since it may answer in another form."""
    is_unusable = ANSWER.eq_missing(UNUSABLE)
    mostly = (is_unusable.mean() > 0.5) & (is_unusable.sum() >= FEWEST)
    if len(found := frame.filter(is_unusable & mostly.over("agent"))):
        row, agent, reply = found.select(ROW, "agent", "reply").row(0)
        raise sheet.error(
            row,
            f"most replies of {quoted(agent, 40)} cannot be read, such as {quoted(reply, 60)}. "
            'Write them as gold is, or add --abstain "" if all are wrong answers',
        )


def _is_one_more_word(own: pl.DataFrame, unread: pl.DataFrame) -> bool:
    """Return whether an agent adds one word to gold's, as an abstention or a further class is."""
    if unread["answer"].n_unique() > 1 or len(unread) == len(own):
        return False
    # A word that mostly meets one gold, which the agent never gives, is its name for that gold.
    gold, count = unread["gold"].value_counts().sort("count", "gold").row(-1)
    return bool(2 * count <= len(unread) or gold in own["answer"])
