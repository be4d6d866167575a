"""What a tool's log says besides its replies: further right answers, and its own scores."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from llm_lattice_tui.base.text import counted, listed, printable, quoted, without_surrogates
from llm_lattice_tui.kinds.committee.free import read_free
from llm_lattice_tui.kinds.committee.votes.answers import UNUSABLE, read_gold
from llm_lattice_tui.kinds.committee.votes.forms import Form
from llm_lattice_tui.kinds.committee.votes.joining import Joined
from llm_lattice_tui.kinds.committee.votes.parts import Entry
from llm_lattice_tui.kinds.committee.votes.rows import Rows
from llm_lattice_tui.stats.estimate import Caveat
from llm_lattice_tui.tables.delimited import ROW

ANSWER, GOLD = pl.col("answer"), pl.col("gold")
_DIFFERS = (pl.col("score") == 1) != ANSWER.eq_missing(GOLD)


def completed(sheet: Joined, rows: Rows) -> Rows:
    """Return the rows with their whole replies, and with any right answer written as gold."""
    answers, replies = [], []
    for row, answer, gold in rows.frame.select(ROW, "answer", "gold").iter_rows():
        part, entry = sheet.origins[row - 1]
        is_right = any(_gives(entry, answer, other, rows.form) for other in entry.golds[1:])
        # A tool's empty reply was asked for, whatever an empty cell would mean.
        answers.append(gold if is_right else answer or (UNUSABLE if part.task else None))
        replies.append(without_surrogates(entry.reply))
    frame = rows.frame.with_columns(
        answer=pl.Series(answers, dtype=pl.String), reply=pl.Series(replies, dtype=pl.String)
    )
    return replace(rows, frame=frame, unused=[])


def _gives(entry: Entry, answer: str | None, target: str, form: Form) -> bool:
    """Return whether a reply, which was read as `answer`, gives a further right answer."""
    if answer and form.are_alike(answer, read_gold(target) or ""):
        return True
    # The reply was read with only the first targets in mind.
    given = None if entry.answer else read_free(entry.reply, "free")
    return given is not None and given == read_free(target, "free")


def scores_of(sheet: Joined, rows: Rows, scorer: str | None) -> pl.DataFrame:
    """Return the answers that their log scored, each with its `scorer` and `score`.

    Unless one is named, each agent's scorer is the one that is closest to our reading.
    """
    found = [
        (row, without_surrogates(name), score)
        for row, (_, entry) in enumerate(sheet.origins, start=1)
        for name, score in (entry.scores or {}).items()
    ]
    schema = {ROW: rows.frame.schema[ROW], "scorer": pl.String(), "score": pl.Float64()}
    scores = rows.frame.join(pl.DataFrame(found, schema, orient="row"), ROW, maintain_order="left")
    if scorer is None:
        closeness = scores.group_by("agent", "scorer").agg(alike=(~_DIFFERS).sum())
        closest = closeness.sort("alike", "scorer", descending=[True, False])
        closest = closest.unique("agent", keep="first")
        return scores.join(closest, ["agent", "scorer"], "semi", maintain_order="left")
    named = scores.filter(pl.col("scorer") == scorer)
    if scorer and len(lacking := rows.frame.join(named, ROW, "anti", maintain_order="left")):
        row = lacking[ROW][0]
        own = listed(sheet.origins[row - 1][1].scores or ["none"])
        raise sheet.error(row, f"no score {quoted(scorer)} for --column score; it has {own}")
    return named


def as_scored(rows: Rows, scores: pl.DataFrame) -> Rows:
    """Return the rows with each scored answer right just where its log says so."""
    frame = rows.frame.join(scores.select(ROW, "score"), ROW, "left", maintain_order="left")
    right = pl.when(pl.col("score") == 1).then(GOLD)
    answer = right.when(_DIFFERS).then(pl.lit(UNUSABLE)).otherwise(ANSWER)
    return replace(rows, frame=frame.with_columns(answer=answer).drop("score"))


def disagreements(sheet: Joined, scores: pl.DataFrame) -> Iterator[Caveat]:
    """Yield a warning for each agent whose log scores it otherwise than its replies are read."""
    for (agent, scorer), own in scores.group_by("agent", "scorer", maintain_order=True):
        if len(differing := own.filter(_DIFFERS)):
            ours, theirs = own.select(ANSWER.eq_missing(GOLD).mean(), pl.mean("score")).row(0)
            count, first = counted(len(differing), "question"), sheet.place(differing[ROW][0])
            yield Caveat(
                "own-scores",
                printable(
                    f"Its log's {scorer} gives {theirs:.1%}, not {ours:.1%}, to {agent}: they "
                    f"differ on {count}, such as {first}."
                ),
            )


def advice(scores: pl.DataFrame) -> str:
    """Return the options that settle whose scores count."""
    option = shlex.quote(f"score={scores['scorer'][0]}")
    return f"--column {option} if the log's scores count, or --column score= if the replies do"
