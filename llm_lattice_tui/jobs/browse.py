"""Finding the studies on this machine, and taking a point of one back to a live run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from llm_lattice_tui.base import paths
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.database import Job
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset
from llm_lattice_tui.study.folder import MANIFEST, RECORDING, Folder, is_study


class Version(NamedTuple):
    """A results folder at one moment. It compares unequal once more has been written."""

    path: Path
    stamp: tuple[int, ...]

    @classmethod
    def of(cls, path: Path) -> "Version":
        return cls(path, (_changed(path), _changed(path / MANIFEST), _changed(path / "runs")))


@dataclass(frozen=True)
class Listed:
    """A study, or a set of studies that can be overlaid."""

    path: Path
    studies: tuple[Version, ...]
    state: Literal["done", "unfinished", "damaged"]
    # Empty if the study cannot be read.
    kind: str = ""
    # Whether it stands under the row of its set.
    nested: bool = False


def _changed(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


def _is_study(path: Path) -> bool:
    try:
        return is_study(path)
    except OSError:  # someone else's folder, beside ours
        return False


def _inside(path: Path) -> list[Path]:
    try:
        return [] if _is_study(path) else sorted(path.iterdir())
    except OSError:
        return []


@lru_cache(4096)
def _study(version: Version) -> Listed:
    try:
        folder = Folder(version.path)
    except (LatticeError, OSError):
        return Listed(version.path, (version,), "damaged")
    done = folder.manifest.status == "done"
    return Listed(version.path, (version,), "done" if done else "unfinished", folder.preset.kind)


def _rows(path: Path) -> Iterator[Listed]:
    found = [_study(Version.of(each)) for each in (path, *_inside(path)) if _is_study(each)]
    kinds = {each.kind for each in found}
    if len(found) < 2 or len(kinds) > 1 or "" in kinds:
        yield from found
        return
    done = all(each.state == "done" for each in found)
    studies = tuple(each.studies[0] for each in found)
    yield Listed(path, studies, "done" if done else "unfinished", found[0].kind)
    yield from (replace(each, nested=True) for each in found)


def holds_studies(path: Path) -> bool:
    """Return whether a folder is a study, or holds studies or sets of them."""
    return any(any(_rows(each)) for each in (path, *_inside(path)))


def _asked_rows(asked: Path, jobs: Sequence[Job]) -> list[Listed]:
    if rows := [row for path in (asked, *_inside(asked)) for row in _rows(path)]:
        return rows
    if any(Path(job.out) == asked for job in jobs):
        return [Listed(asked, (), "unfinished")]  # its job has not written anything yet
    return [_study(Version.of(asked))]


def find_studies(asked: Sequence[Path], jobs: Sequence[Job]) -> list[Listed]:
    """Return the studies in those `asked`, then the default folder's and the jobs'."""
    rows = [row for path in asked for row in _asked_rows(path, jobs)]
    # The others stand newest first. A varied study's folder is named for its values, and lies in
    # that of its set.
    outs = [out.parent if "=" in out.name else out for out in (Path(job.out) for job in jobs)]
    others = dict.fromkeys([*_inside(paths.results_dir()), *outs])
    rows += [row for path in sorted(others, key=_changed, reverse=True) for row in _rows(path)]
    unique: dict[Path, Listed] = {}
    for row in rows:
        unique.setdefault(row.path, row)
    return list(unique.values())


def preset_at(path: Path, size: int, temperature: float) -> Preset:
    """Return a study's preset, opening at one point, with its recording in place of a server."""
    preset = Folder(path).preset
    # The folder's own copies of its questions or graph, since the originals may have changed.
    copies = {key: path.absolute() / name for key, name in preset.with_copies().files().items()}
    data = preset.with_files(copies).resolved()
    if not preset.seating_fault(size):
        # Version 0.2 ran sizes at which a member had no seat, and those cannot be run again.
        data[preset.kind]["sizes"] = [n for n in preset.sizes if not preset.seating_fault(n)]
    data.get("view", {}).pop("question", None)
    if (path / RECORDING).exists():
        data["agent"] = {"recording": str(path / RECORDING)}
    return build_preset(data, {"view.size": size, "view.temperature": temperature}, str(path))
