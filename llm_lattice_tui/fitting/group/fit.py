"""β and the critical size from measured adoption curves, with no model and no results folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.analysis.group.consensus import Consensus, Groups, summarise_runs
from llm_lattice_tui.analysis.group.consensus_time import exact_time
from llm_lattice_tui.analysis.group.majority_force import fit_force
from llm_lattice_tui.analysis.results import Estimates
from llm_lattice_tui.fitting.result import Fit
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.physics.policy import Policy, log_odds
from llm_lattice_tui.physics.table import Protocol
from llm_lattice_tui.preset.group import MAX_GROUP, GroupSettings
from llm_lattice_tui.text import printable

SWEEP_LIMIT = GroupSettings.DEFAULTS["run"]["sweeps"]
# A curve must reach this far on both sides before a time is worked out from it.
MIN_REACH = 0.9


@dataclass(frozen=True)
class FittedGroups(Fit):
    """The majority force and consensus times in one model's curves."""

    kind = "group"

    groups: Groups

    def estimates(self) -> Estimates:
        return self.groups.estimates()


def fit_curves(tables: dict[Path, pl.DataFrame]) -> list[FittedGroups]:
    """Return one fit for each model in the tables."""
    rows = pl.concat(
        frame.with_columns(path=pl.lit(printable(str(path)))) for path, frame in tables.items()
    )
    # Files without a model are of one model only if they differ in size or temperature.
    unnamed, place = pl.col("model").is_null(), ["model", "size", "temperature"]
    clash = (unnamed & (pl.col("path").n_unique().over(place) > 1)).any()
    rows = rows.with_columns(alone=pl.when(unnamed & clash).then("path"))
    return [_fit(part) for part in rows.partition_by("model", "alone")]


def _fit(rows: pl.DataFrame) -> FittedGroups:
    points, forces, extrapolated = [], [], False
    ordered = rows.sort("size", "temperature").partition_by("size", "temperature", as_dict=True)
    for (size, temperature), own in ordered.items():
        exact, times = None, own["time"].drop_nulls().to_list()
        if len(measured := own.drop_nulls("m")):
            curve = _curve(measured)
            forces.append(fit_force(size, temperature, curve))
            if size and size <= MAX_GROUP and min(-curve.m[0], curve.m[-1]) >= MIN_REACH:
                exact = exact_time(curve, size, Protocol(shuffle_labels=True), "split")
                extrapolated |= min(-curve.m[0], curve.m[-1]) < 1
        if size and (exact or times):
            summary = summarise_runs(times, SWEEP_LIMIT, None) if times else {}
            points.append(Consensus(size, temperature, **summary, log10_exact=exact))
    groups = Groups(points, forces, SWEEP_LIMIT, Protocol(), extrapolated=extrapolated)
    caveats = groups.caveats()
    if extrapolated:
        message = (
            "The curves stop short of m = ±1 and are taken as level beyond. The exact times, and "
            "the critical size by time, depend steeply on that, and their errors leave it out."
        )
        caveats.append(Caveat("extrapolated", message))
    if rows.drop_nulls("m").select("size", "temperature", "m").is_duplicated().any():
        caveats.append(Caveat("pooled", "Rows at the same size, temperature and m were pooled."))
    paths = [Path(path) for path in rows["path"].unique(maintain_order=True)]
    model = rows["model"][0]
    return FittedGroups(model or paths[0].stem, paths, model, caveats, groups)


def _curve(rows: pl.DataFrame) -> AdoptionCurve:
    """Return the adoption curve of the rows, pooling those at the same m."""
    counted = not (rows["n_up"].has_nulls() or rows["n_down"].has_nulls())
    weight = pl.col("n_up") + pl.col("n_down") if counted else pl.col("p").is_not_null()
    pooled = (
        rows.group_by(pl.col("m").round(9))
        .agg(pl.col("n_up", "n_down").sum(), p=(pl.col("p") * weight).sum() / weight.sum())
        .sort("m")
    )
    p = pooled["p"].to_numpy().clip(0, 1)
    tallies = pooled.select("n_up", "n_down", pl.lit(0, pl.Int64)).to_numpy() if counted else None
    return AdoptionCurve(
        pooled["m"].to_numpy(), Policy(log_odds(p, 1 - p), np.zeros(len(p)), tallies)
    )
