"""Vote logs whose rows hold tables and lists, as JSON and Parquet allow."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from llm_lattice_tui.base.parquet import UNREADABLE
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.votes.columns import MAX_ANSWERS, VOTES, too_many
from llm_lattice_tui.tables.delimited import MAX_COLUMNS, ROW, tidy
from llm_lattice_tui.tables.sheets import Sheet


def opened(sheet: Sheet) -> Sheet:
    """Return the sheet with a column for each key of a table, and a row for each listed vote."""
    if sheet.collect(sheet.rows.select(pl.len())).item() > MAX_ANSWERS:
        raise too_many(sheet)
    frame = sheet.collect(sheet.rows)
    waiting = [(str(at), heading) for at, heading in enumerate(sheet.headings)][::-1]
    plain: dict[str, str] = {}
    while waiting:
        at, heading = waiting.pop()
        column, holds_votes = _decoded(frame[at]), tidy(heading) in VOTES
        if holds_votes and isinstance(column.dtype, pl.List):
            if isinstance(column.dtype.inner, pl.Struct):
                frame = frame.with_columns(column).explode(at, empty_as_null=True, keep_nulls=True)
                column = frame[at]
            elif most := column.list.len().to_frame().max().item():
                places = range(1, min(most, MAX_COLUMNS + 1) + 1)
                column = column.list.to_struct(fields=[f"agent {n}" for n in places])
        if not isinstance(column.dtype, pl.Struct):
            plain[at] = heading
            continue
        if len(plain) + len(waiting) + len(keys := column.struct.fields) > MAX_COLUMNS:
            raise InputError(f"{sheet.path}: more than the limit of {MAX_COLUMNS:,} keys")
        inner = {f"{at}.{place}": key for place, key in enumerate(keys)}
        frame = frame.with_columns(column.struct.rename_fields([*inner]).struct.unnest())
        prefix = "" if holds_votes else f"{heading}."
        waiting += [(name, prefix + key) for name, key in inner.items()][::-1]
    rows = frame.select(ROW, *(pl.col(at).alias(str(place)) for place, at in enumerate(plain)))
    return replace(sheet, headings=[*plain.values()], rows=rows.lazy())


def _decoded(column: pl.Series) -> pl.Series:
    """Return a column of JSON text as its tables or lists, and any other as it is."""
    if column.dtype in (pl.String, pl.Categorical):
        first = column.head(100).drop_nulls().cast(pl.String)
        if first.str.contains(r"^[\[{]").any():
            with suppress(*UNREADABLE):
                return column.cast(pl.String).str.json_decode(infer_schema_length=None)
    return column
