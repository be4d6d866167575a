"""Answers that cannot be read. Scoring many of them as wrong would pass for a weak agent."""

import polars as pl

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.importers.votes import answers
from llm_lattice_tui.importers.votes.forms import Form, holds_gold
from llm_lattice_tui.tables.delimited import ROW
from llm_lattice_tui.tables.sheets import Sheet
from llm_lattice_tui.text import quoted

# An agent's unread answers stop the fit from this share of its answers, and from this many.
NOTABLE, FEWEST = 0.05, 3


def require_readable(
    sheet: Sheet, frame: pl.DataFrame, form: Form, named: set[str], silent: set[str]
) -> list[Caveat]:
    """Refuse a log in which an agent often answers in another form than gold's, or warn of a few.

    `named` has the user's abstentions, and `silent` all answers that cast no vote.
    """
    given = frame.drop_nulls("answer")
    words = set(given["answer"].unique())
    declined = named | answers.declining(words, form.golds)
    foreign = pl.col("answer").is_in({word for word in words if not form.fits(word)})
    if not form.has_classes:
        foreign |= (pl.col("answer") != pl.col("gold")) & holds_gold(pl.col("answer"))
    given = given.with_columns(unread=foreign & ~pl.col("answer").is_in(declined))
    for (agent,), own in given.group_by("agent", maintain_order=True):
        unread = own.filter("unread")
        if len(unread) < max(FEWEST, NOTABLE * len(own)) or _is_one_more_word(own, unread):
            continue
        row, answer, gold = unread.select(ROW, "answer", "gold").row(0)
        raise sheet.error(
            row,
            f"{quoted(agent, 40)} answers {quoted(answer, 40)} where gold is {quoted(gold, 30)}, "
            f"and {len(unread):,} of its {len(own):,} answers cannot be read as gold is written. "
            "Rewrite them, leave the agent out with --column agents=A,B,C, or add --abstain WORD "
            'for each that casts no vote, or --abstain "" if they are all wrong answers',
        )
    # The answers that cast no vote have a warning of their own.
    voting = given.filter(pl.col("unread") & ~pl.col("answer").is_in(silent))
    if voting.is_empty():
        return []
    first = f"{quoted(voting['answer'][0], 20)} on {sheet.unit} {voting[ROW][0]}"
    message = f"Answers in another form than gold's ({len(voting):,}) count as wrong, as {first}."
    return [Caveat("unread-answers", message)]


def _is_one_more_word(own: pl.DataFrame, unread: pl.DataFrame) -> bool:
    """Return whether an agent adds one word to gold's, as an abstention or a further class is."""
    if unread["answer"].n_unique() > 1 or len(unread) == len(own):
        return False
    # A word that mostly meets one gold, which the agent never gives, is its name for that gold.
    gold, count = unread["gold"].value_counts().sort("count", "gold").row(-1)
    return bool(2 * count <= len(unread) or gold in own["answer"])
