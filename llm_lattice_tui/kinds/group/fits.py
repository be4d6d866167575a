"""β and the critical size from measured adoption curves, with no model and no results folder."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.policy import Policy, log_odds
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.base.paths import ending, unpacked_name
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.logs import too_few_usable, unusable_caveats
from llm_lattice_tui.crowd.verdict import MANY_UNUSABLE
from llm_lattice_tui.kinds.group.consensus import Consensus, Groups, summarise_runs, time_of
from llm_lattice_tui.kinds.group.files import CURVE_COLUMNS, LATER_NAMES, CurveFile, read_curve
from llm_lattice_tui.kinds.group.force import Force, fit_force, is_whole
from llm_lattice_tui.kinds.group.logged import logged_curves
from llm_lattice_tui.kinds.group.settings import GroupSettings
from llm_lattice_tui.preset.grid import MAX_GROUP
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.stats.agreement import SPIN_LABELS
from llm_lattice_tui.stats.estimate import Caveat, Estimates
from llm_lattice_tui.study.fits import FitOptions, LogFiles, LogFit
from llm_lattice_tui.tables.sheets import Sheet

SWEEP_LIMIT = GroupSettings.DEFAULTS["run"]["sweeps"]


@dataclass(frozen=True)
class FittedGroups(LogFit):
    """The majority force, tipping shares and consensus times of one model on one topic."""

    kind = "group"

    groups: Groups
    topic: str | None = None

    def recording(self) -> Recording:
        curves = logged_curves(self.groups.forces, self.path)
        log = self.origin(curves.temperatures, curves.remarks)
        return Recording.of_log(log, self.name, SPIN_LABELS, curves.measured)

    def estimates(self) -> Estimates:
        return self.groups.estimates()

    def settings(self) -> dict[str, Any]:
        return {"topic": self.topic}


@dataclass
class _Study:
    """The rows of one model on one topic, by file."""

    rows: dict[Path, pl.DataFrame] = field(default_factory=dict)
    caveats: list[Caveat] = field(default_factory=list)

    def add(self, path: Path, rows: pl.DataFrame, empty_rows: str | None) -> None:
        same_name = (other for other in self.rows if other.name == path.name)
        if original := next((other for other in same_name if self.rows[other].equals(rows)), None):
            # Pooling a copy would make its errors too small.
            folders = " and ".join(each.parent.name for each in (original, path))
            message = f"A file in both {folders} counts once: {path.name}."
            self.caveats.append(Caveat("copied-file", printable(message)))
            return
        self.rows[path] = rows
        if empty_rows:
            self.caveats.append(Caveat("empty-row", empty_rows))

    def overlaps(self, *, across_folders: bool = False) -> bool:
        """Return whether two files, or two folders, hold the same kind of rows at one place."""
        owners = defaultdict(set)
        for path, rows in self.rows.items() if len(self.rows) > 1 else ():
            for place in rows.select("size", "temperature", pl.col("m").is_null()).unique().rows():
                owners[place].add(path.parent if across_folders else path)
        return any(len(each) > 1 for each in owners.values())


class CurveFiles(LogFiles):
    """The adoption curves of groups."""

    NAMES = frozenset({*CURVE_COLUMNS, *LATER_NAMES.values()})
    WHAT, PLACE = "group's curve", 1
    HAS_TEMPERATURE = True

    def __init__(self, options: FitOptions) -> None:
        super().__init__(options)
        self._curves: dict[Path, CurveFile] = {}

    @property
    def own_options(self) -> str:
        return "--samples" if self.options.samples else ""

    def take(self, sheet: Sheet) -> bool:
        if curve := read_curve(sheet, self.options.columns, self.options.samples):
            rows = self.options.with_temperature(sheet.path, curve.rows)
            self._curves[sheet.path] = replace(curve, rows=rows)
        return bool(curve)

    def fits(self, in_trees: Set[Path], progress: Progress) -> list[FittedGroups]:
        return fit_curves(self._curves, in_trees, progress)


LOGS = CurveFiles


def fit_curves(
    files: Mapping[Path, CurveFile], in_trees: Collection[Path], progress: Progress
) -> list[FittedGroups]:
    """Return one fit for each model and topic in the files.

    Files `in_trees` were found in a folder. Where those overlap, each subfolder is taken for an
    experiment of its own.
    """
    studies: dict[tuple[Any, ...], _Study] = defaultdict(_Study)
    for path, file in files.items():
        for key, rows in file.rows.partition_by("model", "topic", as_dict=True).items():
            studies[key].add(path, rows, file.empty_rows)
    named: list[tuple[str, _Study]] = []
    for (model, topic), study in studies.items():
        name = " · ".join(filter(None, [model, topic]))
        if not model and study.overlaps():
            # Files without a model are of one model only if they differ in size or temperature.
            parts = {path: [path] for path in study.rows}
        elif all(path in in_trees for path in study.rows) and study.overlaps(across_folders=True):
            parts = {p.parent: [q for q in study.rows if q.parent == p.parent] for p in study.rows}
        else:
            named.append((name or printable(unpacked_name(next(iter(study.rows))).stem), study))
            continue
        root = os.path.commonpath([each.parent for each in parts])
        for home, paths in parts.items():
            part, where = _Study(), printable(str(home.relative_to(root)))
            for path in paths:
                part.add(path, study.rows[path], files[path].empty_rows)
            where = where if model else where.removesuffix(ending(home))
            named.append((f"{name} ({where})" if name else where, part))
    progress.begin("Fitting", len(named))
    fits = []
    for name, study in named:
        fits.append(_fit(name, study))
        # Worked out here, where the progress is shown.
        fits[-1].estimates()
        progress.advance(1)
    return fits


def _fit(name: str, study: _Study) -> FittedGroups:
    rows = pl.concat(study.rows.values())
    points, forces, extrapolated = [], [], False
    ordered = rows.sort("size", "temperature").partition_by("size", "temperature", as_dict=True)
    for (size, temperature), own in ordered.items():
        exact, times = None, own["time"].drop_nulls().to_list()
        if len(measured := own.drop_nulls("m")):
            curve = _curve(measured)
            force = _force(size, temperature, curve)
            forces.append(force)
            if not force.refused and size and size <= MAX_GROUP and is_whole(curve):
                shuffled = Protocol(shuffle_labels=True)
                exact = time_of(force, size, shuffled, "split")
                extrapolated |= curve.has_open_ends
        if size and (exact or times):
            summary = summarise_runs(times, SWEEP_LIMIT, None) if times else {}
            points.append(Consensus(size, temperature, **summary, log10_exact=exact))
    groups = Groups(points, forces, SWEEP_LIMIT, Protocol(), extrapolated=extrapolated)
    tallies = {
        (f.size, f.temperature): t for f in forces if (t := f.curve.policy.tallies) is not None
    }
    refused = [(each.size, each.temperature) for each in forces if each.refused]
    caveats = study.caveats + unusable_caveats(tallies, refused, "N") + groups.caveats()
    if rows.drop_nulls("m").select("size", "temperature", "m").is_duplicated().any():
        caveats.append(Caveat("pooled", "Rows at the same size, temperature and m were pooled."))
    return FittedGroups(name, [*study.rows], rows["model"][0], caveats, groups, rows["topic"][0])


def _force(size: int | None, temperature: float | None, curve: AdoptionCurve) -> Force:
    """Return the fits of a curve, unless too few of its replies are usable."""
    if curve.policy.tallies is not None and too_few_usable(curve.policy.tallies):
        return Force(size, temperature, curve, refused=True)
    return fit_force(size, temperature, curve)


def _curve(rows: pl.DataFrame) -> AdoptionCurve:
    """Return the adoption curve of the rows, pooling those at the same m."""
    counted = not (rows["n_up"].has_nulls() or rows["n_down"].has_nulls())
    weight = pl.col("n_up") + pl.col("n_down") if counted else pl.col("p").is_not_null()
    tallied = ["n_up", "n_down", "n_invalid"]
    pooled = (
        rows.group_by(pl.col("m").round(9))
        .agg(pl.col(tallied).sum(), p=(pl.col("p") * weight).sum() / weight.sum())
        .sort("m")
    )
    m, p = pooled["m"].to_numpy(), pooled["p"].to_numpy().clip(0, 1)
    if not counted:
        return AdoptionCurve(m, Policy.from_probabilities(p))
    policy = Policy.from_tallies(pooled.select(tallied).to_numpy())
    if policy.p_invalid.mean() > MANY_UNUSABLE:
        # A file's own p may count those as the second label, which would make a bias of them.
        return AdoptionCurve(m, policy)
    return AdoptionCurve(m, replace(policy, logit=log_odds(p, 1 - p)))
