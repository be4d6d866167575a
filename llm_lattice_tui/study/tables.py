"""The tables of a results folder: what each kind of study tells the writer and the reader."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from llm_lattice_tui.base.disk import write_whole
from llm_lattice_tui.base.parquet import encoded, is_sound
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.preset import Preset

# Types or values, by the name of their column.
Columns = dict[str, Any]
Schemas = dict[str, Columns]


class Damaged(LatticeError):
    def __init__(self, file: Path) -> None:
        super().__init__(printable(f"{file} is damaged or missing; run the study again to mend it"))


class Layout(ABC):
    """The tables of one kind of study in one format, and how results become their rows."""

    # By the format that introduced them. Never change a released entry: add a later one.
    SCHEMAS: ClassVar[dict[int, Schemas]]
    # The tables with rows for each run, in the order in which a batch becomes visible.
    # The last is `runs`: a run is finished once it is there.
    RUN_TABLES: ClassVar[tuple[str, ...]]
    # A named tuple of the columns that identify a run.
    RUN_ID: ClassVar[Any]
    # The tables of the whole study, by their names in the Python API.
    SIDE_TABLES: ClassVar[dict[str, "SideTable"]] = {}

    def __init__(self, preset: Preset, format: int) -> None:
        self.preset = preset
        # A folder keeps its format as it grows, so that all files of a table have one schema.
        self.schemas = self.SCHEMAS[max(each for each in self.SCHEMAS if each <= format)]
        self.newest_schemas = self.SCHEMAS[max(self.SCHEMAS)]

    def run_ids(self, rows: pl.LazyFrame) -> set[Any]:
        """Return the runs that these rows of a table belong to."""
        return {*map(self.RUN_ID._make, rows.select(self.RUN_ID._fields).unique().collect().rows())}

    @abstractmethod
    def batch_tables(self, mode: str | None) -> set[str]:
        """Return the tables in which every batch has a file."""

    def optional_tables(self, results: Sequence[Any]) -> set[str]:
        """Return the further tables in which a batch of these runs has a file."""
        return set()

    @abstractmethod
    def rows(self, table: str, results: Sequence[Any]) -> pl.DataFrame:
        """Return the rows of these runs in one of `RUN_TABLES`."""

    @abstractmethod
    def row_count(self, result: Any) -> int:
        """Return about how many rows a run holds in memory until it is written."""


def typed(schema: Columns, frame: pl.DataFrame) -> pl.DataFrame:
    """Return just the schema's columns, with nulls in those that the frame lacks."""
    missing = {name: pl.lit(None) for name in schema if name not in frame}
    return frame.with_columns(**missing).select(list(schema)).cast(pl.Schema(schema))


def stacked(schema: Columns, key: Columns, parts: Sequence[tuple[Any, Columns]]) -> pl.DataFrame:
    """Return one table from each run's values of `key` and its columns, which may be none."""
    if not (parts := [part for part in parts if part[1]]):
        return pl.DataFrame(schema=schema)
    lengths = [len(next(iter(columns.values()))) for _, columns in parts]
    keys = pl.DataFrame([values for values, _ in parts], key, orient="row")
    data = {name: np.concatenate([part[name] for _, part in parts]) for name in parts[0][1]}
    return typed(schema, keys[np.repeat(np.arange(len(parts)), lengths)].hstack(frame_of(data)))


def frame_of(data: Columns) -> pl.DataFrame:
    """Return arrays as a table, in which NaN is null and an array of objects is text."""
    texts = {name: values.tolist() for name, values in data.items() if values.dtype == object}
    return pl.DataFrame(data | texts, nan_to_null=True)


@dataclass(frozen=True)
class SideTable:
    name: str
    schema: Columns

    def file(self, folder: Path) -> Path:
        return folder / f"{self.name}.parquet"

    def write(self, folder: Path, rows: pl.DataFrame) -> None:
        write_whole(self.file(folder), encoded(typed(self.schema, rows), {}))

    def read(self, folder: Path, *, needed: bool) -> pl.DataFrame:
        """Return the rows. A file that is missing or damaged reads as empty, unless `needed`."""
        if is_sound(file := self.file(folder)):
            return typed(self.schema, pl.read_parquet(file.read_bytes()))
        if needed:
            raise Damaged(file)
        return pl.DataFrame(schema=self.schema)


LAYOUTS = Parts[type[Layout]]("tables", "LAYOUT")
