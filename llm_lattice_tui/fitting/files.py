"""Finding the files that a user named, and giving them to the fit of their kind."""

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.fitting.group.fit import fit_curves
from llm_lattice_tui.fitting.lattice.fit import counts_files, fit_updates
from llm_lattice_tui.fitting.result import Fit
from llm_lattice_tui.importers.curves import read_curve
from llm_lattice_tui.limits import read_bytes
from llm_lattice_tui.parquet import MAX_BYTES
from llm_lattice_tui.physics.table import Flip
from llm_lattice_tui.store.folder import is_study


def fit_logs(
    names: Sequence[Path], flip: str | None, pool: int, columns: Mapping[str, str]
) -> Sequence[Fit]:
    """Return one fit for each model in the files, which are lattice logs or curves of groups.

    `columns` gives the files' names for some of our columns.
    """
    if flip not in (None, *get_args(Flip)):
        raise InputError(f"--flip must be relabel, reply or none, but is {flip!r}")
    if not names:
        raise InputError("name at least one file to fit")
    columns = {ours.strip().lower(): theirs for ours, theirs in columns.items()}
    found = [file for name in names for file in _files_meant_by(name.expanduser())]
    for file in found:
        read_bytes(file, MAX_BYTES, first=1)  # refuses a pipe under the name that it was given
    files = list(dict.fromkeys(file.resolve() for file in found))
    curves = {path: rows for path in files if (rows := read_curve(path, columns)) is not None}
    if curves and (len(curves) < len(files) or flip or pool > 1):
        raise InputError(
            f"{next(iter(curves))} is a group's curve; lattice logs, --flip and --pool do not "
            "go with it"
        )
    fits: Sequence[Fit] = fit_curves(curves) if curves else fit_updates(files, flip, pool, columns)
    if not fits:
        raise InputError(f"{next(iter(curves), names[0])}: there are no rows to fit")
    return fits


def _files_meant_by(name: Path) -> list[Path]:
    """Return a study's counts, a folder's Parquet files, a pattern's matches or the file itself."""
    if is_study(name):
        return counts_files(name)
    if os.path.isdir(name):  # noqa: PTH112
        if not (found := sorted(name.glob("*.parquet"))):
            raise InputError(f"{name} is a folder without Parquet files; name the files in it")
        return found
    matches = [] if os.path.lexists(name) else sorted(glob.glob(str(name)))  # noqa: PTH207
    return [Path(match) for match in matches] or [name]
