"""Finding the files that a user named, and giving them to the fit of their kind."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from llm_lattice_tui.base.disk import read_bytes
from llm_lattice_tui.base.parquet import MAX_BYTES
from llm_lattice_tui.base.paths import expanded, unpacked_name
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.crowd.logs import without_header
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.study.fits import LOG_FILES, FitOptions, Fits, LeftOut, LogFiles
from llm_lattice_tui.study.folder import Folder, is_study
from llm_lattice_tui.tables.delimited import tidy
from llm_lattice_tui.tables.sheets import OtherTable, read_sheet

# The files of a folder that are read.
SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".eval")
MAX_FILES = 20_000


def _read(path: Path, kinds: Sequence[LogFiles]) -> str:
    """Give a file to the first kind that takes it, and return any remark on its encoding."""
    if taker := next((kind for kind in kinds if kind.take_file(path)), None):
        taker.paths.append(path)
        return ""
    mapped = map(tidy, kinds[0].options.columns.values())
    sheet = read_sheet(
        path,
        {*mapped, *(name for kind in kinds for name in kind.NAMES)},
        hints={name for kind in kinds for name in kind.HINTS},
        every_column=lambda names: any(kind.needs_every_column(names) for kind in kinds),
        headless=partial(without_header, path),
    )
    next(kind for kind in kinds if kind.take(sheet)).paths.append(path)
    return sheet.remark


def _require_one_kind(kinds: Sequence[LogFiles], *, may_mix: bool) -> None:
    """Refuse files of several kinds unless they `may_mix`, and options that none has a use for."""
    if not (found := [kind for kind in kinds if kind.paths]):
        return
    first = f"{found[0].paths[0]} is a {found[0].WHAT}"
    if len(found) > 1 and not may_mix:
        raise InputError(f"{first}, and {found[1].paths[0]} a {found[1].WHAT}; fit each by itself")
    for kind in kinds:
        if kind.own_options and not kind.paths:
            verb = "are" if " and " in kind.own_options else "is"
            raise InputError(f"{kind.own_options} {verb} for {kind.WHAT}s, and {first}")
    if kinds[0].options.temperature is not None and not any(k.HAS_TEMPERATURE for k in found):
        raise InputError(f"-T is for lattices, groups and games, and {first}")


def _in_study(path: Path) -> list[Path]:
    """Return the files of a results folder that can be fitted."""
    folder = Folder(path)
    kind = folder.preset.kind
    if not (files := LOG_FILES[kind].in_study(folder) if kind in LOG_FILES else []):
        raise InputError(f"{path} is a study of {kind}s; use `llm-lattice report`")
    return files


def fit_logs(names: Sequence[Path], options: FitOptions, progress: Progress | None = None) -> Fits:
    """Return a fit for each model in logs, each model and topic in curves, and each vote log.

    A file that cannot be read is left out, unless no other can be.
    """
    columns = {ours.strip().lower(): theirs for ours, theirs in options.columns.items()}
    options = replace(options, columns=columns)
    # The registry's first kind takes whatever no other does, so it is asked last.
    kinds = [files(options) for files in LOG_FILES.values()][::-1]
    if not names:
        raise InputError("name at least one file to fit")
    progress, left_out, remarks = progress or Progress(), list[LeftOut](), []
    paths, in_trees = _find(names, left_out)
    progress.begin("Reading", len(paths))
    for path in paths:
        try:
            remarks.append(_read(path, kinds))
        except InputError as error:
            # A study of ours would give wrong totals without one of its files.
            if len(paths) == 1 or is_study(path.parent.parent):
                raise
            left_out.append(LeftOut(path, str(error), bad=not isinstance(error, OtherTable)))
        progress.advance(1)
    # Only a folder may hold files of several kinds.
    _require_one_kind(kinds, may_mix=bool(in_trees))
    for kind in kinds:
        kind.require_whole([each for each in left_out if each.bad and each.path in paths])
    in_order = sorted(kinds, key=lambda kind: kind.PLACE)
    fits = [each for kind in in_order for each in kind.fits(in_trees, progress)]
    left_out[:0] = [each for kind in kinds for each in kind.left_out]
    left_out.sort(key=lambda each: not each.bad)
    if not (fits or left_out):
        raise InputError(f"{names[0]}: there are no rows to fit")
    if not fits:
        others = f" (nor can {counted(len(left_out) - 1, 'other file')} be read)"
        raise InputError(left_out[0].message + (others if len(left_out) > 1 else ""))
    return Fits(fits, left_out, [*filter(None, remarks)])


def _find(names: Sequence[Path], left_out: list[LeftOut]) -> tuple[list[Path], set[Path]]:
    """Return the files that the names stand for, and those among them that a folder held."""
    paths, in_trees = [], set()
    for name in map(expanded, names):
        if is_study(name):
            found = _in_study(name)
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
