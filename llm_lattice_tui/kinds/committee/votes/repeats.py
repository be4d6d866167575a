"""Questions that a vote log holds more than once. A repeat is no new evidence."""

import re
from collections.abc import Mapping

import polars as pl

from llm_lattice_tui.base.text import quoted, shortened
from llm_lattice_tui.kinds.committee.votes.columns import TEXTS
from llm_lattice_tui.tables.delimited import ROW, tidy
from llm_lattice_tui.tables.sheets import Sheet

# The columns that tell apart questions with one text, as does any column of long text.
_CONTEXT = re.compile(r"passage|context|premise|hypothesis|choice|option|image|^[a-j]$")
LONG_TEXT = 40


def without_repeats(sheet: Sheet, frame: pl.DataFrame, unused: Mapping[str, str]) -> pl.DataFrame:
    """Return the rows with one answer of each agent to each distinct question in each round.

    Of the ids that share a wording and its gold, the first in alphabetical order speaks for all.
    `unused` has the heading at the position of each spare column.
    """
    key = ["question", "round", "agent"]
    frame = frame.filter(pl.struct(*key, "answer").is_first_distinct())
    if len(again := frame.filter(~pl.struct(key).is_first_distinct())):
        row, question, agent = again.select(ROW, "question", "agent").row(0)
        first = frame.join(again.head(1), key, "semi")[ROW].sort()[0]
        advice = "Remove one"
        if others := shortened(", ".join(unused.values()), 100):
            advice = f"If another column ({others}) tells them apart, "
            advice += "name it with --column round=THEIRS or --column question=THEIRS"
        cause = f"{quoted(agent, 40)} has answered question {quoted(question, 40)}"
        raise sheet.error(row, f"{cause} on {sheet.place(first)} already. {advice}")
    if (asked := _wordings(sheet, frame, {at: tidy(unused[at]) for at in unused})) is None:
        return frame
    # One wording with two right answers is not the whole question.
    alike = asked.filter(pl.col("gold").n_unique().over("wording") == 1)
    firsts = alike.select("question", first=pl.col("question").min().over("wording"))
    frame = frame.join(firsts, "question", how="left", maintain_order="left")
    frame = frame.with_columns(pl.col("first").fill_null(pl.col("question")))
    speaks = pl.col("question") == pl.col("question").min().over("first", "agent")
    return frame.filter(speaks).with_columns(question="first").drop("first")


def _wordings(sheet: Sheet, frame: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame | None:
    """Return each `question` with its `gold` and `wording`, or None if the log has only ids."""
    text = next((at for name in TEXTS for at in names if names[at] == name), None)
    if text is None:
        return None
    spare = sheet.collect(sheet.rows.select(ROW, *names)).unique(ROW, keep="first")
    frame = frame.select(ROW, "question", "gold").unique().join(spare, ROW)
    parts = [at for at in names if at == text or _is_context(names[at], frame[at])]
    # A column that varies within a question holds replies, or prompts that differ by agent.
    most = frame.group_by("question").agg(pl.col(parts).drop_nulls().n_unique()).max()
    parts = [at for at in parts if most[at].item() <= 1]
    if text not in parts:
        return None
    asked = frame.group_by("question", "gold").agg(pl.col(parts).drop_nulls().first())
    if asked[text].dtype == pl.String:
        asked = asked.with_columns(pl.col(text).str.strip_chars().replace("", None))
    return asked.drop_nulls(text).select("question", "gold", wording=pl.struct(parts))


def _is_context(name: str, column: pl.Series) -> bool:
    is_long = column.dtype == pl.String and (column.str.len_chars() > LONG_TEXT).any()
    return bool(is_long or _CONTEXT.search(name))
