"""Tables that belong to a whole study and not to its runs. Each is one file, written anew."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from llm_lattice_tui.disk import write_whole
from llm_lattice_tui.parquet import encoded, is_sound
from llm_lattice_tui.store.tables import Columns, Damaged, typed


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
