"""Whether a judge of two responses goes by their merit, by their order or by their length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from llm_lattice_tui.base.text import listed, percentage, printable, shortened
from llm_lattice_tui.kinds.committee.scoring.kappa import kappa
from llm_lattice_tui.kinds.committee.scoring.ranges import interval, ranged_kappa
from llm_lattice_tui.stats.estimate import Row, all_columns
from llm_lattice_tui.stats.shares import Bounded, share

# The arms in which each member judges a pair at T = 0.
BOTH_ORDERS = ("in_order", "reversed")
# The letter of a tie, which follows the two responses.
TIE_LETTER = "C"
# Landis and Koch call an agreement below this kappa slight.
SLIGHT = 0.2

# "length": it beats chance, but only as far as a liking for the longer or the shorter does.
Worth = Literal["keep", "drop", "length", "unclear"]
# What a judge is worth, said of one judge and as the heading of several.
WORTH = {
    "keep": ("it is worth keeping", "Worth keeping"),
    "drop": ("it is not worth keeping", "Hardly better than chance"),
    "length": ("it is not worth keeping, since length explains that", "Going by length"),
    "unclear": ("these pairs cannot tell whether it is worth keeping", "Too few pairs to tell"),
}


@dataclass(frozen=True)
class Judge:
    """One member's verdicts in both orders. A figure is None where the pairs do not give it."""

    name: str
    order_flips: Bounded | None
    # Among its verdicts for one response: those for the one shown first, and for the longer one.
    takes_first: Bounded | None
    takes_longer: Bounded | None
    # With the responses known by their place, and by their length. Both need labels.
    kappa: Bounded | None
    kappa_beyond_length: Bounded | None

    @property
    def worth(self) -> Worth | None:
        """Whether to keep it, or None without labels."""
        if not self.kappa:
            return None
        # Where the responses are all as long as each other, their length explains nothing.
        beyond = self.kappa_beyond_length if self.takes_longer else self.kappa
        if self.kappa.low > 0 and beyond and beyond.low > 0:
            return "keep"
        if self.kappa.high < SLIGHT:
            return "drop"
        by_length = self.takes_longer and self.takes_longer.value in (0, 1)
        return "length" if beyond and (beyond.high < SLIGHT or by_length) else "unclear"

    def row(self) -> Row:
        figures = {name: found for name, found in vars(self).items() if name != "name"}
        return {"name": self.name, **all_columns(figures), "worth": self.worth}


def judges_of(answers: pl.DataFrame, questions: pl.DataFrame) -> list[Judge]:
    """Return each member as a judge, or none if the questions are no pairs."""
    verdicts = _verdicts(answers, questions)
    return [_judge(name, own) for (name,), own in verdicts.group_by("member", maintain_order=True)]


def order_flips(answers: pl.DataFrame) -> Bounded | None:
    """Return the share of the pairs on which a judge's verdict changes with their order."""
    verdicts = answers.filter(pl.col("arm").is_in(BOTH_ORDERS))
    both = verdicts.group_by("question", "replica", "member").agg("choice")
    is_whole = pl.col("choice").list.drop_nulls().list.len() == len(BOTH_ORDERS)
    return _share(both, pl.col("choice").list.n_unique() > 1, is_whole)


def _verdicts(answers: pl.DataFrame, questions: pl.DataFrame) -> pl.DataFrame:
    """Return the verdicts in both orders, with the letter of the first and the longer response."""
    first, second = (
        pl.col("choices").list.get(at, null_on_oob=True).str.len_chars() for at in (0, 1)
    )
    longer = pl.when(first > second).then(pl.lit("A")).when(first < second).then(pl.lit("B"))
    return (
        answers.filter(pl.col("arm").is_in(BOTH_ORDERS))
        .join(questions.select("question", "answer", longer=longer), on="question")
        .with_columns(first=pl.col("arm").replace(BOTH_ORDERS, ["A", "B"]))
        .sort("agent", "question", "replica", "arm")
    )


def _judge(name: str, verdicts: pl.DataFrame) -> Judge:
    choice = pl.col("choice")
    takes_sides, differ = choice != TIE_LETTER, pl.col("longer").is_not_null()
    return Judge(
        name,
        order_flips(verdicts),
        _share(verdicts, choice == pl.col("first"), takes_sides),
        _share(verdicts, choice == pl.col("longer"), takes_sides & differ),
        _kappa(verdicts, "first"),
        _kappa(verdicts.filter(differ), "longer"),
    )


def _share(rows: pl.DataFrame, event: pl.Expr, among: pl.Expr) -> Bounded | None:
    among = among.fill_null(False)
    means = rows.group_by("question").agg(
        event=(event.fill_null(False) & among).mean(), among=among.mean()
    )
    return share(*means.sort("question").select("event", "among").to_numpy().T)


def _kappa(verdicts: pl.DataFrame, known_by: str) -> Bounded | None:
    """Return kappa with the classes: the response that this column names, the other, and a tie."""

    def classes(column: str) -> list[str | None]:
        side = (pl.col(column) == pl.col(known_by)).cast(pl.String)
        named = pl.when(pl.col(column) == TIE_LETTER).then(column).otherwise(side)
        return verdicts.select(named).to_series().to_list()

    return kappa(classes("answer"), classes("choice"), verdicts["question"].to_numpy())


def describe_judges(judges: Sequence[Judge]) -> str:
    """Return how far the judges go by the order of the responses, and which are worth keeping."""
    if len(judges) == 1:
        return _one_judge(judges[0])
    sentences = []
    if flips := [each.order_flips.value for each in judges if each.order_flips]:
        span = " to ".join(dict.fromkeys(map(percentage, (min(flips), max(flips)))))
        sentences.append(
            f"With the order reversed, the judges change sides on {span} of the pairs."
        )
    for worth, (_, heading) in WORTH.items():
        if names := [printable(each.name) for each in judges if each.worth == worth]:
            sentences.append(f"{heading}: {shortened(listed(names), 200)}.")
    return " ".join(sentences)


def _one_judge(judge: Judge) -> str:
    sentences = []
    if flips := judge.order_flips:
        leanings = [
            f"the {side} response {percentage(abs(turned - found.value))} of the time"
            for found, sides in (
                (judge.takes_first, ("first", "second")),
                (judge.takes_longer, ("longer", "shorter")),
            )
            for turned, side in enumerate(sides)
            if found and (found.high < 0.5 if turned else found.low > 0.5)
        ]
        sentences.append(
            f"With the order reversed, the judge changes sides on {percentage(flips.value)} of the "
            f"pairs ({interval(flips)})" + (f"; it takes {listed(leanings)}." if leanings else ".")
        )
    if judge.kappa and judge.worth:
        sentences.append(
            f"Over both orders, its agreement with the labels beyond chance is "
            f"κ = {ranged_kappa(judge.kappa)}: {WORTH[judge.worth][0]}."
        )
    return " ".join(sentences)
