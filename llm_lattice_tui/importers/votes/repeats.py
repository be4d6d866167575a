"""Questions that a vote log holds more than once. A repeat is no new evidence."""

import re
from collections.abc import Mapping

import polars as pl

from llm_lattice_tui.tables.delimited import ROW
from llm_lattice_tui.tables.sheets import Sheet

# The columns that may hold a question's text beside its id. The first that a file has is taken.
TEXTS = ("question", "question_text", "prompt", "problem", "query", "input", "text")
# The columns that tell apart questions with one text, as does any column of long text.
_CONTEXT = re.compile(r"passage|context|premise|hypothesis|choice|option|image|^[a-j]$")
LONG_TEXT = 40


def wordings(sheet: Sheet, ids: pl.DataFrame, unused: Mapping[str, str]) -> pl.DataFrame | None:
    """Return a `wording` for each `question`, which is equal where the same was asked.

    `ids` has ROW and `question`, and `unused` the tidied name at the position of each spare column.
    The result is None for a log that has no text beside its ids.
    """
    text = next((at for name in TEXTS for at in unused if unused[at] == name), None)
    if text is None:
        return None
    spare = sheet.collect(sheet.rows.select(ROW, *unused)).unique(ROW, keep="first")
    frame = ids.join(spare, ROW)
    parts = [at for at in unused if at == text or _is_context(unused[at], frame[at])]
    # A column that varies within a question holds replies, or prompts that differ by agent.
    most = frame.group_by("question").agg(pl.col(parts).drop_nulls().n_unique()).max()
    parts = [at for at in parts if most[at].item() <= 1]
    if text not in parts:
        return None
    asked = frame.group_by("question").agg(pl.col(parts).drop_nulls().first()).drop_nulls(text)
    if asked[text].dtype == pl.String:
        asked = asked.with_columns(pl.col(text).str.strip_chars()).filter(pl.col(text) != "")
    return asked.select("question", wording=pl.struct(parts))


def _is_context(name: str, column: pl.Series) -> bool:
    if _CONTEXT.search(name):
        return True
    return column.dtype == pl.String and bool((column.str.len_chars() > LONG_TEXT).any())


def without_repeats(frame: pl.DataFrame, wording: pl.DataFrame | None) -> pl.DataFrame:
    """Return the rows with one answer of each agent to each distinct question in each round.

    Of the ids that share a wording and its gold, the first in alphabetical order speaks for all.
    """
    if wording is None:
        return frame
    questions = frame.select("question", "gold").unique().join(wording, "question")
    # One wording with two right answers is not the whole question.
    alike = questions.filter(pl.col("gold").n_unique().over("wording") == 1)
    firsts = alike.select("question", first=pl.col("question").min().over("wording"))
    frame = frame.join(firsts, "question", how="left", maintain_order="left")
    frame = frame.with_columns(pl.col("first").fill_null(pl.col("question")))
    speaks = pl.col("question") == pl.col("question").min().over("first", "agent")
    return frame.filter(speaks).with_columns(question="first").drop("first")
