"""Making a results folder whole again after a crash or damage, and keeping a user's edits."""

import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from os.path import lexists
from pathlib import Path
from typing import Any

import polars as pl
import tomli_w

from llm_lattice_tui.base import checksums
from llm_lattice_tui.base.disk import parse_json, write_whole
from llm_lattice_tui.base.parquet import is_sound
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.journal import journal_entries, journal_line
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.toml_text import read_toml
from llm_lattice_tui.study.folder import (
    JOURNALS,
    MANIFEST,
    PRESET,
    RECORDING,
    Folder,
    batch_file,
    batches,
)


def clear_damage(folder: Folder) -> tuple[list[Path], set[Any]]:
    """Remove what is damaged, and return those files and the runs that went with them.

    The writer makes them again. The policy is in the recording and live runs are replayed from
    their journals, so that costs no model call.
    """
    path = folder.path
    _finish_renames(path, folder.layout.RUN_TABLES)
    gone = [path / table for table in folder.layout.schemas if not (path / table).exists()]
    recording = folder.recording()
    bad = [*folder.damaged, *_drop_single_files(folder)]
    if recording and path / RECORDING in bad:
        write_whole(path / RECORDING, recording.to_json().encode())
    # With both harmed, nothing could show that a new measurement equals the old.
    doubtful = path / RECORDING in bad and (
        not any(batches(path / "policy"))
        or any(file.parent.name == "policy" and int(file.stem) for file in bad)
    )
    files, lost = _drop_batches(folder, every=doubtful)
    bad += files + _clean_journals(path)
    if not _preset_fits(folder):
        bad.append(path / PRESET)
    return gone + [file for file in bad if file.parent not in gone], lost


def _finish_renames(path: Path, tables: Sequence[str]) -> None:
    """Finish a batch whose first rename happened, and drop one that never got so far."""
    for table in tables:
        for temporary in (path / table).glob("*.tmp"):
            if (path / tables[0] / f"{temporary.stem}.parquet").exists():
                temporary.replace(temporary.with_suffix(".parquet"))
            else:
                temporary.unlink()


def _drop_single_files(folder: Folder) -> list[Path]:
    """Remove and return the damaged files of the policy, and damaged empty first files."""
    bad = []
    for table, schema in folder.layout.schemas.items():
        for number in sorted({0, *(batches(folder.path / table) if table == "policy" else ())}):
            if not is_sound(file := batch_file(folder.path / table, number), schema):
                bad.append(file)
                file.unlink(missing_ok=True)
    return bad


def _drop_batches(folder: Folder, *, every: bool) -> tuple[list[Path], set[Any]]:
    """Remove each batch that has a damaged or missing file, or `every` batch."""
    schemas, expected = folder.layout.schemas, folder.layout.batch_tables(folder.manifest.mode)
    tables = [table for table in folder.layout.RUN_TABLES if table in schemas]
    bad, lost = [], set[Any]()
    for number in sorted({n for table in tables for n in batches(folder.path / table)} - {0}):
        files = {table: batch_file(folder.path / table, number) for table in reversed(tables)}
        files = {table: file for table, file in files.items() if table in expected or file.exists()}
        sound = [file for table, file in files.items() if is_sound(file, schemas[table])]
        if every or len(sound) < len(files):
            bad += [file for file in files.values() if file not in sound]
            for file in sound:
                rows = pl.scan_parquet(file, glob=False, hive_partitioning=False)
                lost |= folder.layout.run_ids(rows)
            for file in files.values():
                file.unlink(missing_ok=True)
    return bad, lost


def _clean_journals(path: Path) -> list[Path]:
    """Rewrite the journals that have damaged lines without them, and return those files."""
    files = sorted(filter(Path.is_file, (path / JOURNALS).glob("[0-9]*")))
    bad = [file for file in files if None in journal_entries(file)]
    for file in bad:
        write_whole(file, b"".join(map(journal_line, filter(None, journal_entries(file)))))
    return bad


def _preset_fits(folder: Folder) -> bool:
    """Return whether `preset.toml` is this study's. Users may edit its grid, to run more."""
    with suppress(InputError, ValueError):
        settings = Preset.model_validate(read_toml(folder.path / PRESET, PRESET)).settings()
        return settings == folder.preset.settings()
    return False


def keep_edits(
    folder: Path, originals: Mapping[Path, Path], presets: Sequence[Preset]
) -> dict[Path, Path]:
    """Copy aside each file that is about to lose something, and return the new names by the old.

    `originals` has the input file behind each of the folder's copies. A `preset.toml` that is one
    of `presets`, and has no comments, loses nothing.
    """
    edited = [
        copy
        for copy, original in originals.items()
        if copy.is_file() and copy.read_bytes() != original.read_bytes()
    ]
    if (folder / PRESET).is_file() and not _is_among(folder / PRESET, presets):
        edited.append(folder / PRESET)
    if (folder / RECORDING).is_file() and _has_edited_recording(folder):
        edited.append(folder / RECORDING)
    kept = {}
    for file in edited:
        names = (file.with_stem(f"{file.stem}.edited-{number}") for number in count(1))
        kept[file] = next(name for name in names if not lexists(name))
        write_whole(kept[file], file.read_bytes())
    return kept


def _has_edited_recording(folder: Path) -> bool:
    """Return whether the recording does not fit its checksum, or has lost it."""
    manifest = folder / MANIFEST
    with suppress(ValueError):
        if isinstance(data := parse_json((folder / RECORDING).read_bytes()), dict):
            checksums.verified(data)
            # Version 0.1 signed neither file.
            is_signed = manifest.is_file() and checksums.KEY.encode() in manifest.read_bytes()
            return is_signed and checksums.KEY not in data
    return True


def _is_among(file: Path, presets: Sequence[Preset]) -> bool:
    with suppress(ValueError, RecursionError):
        data = tomllib.loads(text := file.read_text("utf-8"))
        has_comments = text.count("#") > tomli_w.dumps(data).count("#")
        held = Preset.model_validate(data).resolved()
        return not has_comments and any(held == each.resolved() for each in presets)
    return False
