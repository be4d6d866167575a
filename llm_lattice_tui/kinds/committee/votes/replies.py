"""How the whole replies in a vote log were read."""

from typing import NamedTuple

import polars as pl

from llm_lattice_tui.kinds.committee.votes.answers import UNUSABLE
from llm_lattice_tui.kinds.committee.votes.rows import MARKS, Rows

# So many of the replies that gave an answer are shown, and so many of those that gave none.
SHOWN = 5
# A reply is shown by so many of its last characters, from its last line if that has the answer.
ENDING = 60


class ReadReply(NamedTuple):
    ending: str
    # None for an unusable reply.
    answer: str | None
    times: int


def commonest_replies(frame: pl.DataFrame, rows: Rows) -> list[ReadReply]:
    """Return the commonest endings of the replies that are more than their answer."""
    answer, reply = pl.col("answer"), pl.col("reply").str.strip_chars()
    is_whole = reply.str.len_chars() > answer.str.len_chars() + MARKS
    is_whole &= reply.str.contains(r"[\s\\<\[]") & ~pl.col("declined") & ~pl.col("odd")
    last_line, flat = reply.str.extract(r"([^\n]*)$"), reply.str.replace_all(r"\s+", " ")
    is_answered_last = last_line.str.to_lowercase().str.contains(answer, literal=True)
    ending = pl.when(is_answered_last).then(last_line).otherwise(flat).str.tail(ENDING)
    ending = pl.when(ending == flat).then(ending).otherwise("…" + ending)
    whole = frame.filter(is_whole | (answer == UNUSABLE)).select("answer", ending=ending)
    counts = whole.group_by("ending", "answer").len()
    counts = counts.sort("len", "ending", "answer", descending=[True, False, False])
    shown = [counts.filter((answer == UNUSABLE) == side).head(SHOWN) for side in (False, True)]
    return [
        ReadReply(text, None if word == UNUSABLE else rows.labels.get(word, word), times)
        for text, word, times in pl.concat(shown).iter_rows()
    ]
