"""Keeping what a user changed in a results folder, before a rerun writes those files again.

An edit cannot be told from damage, so either is kept under another name.
"""

import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from os.path import lexists
from pathlib import Path

import tomli_w

from llm_lattice_tui import checksums
from llm_lattice_tui.disk import write_whole
from llm_lattice_tui.limits import parse_json
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.store.folder import MANIFEST, PRESET, RECORDING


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
