"""Reading a results folder, also while a study writes to it."""

import json
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict

from llm_lattice_tui.agents.recording import Recording, read_recording
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.files.tables import Columns, schemas_of
from llm_lattice_tui.preset import Preset

FORMAT = 1
MANIFEST = "study.json"
RECORDING = "recording.json"

Status = Literal["running", "done", "interrupted", "failed"]


class Manifest(BaseModel):
    """`study.json`. Its further keys are the provenance: digest, server version, template…"""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    status: Status = "running"
    source: str
    model: str
    mode: str | None = None
    # Why `auto` chose the mode.
    reason: str = ""
    calls: int = 0
    # Here as well as in preset.toml, which users may edit.
    preset: dict[str, Any]

    @property
    def provenance(self) -> dict[str, Any]:
        return self.model_extra or {}


def expected_tables(manifest: Manifest, preset: Preset) -> set[str]:
    """Those in which every batch has a file."""
    logged = {"updates"} if preset.run.log_updates or manifest.mode == "live" else set()
    return (
        {"series", "counts", "runs"}
        | logged
        | ({"shifts"} if manifest.mode == "sampled" and preset.lattice else set())
    )


def is_study(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def studies_in(path: Path) -> list[Path]:
    """The folder itself, or the studies directly inside it."""
    path = path.expanduser().absolute()
    inside = sorted(filter(is_study, path.iterdir())) if path.is_dir() else []
    return [path] if is_study(path) or not inside else inside


def batch_file(table: Path, number: int) -> Path:
    return table / f"{number:06d}.parquet"


def batches(table: Path) -> list[int]:
    return sorted(int(file.stem) for file in table.glob("*.parquet") if file.stem.isdecimal())


class Folder:
    """The runs that were finished when it was opened."""

    def __init__(self, path: Path) -> None:
        if not is_study(path):
            cause = f"it has no {MANIFEST}" if path.exists() else "it does not exist"
            raise InputError(f"{path} is no results folder: {cause}")
        self.path = path
        # Before the manifest, which by then describes every batch that is counted.
        self._finished = set(batches(path / "runs"))
        try:
            data = json.loads((path / MANIFEST).read_bytes())
            if data["format"] > FORMAT:
                raise InputError(
                    f"{path}: results format {data['format']} is newer than this version reads "
                    f"({FORMAT}); upgrade llm-lattice"
                )
            self.manifest = Manifest.model_validate(data)
            self.preset = Preset.model_validate(self.manifest.preset)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(
                f"{path / MANIFEST} is damaged, or not written by llm-lattice; use another folder"
            ) from None

    def files(self, table: str) -> list[Path]:
        numbers = set(batches(self.path / table))
        if table in expected_tables(self.manifest, self.preset):
            numbers = self._finished - {0}
        elif table != "policy":
            numbers &= self._finished
        return [batch_file(self.path / table, number) for number in sorted(numbers)]

    def scan(self, table: str) -> pl.LazyFrame:
        schema = schemas_of(self.preset)[table]
        if not (files := self.files(table)):
            return pl.LazyFrame(schema=schema)
        return pl.scan_parquet(files, schema=schema, glob=False, hive_partitioning=False)

    def read(self, table: str, *where: pl.Expr) -> pl.DataFrame:
        try:
            return self.scan(table).filter(True, *where).collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            for file in self.files(table):
                if not is_sound(file, schemas_of(self.preset)[table]):
                    raise LatticeError(
                        f"{file} is damaged or missing; run the study again to mend it"
                    ) from None
            raise

    def finished_runs(self) -> set[RunId]:
        return {RunId(*row) for row in self.read("runs").select(RunId._fields).iter_rows()}

    def recording(self) -> Recording | None:
        path = self.path / RECORDING
        return read_recording(path) if path.exists() else None


def is_sound(file: Path, schema: Columns) -> bool:
    try:
        frame = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        frame.select(pl.all().hash().max()).collect(engine="streaming")
        return dict(frame.collect_schema()) == schema
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return False
