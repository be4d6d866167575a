"""Finding the files that a user named, and giving them to the fit of their kind."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import get_args

from llm_lattice_tui.agents.table import Flip
from llm_lattice_tui.base.disk import read_bytes
from llm_lattice_tui.base.parquet import MAX_BYTES
from llm_lattice_tui.base.paths import expanded, unpacked_name
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.crowd.logs import without_header
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.fits import FittedVotes, fit_votes
from llm_lattice_tui.kinds.committee.votes.columns import USUAL_NAMES, is_vote_log
from llm_lattice_tui.kinds.committee.votes.readings import Reading
from llm_lattice_tui.kinds.group.files import CURVE_COLUMNS, LATER_NAMES, CurveFile, read_curve
from llm_lattice_tui.kinds.group.fits import fit_curves
from llm_lattice_tui.kinds.lattice.files import AUTHORS_NAMES, LOG_COLUMNS, UpdateLog, read_log
from llm_lattice_tui.kinds.lattice.fits import counts_files, fit_updates
from llm_lattice_tui.study.fits import Fits, LeftOut
from llm_lattice_tui.study.folder import is_study
from llm_lattice_tui.tables.delimited import tidy
from llm_lattice_tui.tables.sheets import OtherTable, read_sheet

# The files of a folder that are read.
SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
MAX_FILES = 20_000
KNOWN_NAMES = {
    *LOG_COLUMNS,
    *AUTHORS_NAMES.values(),
    *CURVE_COLUMNS,
    *LATER_NAMES.values(),
}


@dataclass
class _Tables:
    """The files that have been read, by kind."""

    groups: dict[Path, CurveFile] = field(default_factory=dict)
    lattices: dict[Path, UpdateLog] = field(default_factory=dict)
    votes: list[FittedVotes] = field(default_factory=list)
    encodings: list[str] = field(default_factory=list)

    def read(self, path: Path, columns: Mapping[str, str], reading: Reading) -> None:
        of_votes = partial(is_vote_log, mapped=columns)
        sheet = read_sheet(
            path,
            {*KNOWN_NAMES, *map(tidy, columns.values())},
            hints=USUAL_NAMES,
            every_column=of_votes,
            headless=partial(without_header, path),
        )
        if of_votes(sheet.names):
            self.votes.append(fit_votes(sheet, columns, reading))
        elif curve := read_curve(sheet, columns):
            self.groups[path] = curve
        else:
            log = read_log(sheet, columns)
            # A study's first file holds only its columns.
            if log.bins.is_empty() and not is_study(path.parent.parent):
                raise InputError(f"{path}: there are no rows to fit")
            self.lattices[path] = log
        if sheet.remark:
            self.encodings.append(sheet.remark)

    def require_one_kind(self, *, lattice_options: bool) -> None:
        if self.votes and (self.groups or self.lattices or lattice_options):
            path = self.votes[0].path
            raise InputError(
                f"{path} is a vote log; other logs, --flip and --pool do not go with it"
            )
        if self.groups and (self.lattices or lattice_options):
            raise InputError(
                f"{next(iter(self.groups))} is a group's curve; lattice logs, --flip and --pool "
                "do not go with it"
            )


def fit_logs(
    names: Sequence[Path],
    flip: str | None,
    pool: int,
    columns: Mapping[str, str],
    blank: str | None,
    abstain: Sequence[str] | None,
    progress: Progress | None = None,
) -> Fits:
    """Return a fit for each model in logs, each model and topic in curves, and each vote log.

    `columns` gives the files' names for some of our columns. A file that cannot be read is left
    out, unless no other can be.
    """
    if flip not in (None, *get_args(Flip)):
        raise InputError(f"--flip must be relabel, reply or none, but is {flip!r}")
    if not names:
        raise InputError("name at least one file to fit")
    reading = Reading(blank, abstain)
    columns = {ours.strip().lower(): theirs for ours, theirs in columns.items()}
    progress, tables, left_out = progress or Progress(), _Tables(), list[LeftOut]()
    paths, in_trees = _find(names, left_out)
    progress.begin("Reading", len(paths))
    for path in paths:
        try:
            tables.read(path, columns, reading)
        except InputError as error:
            # A study of ours would give wrong totals without one of its files.
            if len(paths) == 1 or is_study(path.parent.parent):
                raise
            left_out.append(LeftOut(path, str(error), bad=not isinstance(error, OtherTable)))
        progress.advance(1)
    # Only a folder may hold files of several kinds.
    if not in_trees or ((flip or pool > 1) and not tables.lattices):
        tables.require_one_kind(lattice_options=bool(flip or pool > 1))
    fits = [
        *fit_curves(tables.groups, in_trees, progress),
        *fit_updates(tables.lattices, flip, pool),
        *tables.votes,
    ]
    left_out.sort(key=lambda each: not each.bad)
    if not (fits or left_out):
        raise InputError(f"{names[0]}: there are no rows to fit")
    if not fits:
        others = f" (nor can {counted(len(left_out) - 1, 'other file')} be read)"
        raise InputError(left_out[0].message + (others if len(left_out) > 1 else ""))
    if reading != Reading() and not tables.votes:
        raise InputError("--blank and --abstain are for vote logs, and none of these is one")
    return Fits(fits, left_out, tables.encodings)


def _find(names: Sequence[Path], left_out: list[LeftOut]) -> tuple[list[Path], set[Path]]:
    """Return the files that the names stand for, and those among them that a folder held."""
    paths, in_trees = [], set()
    for name in map(expanded, names):
        if is_study(name):
            found = counts_files(name)
        elif os.path.isdir(name):  # noqa: PTH112
            found = [*_tree(name.resolve(), left_out)]
            if not (found or left_out):
                raise InputError(f"{name} holds no file that ends in {', '.join(SUFFIXES)}")
            in_trees.update(found)
            paths += found
            continue
        else:
            matches = [] if os.path.lexists(name) else sorted(glob.glob(str(name)))  # noqa: PTH207
            found = [Path(match) for match in matches] or [name]
        for file in found:
            read_bytes(file, MAX_BYTES, first=1)  # refuses a pipe under the name that it was given
        paths += [file.resolve() for file in found]
    return [*dict.fromkeys(paths)], in_trees


def _tree(root: Path, left_out: list[LeftOut]) -> Iterator[Path]:
    """Yield the tables in a folder and below it, but not those that are hidden."""

    def leave_out(path: Path, cause: str) -> None:
        left_out.append(LeftOut(path, printable(f"{path}: {cause}"), bad=True))

    count = 0
    walk = os.walk(root, onerror=lambda error: leave_out(Path(error.filename), str(error.strerror)))
    for name, folders, files in walk:
        here = Path(name)
        folders[:] = sorted(each for each in folders if not each.startswith((".", "__MACOSX")))
        if is_study(here):
            folders.clear()
            leave_out(here, "a results folder, which `llm-lattice report` reads")
            continue
        for link in (here / each for each in folders if (here / each).is_symlink()):
            leave_out(link, "a link to a folder, which is read only if it is named itself")
        tables = [each for each in sorted(files) if _is_table(each)]
        if (count := count + len(tables)) > MAX_FILES:
            raise InputError(f"{root} holds more than the limit of {MAX_FILES:,} tables")
        yield from (here / each for each in tables)


def _is_table(name: str) -> bool:
    # Excel keeps a lock file, ~$NAME.xlsx, beside an open workbook.
    is_hidden = name.startswith((".", "~$"))
    return unpacked_name(Path(name)).suffix.lower() in SUFFIXES and not is_hidden
