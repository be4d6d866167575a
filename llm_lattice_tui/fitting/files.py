"""Finding the files that a user named, and giving them to the fit of their kind."""

import glob
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.fitting.committee.fit import fit_votes
from llm_lattice_tui.fitting.group.fit import fit_curves
from llm_lattice_tui.fitting.lattice.fit import counts_files, fit_updates
from llm_lattice_tui.fitting.result import Fit
from llm_lattice_tui.importers import curves, logs
from llm_lattice_tui.importers.delimited import tidy
from llm_lattice_tui.importers.sheets import read_sheet
from llm_lattice_tui.importers.votes.columns import USUAL_NAMES, is_vote_log
from llm_lattice_tui.limits import read_bytes
from llm_lattice_tui.parquet import MAX_BYTES
from llm_lattice_tui.physics.table import Flip
from llm_lattice_tui.store.folder import is_study


def fit_logs(
    names: Sequence[Path], flip: str | None, pool: int, columns: Mapping[str, str]
) -> Sequence[Fit]:
    """Return a fit for each model in lattice logs or in curves of groups, or for each vote log.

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
    expected = {*logs.COLUMNS, *curves.COLUMNS, *map(tidy, columns.values())}
    of_votes = partial(is_vote_log, mapped=columns)
    groups, lattices, votes = {}, {}, []
    for path in dict.fromkeys(file.resolve() for file in found):
        shapes = curves.paper_shapes(path.name)
        sheet = read_sheet(
            path, expected, hints=USUAL_NAMES, every_column=of_votes, headless=shapes
        )
        if of_votes(sheet.names):
            votes.append(fit_votes(sheet, columns))
        elif (curve := curves.read_curve(sheet, columns)) is not None:
            groups[path] = curve
        else:
            lattices[path] = logs.read_log(sheet, columns)
    if votes and (groups or lattices or flip or pool > 1):
        raise InputError(
            f"{votes[0].path} is a vote log; other logs, --flip and --pool do not go with it"
        )
    if votes:
        return votes
    if groups and (lattices or flip or pool > 1):
        raise InputError(
            f"{next(iter(groups))} is a group's curve; lattice logs, --flip and --pool do not "
            "go with it"
        )
    fits: Sequence[Fit] = fit_curves(groups) if groups else fit_updates(lattices, flip, pool)
    if not fits:
        raise InputError(f"{next(iter(groups), names[0])}: there are no rows to fit")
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
