"""How discussions went, from the answers that were drawn or given in each round."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from llm_lattice_tui.stats.shares import Bounded, share

SITTING = ["question", "replica"]


class Round(NamedTuple):
    """The state of the committees after one round. An accuracy is None without right answers."""

    number: int
    # The accuracy of an average agent, and of the plurality.
    single: Bounded | None
    vote: Bounded | None
    unanimous: Bounded | None


@dataclass(frozen=True)
class Case:
    """A question on which committees failed in one way, with one such sitting."""

    question: int
    kind: Literal["lost-lead", "unanimous-wrong"]
    # So many of the question's committees failed so, out of `of`.
    committees: int
    of: int
    replica: int
    # Each agent's letter by round, or None for no answer, and its reply if it was a live one.
    answers: list[list[str | None]]
    replies: list[list[str | None]]


def tallies(answers: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each sitting and round of the discussions of one size and temperature.

    `votes` is the plurality's count, and `win` the right answer's share of a win.
    """
    key, votes = [*SITTING, "round"], pl.col("votes")
    leads = pl.col("choice").is_not_null() & (votes == votes.max())
    counted = answers.group_by(*key, "choice", "correct").agg(agents=pl.len())
    return (
        counted.with_columns(votes=pl.when(pl.col("choice").is_null()).then(0).otherwise("agents"))
        .group_by(key)
        .agg(
            votes=votes.max(),
            unanimous=votes.max() == pl.sum("agents"),
            single=(pl.col("correct") * pl.col("agents")).sum() / pl.sum("agents"),
            win=(leads & pl.col("correct")).sum() / leads.sum().clip(1),
        )
        .sort(key)
    )


def decisions(answers: pl.DataFrame) -> pl.DataFrame:
    """Return each question's `decision`: the commonest last answer of its first committee."""
    last = answers.filter(
        pl.col("round") == pl.max("round"), pl.col("replica") == pl.min("replica").over("question")
    )
    return last.group_by("question").agg(decision=pl.col("choice").drop_nulls().mode().min())


def rounds_of(tally: pl.DataFrame, *, scored: bool) -> list[Round]:
    """Return the figures of each round. `scored` says whether the questions have right answers."""
    rounds = []
    for (number,), rows in tally.group_by("round", maintain_order=True):
        means = (
            rows.group_by("question").agg(pl.mean("single", "win", "unanimous")).sort("question")
        )
        single, vote, unanimous = (share(means[name].to_numpy()) for name in means.columns[1:])
        if scored:
            rounds.append(Round(number, single, vote, unanimous))
        else:
            rounds.append(Round(number, None, None, unanimous))
    return rounds


def worst_cases(answers: pl.DataFrame, tally: pl.DataFrame) -> list[Case]:
    """Return the questions whose right answer lost its lead, and those where all erred.

    Such an answer led alone before the discussion, and lost after it. Chance can do that too.
    """
    win = pl.col("win")
    sittings = tally.group_by(SITTING, maintain_order=True).agg(
        ((win.first() == 1) & (win.last() == 0) & (pl.last("votes") > 0)).alias("lost-lead"),
        (pl.last("unanimous") & (win.last() == 0)).alias("unanimous-wrong"),
    )
    failed = (
        sittings.with_columns(of=pl.len().over("question"))
        .unpivot(index=[*SITTING, "of"], variable_name="kind")
        .filter("value")
        .group_by("question", "kind")
        .agg(committees=pl.len(), of=pl.first("of"), replica=pl.min("replica"))
    )
    told = (
        answers.join(failed, on=SITTING, how="semi")
        .sort(*SITTING, "round", "agent")
        .group_by(*SITTING, "round", maintain_order=True)
        .agg("choice", "reply")
        .group_by(SITTING, maintain_order=True)
        .agg(answers="choice", replies="reply")
    )
    rows = failed.join(told, on=SITTING).sort("kind", -pl.col("committees").cast(int), "question")
    return [Case(**row) for row in rows.iter_rows(named=True)]
