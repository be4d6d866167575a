"""The questions of a committee study as they were read, kept beside the copy of their file.

A report takes them from here, so that it never depends on how a later version reads that file.
"""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from llm_lattice_tui.agents.committee.questions import LETTERS, Item
from llm_lattice_tui.disk import write_whole
from llm_lattice_tui.parquet import encoded, is_sound
from llm_lattice_tui.store.folder import Damaged
from llm_lattice_tui.store.tables import Columns

FILE = "asked.parquet"
SCHEMA: Columns = {
    "question": pl.Int32,
    "where": pl.String,
    "text": pl.String,
    "choices": pl.List(pl.String),
    "answer": pl.String,
}


def write_asked(folder: Path, items: Sequence[Item]) -> None:
    rows = [
        (i.number, i.where, i.text, i.choices, None if i.answer is None else LETTERS[i.answer])
        for i in items
    ]
    write_whole(folder / FILE, encoded(pl.DataFrame(rows, SCHEMA, orient="row"), {}))


def read_asked(folder: Path, *, begun: bool) -> pl.DataFrame:
    """Return the questions. A study that has not `begun` its sittings may have none yet."""
    if is_sound(folder / FILE, dict(pl.Schema(SCHEMA))):
        return pl.read_parquet((folder / FILE).read_bytes())
    if begun:
        raise Damaged(folder / FILE)
    return pl.DataFrame(schema=SCHEMA)
