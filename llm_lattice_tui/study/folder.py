"""Reading a results folder, also while a study writes to it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict

from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.base import checksums
from llm_lattice_tui.base.disk import MIB, NEWEST_FORMAT, parse_json, read_bytes
from llm_lattice_tui.base.parquet import UNREADABLE, is_sound, require_utf8_name, spare_in
from llm_lattice_tui.base.paths import expanded
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.prompt import WORDING_KEYS
from llm_lattice_tui.study import upgrade
from llm_lattice_tui.study.sources import parse_recording
from llm_lattice_tui.study.tables import LAYOUTS, Damaged

MANIFEST = "study.json"
RECORDING = "recording.json"
PRESET = "preset.toml"
JOURNALS = ".journal"
# Of the manifest, and of the recording.
MAX_BYTES = 1024 * MIB
# The tables whose files hold a spare copy of the manifest. `policy` also has the recording.
TABLES_WITH_MANIFEST = ("runs", "policy")

Status = Literal["running", "done", "interrupted", "failed"]


class Manifest(BaseModel):
    """The contents of `study.json`. Its further keys are the provenance, such as the digest."""

    model_config = ConfigDict(extra="allow")

    format: int = NEWEST_FORMAT
    # The format in which the folder was begun, and which its tables keep.
    made_in_format: int = NEWEST_FORMAT
    status: Status = "running"
    source: str
    model: str
    mode: str | None = None
    # Why `auto` chose the mode.
    reason: str = ""
    calls: int = 0
    # The keys that were varied, if the study is one of a set.
    varied: list[str] = []
    # Here as well as in preset.toml, which users may edit.
    preset: dict[str, Any]

    @property
    def provenance(self) -> dict[str, Any]:
        return self.model_extra or {}


def is_study(path: Path) -> bool:
    """Return whether the folder holds a study, even one that has lost its manifest."""
    return (
        os.path.lexists(path / MANIFEST)
        or any(any(batches(path / table)) for table in ("series", *TABLES_WITH_MANIFEST))
        or all(os.path.lexists(path / name) for name in (JOURNALS, PRESET))
    )


def studies_in(path: Path) -> list[Path]:
    """Return the studies directly inside a folder, or the folder itself."""
    path = expanded(path).absolute()
    inside: list[Path] = []
    with suppress(OSError):  # opening it then says why
        inside = sorted(filter(is_study, path.iterdir()))
    return [path] if is_study(path) or not inside else inside


def batch_file(table: Path, number: int) -> Path:
    return table / f"{number:06d}.parquet"


def batches(table: Path) -> list[int]:
    """Return the numbers of a table's files. Number 0 is the empty one that it starts with."""
    try:
        names = [file.name for file in table.iterdir()]
    except OSError:
        return []
    return sorted(int(name[:-8]) for name in names if re.fullmatch(r"[0-9]{6,}\.parquet", name))


def _manifest_of(text: bytes | str, path: Path) -> tuple[Manifest, Preset] | None:
    """Return the manifest in a text and its preset, or None if it is damaged."""
    with suppress(ValueError, KeyError, TypeError):
        data = parse_json(text)
        if data["format"] > NEWEST_FORMAT:
            raise InputError(
                f"{path}: results format {data['format']} is newer than this version reads "
                f"({NEWEST_FORMAT}); upgrade llm-lattice"
            )
        data = checksums.verified(data)
        preset = Preset.model_validate(data["preset"])
        return Manifest.model_validate(upgrade.manifest(data, preset)), preset
    return None


class Folder:
    """A results folder, with the runs that were finished when it was opened.

    When `mending`, the tables' spare copies stand in for a damaged manifest or recording.
    """

    def __init__(self, path: Path, *, mending: bool = False) -> None:
        if not is_study(path):
            cause = f"it has no {MANIFEST}" if os.path.lexists(path) else "it does not exist"
            raise InputError(f"{path} is no results folder: {cause}")
        require_utf8_name(path)
        self.path = path
        self.damaged: list[Path] = []
        self._mending = mending
        self._sound: set[Path] = set()
        self._only = pl.lit(True)
        self._viewed: Folder | None = None
        # Before the manifest, which by then describes every batch that is counted.
        self._finished = set(batches(path / "runs"))
        text = b""
        with suppress(InputError):
            text = read_bytes(path / MANIFEST, MAX_BYTES)
        if not (found := _manifest_of(text, path)):
            spares = (
                _manifest_of(spare, path) for spare in self._spares(MANIFEST, *TABLES_WITH_MANIFEST)
            )
            if not (found := next(filter(None, spares), None)):
                raise InputError(
                    f"{path / MANIFEST} is damaged, missing or not written by llm-lattice, and no "
                    "table tells what it held; use another folder"
                )
            self._note_damage(path / MANIFEST)
        self.manifest, self.preset = found
        self.layout = LAYOUTS[self.preset.kind](self.preset, self.manifest.made_in_format)

    def narrow(self, preset: Preset, rows: pl.Expr) -> None:
        """Read only these rows from now on, which are those of a smaller grid's `preset`."""
        self.preset, self._only = preset, rows

    def without(self, temperatures: Sequence[float]) -> "Folder":
        """Return a view that reads no row of these temperatures. Its `whole` still has them."""
        if not temperatures:
            return self
        view = copy(self)
        view.narrow(self.preset, self._only & ~pl.col("temperature").is_in(temperatures))
        view._viewed = self
        return view

    @property
    def whole(self) -> "Folder":
        return self._viewed or self

    def _spares(self, name: str, *tables: str) -> Iterator[str]:
        """Yield the tables' spare copies of a file, the newest first."""
        files = [batch_file(self.path / t, n) for t in tables for n in batches(self.path / t)[::-1]]
        for file in sorted(files, key=lambda file: int(file.stem) == 0):
            if spare := spare_in(file, name):
                yield spare

    def _note_damage(self, file: Path) -> None:
        if not self._mending:
            raise Damaged(file)
        if file not in self.damaged:
            self.damaged.append(file)

    def files(self, table: str) -> list[Path]:
        """Return the table's files that belong to finished runs."""
        numbers = set(batches(self.path / table))
        if table in self.layout.batch_tables(self.manifest.mode):
            numbers = self._finished - {0}
        elif table != "policy":
            numbers &= self._finished
        elif not any(numbers) and any(self._finished) and self.manifest.mode != "live":
            self._note_damage(self.path / table)
        return [batch_file(self.path / table, number) for number in sorted(numbers)]

    def scan(self, table: str) -> pl.LazyFrame:
        """Return a table. Columns and tables of a later format read as null and as empty."""
        newest = self.layout.newest_schemas[table]
        schema, files = self.layout.schemas.get(table), self.files(table)
        for file in files:
            if file not in self._sound and not is_sound(file, schema):
                raise Damaged(file)
            self._sound.add(file)
        if not files:
            return pl.LazyFrame(schema=newest)
        return pl.scan_parquet(
            files, schema=newest, missing_columns="insert", glob=False, hive_partitioning=False
        )

    def read(self, table: str, *where: pl.Expr) -> pl.DataFrame:
        try:
            rows = self._runs.lazy() if table == "runs" else self.scan(table)
            return rows.filter(self._only, *where).collect()
        except UNREADABLE:
            self._sound.clear()
            self.scan(table)  # names a file that has changed since it was checked
            raise

    @cached_property
    def _runs(self) -> pl.DataFrame:
        for number in set(batches(self.path / self.layout.RUN_TABLES[0])) - self._finished - {0}:
            # A batch that is being written has the one name and then the other.
            file = batch_file(self.path / "runs", number)
            if not (file.with_suffix(".tmp").exists() or file.exists()):
                self._note_damage(file)
        return self.scan("runs").collect()

    def finished_runs(self) -> set[Any]:
        return self.layout.run_ids(self._runs.lazy())

    def recording(self) -> Recording | None:
        """Return the measured policy, or None for a rule, in live mode, and before measuring."""
        path = self.path / RECORDING
        if self.preset.agent.rule or self.manifest.mode == "live":
            return None
        if "policy" not in self.layout.schemas:
            return None
        if not (any(self._finished) or any(batches(self.path / "policy")) or os.path.lexists(path)):
            return None
        with suppress(InputError, ValueError):
            if self._is_own(recording := parse_recording(read_bytes(path, MAX_BYTES), path)):
                return recording
        self._note_damage(path)
        spare = next(self._spares(RECORDING, "policy"), None)
        return parse_recording(spare, path) if spare else None

    def _is_own(self, recording: Recording) -> bool:
        """Return whether the recording is the one that this study was made from."""
        facts, wording = self.manifest.provenance, set(WORDING_KEYS)
        return (
            recording.first.model == self.manifest.model
            and facts.get("digest") in (None, recording.provenance.get("digest"))
            and ("recording" not in facts or facts["recording"] == recording.fingerprint)
            and recording.prompt.model_dump(include=wording)
            == self.preset.prompt.model_dump(include=wording)
        )
