"""What the late windows of a point's runs show: τ, and whether the runs had settled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.stats.autocorrelation import WINDOW, mean_correction, pooled_time
from llm_lattice_tui.stats.estimate import Estimate, student

# Only the first runs of each point are read, so that memory does not grow with the replicas.
MAX_RUNS = 32
# A thinned series resolves τ only if τ is at least this many of its steps.
RESOLVED_STEPS = 5
# The chance that one comparison of a settled window's start with its rest raises the alarm.
FALSE_ALARM = 1e-7
# The starts that are tried have 1, 2, 4, … points, up to this share of the window.
LONGEST_START = 1 / 4
# A start is harmless if it adds less than this share to the variance of |m|, and so to χ.
HARMLESS = 0.02
# A start that thinning has hidden shows as a variance this many times that of the series,
# and larger by more than so many lone flips would add.
HIDDEN_RATIO, HIDDEN_FLIPS = 1.5, 20

# One row of the table of runs.
RunRow = dict[str, Any]
# Gives the rows of the series table that meet a condition.
SeriesReader = Callable[[pl.Expr], pl.DataFrame]


@dataclass(frozen=True)
class LateWindow:
    """The stored m of one run after its burn-in, at every `stride`-th sweep."""

    run: RunRow
    m: Floats
    stride: int

    def abs_m(self, stride: int) -> Floats:
        """Return |m| at a stride that is a multiple of the window's own."""
        return np.abs(self.m[:: stride // self.stride])


def agents_in(run: RunRow) -> int:
    """Return the agents of a run. Only a square lattice's row leaves them out."""
    return int(run.get("agents", run["size"] ** 2))


def read_windows(runs: pl.DataFrame, series: SeriesReader) -> dict[float, list[LateWindow]]:
    """Return the late windows of some runs of one size, by temperature."""
    key = ["temperature", "replica"]
    runs = runs.filter(pl.col("replica").rank().over("temperature") <= MAX_RUNS)
    wanted = pl.col("replica").is_in(runs["replica"].unique().to_list())
    rows = series(wanted & (pl.col("size") == runs["size"][0]))
    stored = rows.select(*key, "sweep", "m").partition_by(key, as_dict=True, include_key=False)
    windows: dict[float, list[LateWindow]] = {}
    for run in runs.iter_rows(named=True):
        if (own := stored.get((run["temperature"], run["replica"]))) is None:
            continue
        sweeps, m = own["sweep"].to_numpy(), own["m"].to_numpy()
        order = np.argsort(sweeps, kind="stable")
        late = order[sweeps[order] > run["sweeps"] - run["late_sweeps"]]
        if len(late):
            window = LateWindow(run, m[late].astype(np.float64), int(sweeps.min()))
            windows.setdefault(run["temperature"], []).append(window)
    return windows


def examine(runs: list[RunRow], windows: list[LateWindow]) -> tuple[Estimate | None, bool]:
    """Return τ in sweeps, however short the windows, and whether their start is unsettled."""
    if not windows:
        return _stored_time(runs), False
    stride = max(each.stride for each in windows)
    sectors = [
        [each.abs_m(stride) for each in windows if each.run["sector"] == sector]
        for sector in sorted({each.run["sector"] for each in windows})
    ]
    steps, flip = pooled_time(sectors), 2 / agents_in(runs[0])
    unsettled = all(_hides_its_start(each, flip) for each in windows)
    if steps is None:
        return _stored_time(runs), unsettled
    unsettled = unsettled or start_differs(sectors, steps.value, flip)
    if stride > 1 and steps.value < RESOLVED_STEPS:
        return _stored_time(runs), unsettled
    return Estimate(stride * steps.value, stride * (steps.noise or 0)), unsettled


def _stored_time(runs: list[RunRow]) -> Estimate | None:
    """Return τ from the runs' own, which saw every sweep, weighted by variance as in pooling."""
    if not (runs := [run for run in runs if run["tau"] is not None]):
        return None
    taus, lengths = (np.array([run[name] for run in runs]) for name in ("tau", "late_sweeps"))
    weights = np.array([max(_variance(run), np.finfo(float).tiny) for run in runs])
    mean = float(np.average(taus, weights=weights))
    terms = 2 * WINDOW * mean + 1
    tau = mean * mean_correction(terms, lengths.mean())
    if len(runs) == 1:
        return Estimate(tau, tau * float(np.sqrt(2 * terms / lengths[0])))
    scatter = (weights / weights.mean() * (taus - mean)).std(ddof=1) / np.sqrt(len(runs))
    return Estimate(tau, float(scatter * student(len(runs) - 1)))


def start_differs(sectors: list[list[Floats]], tau: float, flip: float) -> bool:
    """Return whether the series start far from where their second halves lie.

    This is Geweke's test, on starts of several lengths. A rare swing can fall at the start of one
    run, so most runs must show the difference, and by more than one agent's `flip`.
    """
    from scipy.special import stdtrit

    series: list[Floats] = []
    for sector in sectors:
        level = np.concatenate([each[len(each) // 2 :] for each in sector]).mean()
        series += [each - level for each in sector]
    rests = [each[len(each) // 2 :] for each in series]
    count, rest_points = len(series), sum(map(len, rests))
    variance = sum(float(rest @ rest) for rest in rests) / rest_points
    shortest = min(map(len, series))
    sums = np.cumsum([each[: int(LONGEST_START * shortest)] for each in series], axis=1)
    for length in 2 ** np.arange(sums.shape[1].bit_length()):
        starts = sums[:, length - 1] / length
        starts = np.sort(starts * np.sign(starts.sum()))
        gap = min(starts.mean(), starts[(count - 1) // 2])
        degrees = rest_points / max(length, tau) - len(sectors)
        if gap <= flip or degrees < 1 or gap**2 * length / shortest < HARMLESS * variance:
            continue
        stretches = np.concatenate(
            [rest[: len(rest) // length * length].reshape(-1, length).mean(1) for rest in rests]
        )
        spread = np.mean(stretches**2) * (1 + len(sectors) / degrees)
        sigma = np.sqrt(spread * (1 / count + 1 / degrees))
        # The swings of an ordered crowd are far from Gaussian, which matters with one or two runs.
        unmatched = count * gap > 2 * np.abs(stretches).max()
        if unmatched and gap > -stdtrit(degrees, FALSE_ALARM / 2) * sigma:
            return True
    return False


def _hides_its_start(window: LateWindow, flip: float) -> bool:
    """Return whether the run varied far more before its first stored sweep than after it."""
    if window.run["sweeps"] - window.run["late_sweeps"] >= window.stride - 1:
        return False
    seen = np.abs(window.m).var() + HIDDEN_FLIPS * flip**2 / len(window.m)
    return bool(_variance(window.run) > HIDDEN_RATIO * seen)


def _variance(run: RunRow) -> float:
    return float(run["m2"] - run["abs_m"] ** 2)
