"""Writing a results folder, so that Polars can read it at any moment and a crash loses nothing.

Polars' glob fails on an empty table, and on a file that is replaced while it reads. So each table
starts with a file of no rows, and finished runs arrive in numbered batches that never change.
"""

import json
import os
import shutil
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.base import checksums
from llm_lattice_tui.base.disk import write_synced, write_whole
from llm_lattice_tui.base.parquet import encoded, require_utf8_name
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError, LatticeError, is_disk_full
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.preset.loading import to_toml
from llm_lattice_tui.study.folder import (
    JOURNALS,
    MANIFEST,
    PRESET,
    RECORDING,
    TABLES_WITH_MANIFEST,
    Folder,
    Manifest,
    batch_file,
    batches,
    is_study,
)
from llm_lattice_tui.study.mending import clear_damage
from llm_lattice_tui.study.tables import LAYOUTS

LOCK = ".llm-lattice.lock"
# Finished runs wait in memory for a batch, up to this many rows.
MAX_WAITING_ROWS = 2_000_000


def _is_ours(path: Path) -> bool:
    return is_study(path) or os.path.lexists(path / LOCK)


def require_room(path: Path, *, for_several: bool = False) -> None:
    """Refuse a path that holds anything but a study, or a set of them."""
    require_utf8_name(path)
    if for_several and is_study(path):
        raise InputError(f"{path} holds one study, and cannot take several; give --out another")
    try:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; give --out a folder")
        inside = sorted(path.iterdir()) if path.is_dir() else []
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; give --out another") from None
    if not (any(map(_is_ours, inside)) if for_several else _is_ours(path)):
        # A study that was refused leaves an empty folder in its set.
        for other in inside:
            if other.name != ".DS_Store" and not (other.is_dir() and not any(other.iterdir())):
                raise InputError(
                    f"{path} holds something other than this study ({printable(other.name)}); "
                    "give --out a new or empty folder"
                )


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the folder's lock, creating the folder if need be."""
    require_room(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / LOCK, timeout=0.5).acquire()
    except Timeout:
        raise LatticeError(
            f"another process is writing {path}; wait for it, or give --out another folder"
        ) from None
    except OSError as error:
        if is_disk_full(error):
            raise
        raise InputError(f"cannot write {path}: {error.strerror}; give --out another") from None
    with lock:
        yield


def journal_of(path: Path, run: RunId) -> Journal:
    return Journal(path / JOURNALS / f"{run.size}-{run.temperature!r}-{run.replica}")


class Writer:
    """Writes one results folder, whose lock is held. Any thread may call `add`."""

    def __init__(
        self, path: Path, manifest: Manifest, held: Folder | None, inputs: Mapping[str, Path]
    ) -> None:
        """Start a folder, or mend the one that `held` found there.

        `inputs` has the files that the preset names, by key, which are copied into the folder.
        """
        self.path = path
        self.manifest = manifest
        self._lock = threading.RLock()
        self._waiting: list[Any] = []
        self._rows = 0
        self._closed = False
        self._started = self._synced = time.monotonic()
        preset = Preset.model_validate(manifest.preset)
        self.layout = LAYOUTS[preset.kind](preset, manifest.made_in_format)
        # What was damaged, and the finished runs that went with it.
        self.mended, self.lost = clear_damage(held) if held else ([], set())
        for table, schema in self.layout.schemas.items():
            if not (held and batch_file(path / table, 0).exists()):
                (path / table).mkdir(exist_ok=True)
                empty = self._encoded(table, pl.DataFrame(schema=schema))
                write_whole(batch_file(path / table, 0), empty)
        self._batch = max(batches(path / self.layout.RUN_TABLES[0]))
        self._copies = [path / name for name in preset.files().values()]
        for original, copy in zip(inputs.values(), self._copies, strict=True):
            write_whole(copy, original.read_bytes())
        write_whole(path / PRESET, to_toml(preset).encode())
        self._write_manifest()

    def note(self, **changes: Any) -> None:
        """Change `study.json`."""
        with self._lock:
            changed = Manifest.model_validate(self.manifest.model_dump() | changes)
            if changed != self.manifest:
                self.manifest = changed
                self._write_manifest()

    def note_temperatures(self, temperatures: Sequence[float]) -> None:
        """Change the grid, where a model turns out not to take a temperature that it has."""
        data = self.manifest.preset
        run = data["run"] | {"temperatures": [*temperatures]}
        preset = Preset.model_validate(data | {"run": run})
        write_whole(self.path / PRESET, to_toml(preset).encode())
        self.note(preset=preset.resolved())

    def _manifest_text(self) -> str:
        data = checksums.signed(self.manifest.model_dump())
        data["preset"] = data.pop("preset")  # the longest entry goes last
        return json.dumps(data, indent=2) + "\n"

    def _write_manifest(self) -> None:
        write_whole(self.path / MANIFEST, self._manifest_text().encode())

    def _encoded(self, table: str, frame: pl.DataFrame, recording: str = "") -> bytearray:
        spares = {MANIFEST: self._manifest_text()} if table in TABLES_WITH_MANIFEST else {}
        return encoded(frame, spares | ({RECORDING: recording} if recording else {}))

    def keep_policy(
        self, rows: pl.DataFrame, key: Sequence[str], recording: Recording | None
    ) -> None:
        """Write the recording and the policy's new rows, which must agree with those there."""
        folder, table = Folder(self.path, mending=True), self.path / "policy"
        held = folder.read("policy")
        both = rows.join(held, on=key)
        if ((both["p_up"] - both["p_up_right"]).abs() > 1e-9).any():
            raise LatticeError(
                f"{self.path / RECORDING} is lost or damaged, and a new measurement differs from "
                "the policy behind the finished runs; restore it, or give --out another folder"
            )
        if text := recording.to_json() if recording else "":
            write_whole(self.path / RECORDING, text.encode())
        if len(new := rows.join(held, on=key, how="anti", maintain_order="left")):
            write_whole(
                batch_file(table, max(batches(table)) + 1), self._encoded("policy", new, text)
            )
            was_there = len(new.join(folder.read("runs"), on=key[:-1], how="semi"))
            if was_there and not any(table in (each, each.parent) for each in self.mended):
                self.mended.append(table)

    def journal(self, run: RunId) -> Journal:
        """Return a live run's replies, which are kept so that mending takes no call."""
        return journal_of(self.path, run)

    def add(self, result: Any) -> None:
        """Take a finished run, which is written with the next batch."""
        with self._lock:
            self._waiting.append(result)
            self._rows += self.layout.row_count(result)
            if self._rows > MAX_WAITING_ROWS:
                self.sync()

    def sync_if_due(self) -> None:
        # The longer a study runs, the rarer its batches: a night's work makes few files.
        now = time.monotonic()
        if now - self._synced > min(60, max(2, (now - self._started) / 50)):
            self.sync()

    def sync(self) -> None:
        """Write the waiting runs as one batch."""
        with self._lock:
            if not self._waiting or self._closed:
                return
            # Stays set if anything fails: half a batch is for the next writer to finish.
            self._closed = True
            self._batch += 1
            staged, needed = [], self.layout.batch_tables(self.manifest.mode)
            optional = self.layout.optional_tables(self._waiting)
            for table in self.layout.RUN_TABLES:
                if table in needed | optional:
                    frame = self.layout.rows(table, self._waiting)
                    staged.append(batch_file(self.path / table, self._batch).with_suffix(".tmp"))
                    write_synced(staged[-1], self._encoded(table, frame))
            for temporary in staged:
                temporary.replace(temporary.with_suffix(".parquet"))
            self._waiting, self._rows, self._synced = [], 0, time.monotonic()
            self._closed = False

    def close(self) -> None:
        """Stop writing, since a thread that outlives the work no longer has the folder's lock."""
        with self._lock:
            self._closed = True

    def discard(self) -> None:
        """Take back a folder that holds no result, so that it stands in no later study's way."""
        for file in (self.path / MANIFEST, self.path / PRESET, *self._copies):
            file.unlink()
        for table in self.layout.schemas:
            shutil.rmtree(self.path / table)
        shutil.rmtree(self.path / JOURNALS, ignore_errors=True)  # the cache has its replies too
        (self.path / LOCK).unlink()
