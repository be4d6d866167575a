"""The observables of the lattice paper's section II.3, at each size and temperature."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from llm_lattice_tui.agents.recording import is_slight, logit_jitter
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.crowd.scaling.windows import (
    LateWindow,
    RunRow,
    SeriesReader,
    agents_in,
    examine,
    read_windows,
)
from llm_lattice_tui.report.kind import places_at
from llm_lattice_tui.stats.estimate import (
    POINT,
    Caveat,
    Estimate,
    columns,
    mean_over_replicas,
    places,
    student,
)

MOMENTS = ["m", "abs_m", "m2", "m4"]
ENTROPY = "entropy_production"
OBSERVABLES = [*MOMENTS, "sector_m", "chi", "chi_abs", "chi_within", "chi_between", "binder"]
# What measures fluctuation, and so is far off unless the runs sample one steady state.
FLUCTUATIONS = ["chi", "chi_abs", "chi_within", "chi_between", "binder"]
# A late window shorter than this many τ is a short run.
SHORT_TAUS = 25
# χ about the common mean of windows that together span n of τ is too low by a share of 1/n.
POOLED_TAUS = 50
# τ itself is given only where the window spans this many of it, as in emcee.
TRUSTED_TAUS = 50
# Blocks of one run stand in for replicas only if each is this many τ long, and there are enough.
BLOCK_TAUS = 10
MIN_BLOCKS, MAX_BLOCKS = 3, 16
# An error this large against its value means that a single run makes up most of it.
ONE_RUN_ERROR = 0.6


@dataclass(frozen=True)
class Point:
    size: int
    temperature: float
    replicas: int
    # By name, with "tau" and ENTROPY. One that the data cannot support is absent.
    estimates: dict[str, Estimate]
    short: bool
    # Replicas sit in different long-lived states, such as stripes after a cold random start.
    stuck: bool
    # The start of the late window differs from its rest, so the burn-in was too short.
    unsettled: bool
    # |m| varies, but the window is too short to give τ.
    tau_withheld: bool
    # The runs are short, and so few that even together they cannot give χ.
    too_short: bool = False

    @property
    def place(self) -> tuple[int, float]:
        return self.size, self.temperature

    @property
    def settled(self) -> bool:
        """Return whether χ here can be the peak: the runs settled, and no one run makes it."""
        if self.stuck or self.unsettled or self.too_short:
            return False
        chi = self.estimates.get("chi_abs")
        return not (chi and (chi.noise or 0) > ONE_RUN_ERROR * chi.value)

    @property
    def chi(self) -> float:
        """χ|m| where it can be the peak, and else 0."""
        return (
            self.estimates["chi_abs"].value if "chi_abs" in self.estimates and self.settled else 0
        )

    @property
    def sectors_differ(self) -> bool:
        """Return whether χ|m| mostly measures a real difference between the sectors' |m|."""
        if self.stuck or not (between := self.estimates.get("chi_between")):
            return False
        # χ between goes as the difference squared, so 2σ here is 4σ in the difference.
        return between.value > max(self.estimates["chi_within"].value, 2 * (between.noise or 0))

    def with_each(self, change: Callable[[Estimate], Estimate]) -> "Point":
        """Return the point with each estimate changed."""
        return replace(self, estimates={k: change(each) for k, each in self.estimates.items()})

    def row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"size": self.size, "temperature": self.temperature}
        for name in (*OBSERVABLES, "tau", ENTROPY):
            row |= columns(name, self.estimates.get(name))
        return row | {"replicas": self.replicas}


def estimate_points(runs: pl.DataFrame, shifts: pl.DataFrame, series: SeriesReader) -> list[Point]:
    """Return the averages over sweeps and then replicas, with a jackknife within each sector."""
    shifted, points = shifts_by_point(runs, shifts), []
    copies = shifts["shift"].n_unique() if shifted else 0
    for of_size in runs.sort(*POINT, "replica").partition_by("size"):
        windows = read_windows(of_size, series)
        for place, own in of_size.partition_by(POINT, as_dict=True).items():
            late = windows.get(place[1], [])
            points.append(_point(own.to_dicts(), late, shifted.get(place), copies))
    return points


def moved_by_jitter(point: Point) -> bool:
    """Return whether the jitter of log-probabilities would widen the point's error bars.

    By linear response, a jitter j of the logits moves the order by up to 0.3 j N var(m). That is
    negligible beside the noise of a short run.
    """
    jitter = logit_jitter(point.temperature)
    if not is_slight(jitter):
        return True
    order, chi = point.estimates["abs_m"], point.estimates.get("chi_within")
    if not (chi and order.noise):
        return False
    return 0.3 * jitter * point.temperature * chi.value > order.noise / 2


def without_errors(points: list[Point], lacking: Collection[tuple[int, float]]) -> list[Point]:
    """Return the points, with no error bars at the places whose runs lack their repeats."""

    def bare(estimate: Estimate) -> Estimate:
        return Estimate(estimate.value, None)

    return [point.with_each(bare) if point.place in lacking else point for point in points]


def shifts_by_point(runs: pl.DataFrame, shifts: pl.DataFrame) -> dict[Any, pl.DataFrame]:
    """Return the repeats under shifted copies, at each point where every run has them."""
    lacking = runs.join(shifts, on=[*POINT, "replica"], how="anti")
    whole = shifts.join(lacking, on=POINT, how="anti")
    return whole.sort("shift", "replica").partition_by(POINT, as_dict=True)


def _point(
    runs: list[RunRow], windows: list[LateWindow], shifted: pl.DataFrame | None, copies: int
) -> Point:
    size, temperature = runs[0]["size"], runs[0]["temperature"]
    sectors = sorted({run["sector"] for run in runs})
    samples = [
        np.array([[run[name] for name in MOMENTS] for run in runs if run["sector"] == sector])
        for sector in sectors
    ]
    means = np.array([sample.mean(axis=0) for sample in samples])
    weights = np.array([len(sample) for sample in samples]) / len(runs)
    scale = agents_in(runs[0]) / temperature if temperature else np.nan

    def observe(by_sector: Floats) -> Floats:
        return _observables(by_sector, weights, np.array(sectors), scale)

    values = observe(means)
    tau, unsettled = examine(runs, windows)
    window_of = {each.run["sector"]: each for each in windows}
    units = [
        sample if len(sample) > 1 else _blocks(window_of.get(sector), tau)
        for sector, sample in zip(sectors, samples, strict=True)
    ]
    noise = np.full(len(values), np.nan)
    if all(len(each) > 1 for each in units):
        variance = np.zeros(len(values))
        for index, each in enumerate(units):
            left_out = np.repeat(means[None], len(each), axis=0)
            left_out[:, index] -= (each - each.mean(axis=0)) / (len(each) - 1)
            variance += (len(each) - 1) * (observe(left_out) - values).var(axis=0)
        noise = np.sqrt(variance) * student(sum(len(each) - 1 for each in units))
    # Scaling combines points copy by copy, so one without repeats stays put under each.
    moved = np.zeros((copies, len(values)))
    if shifted is not None:
        by_run = shifted.select(MOMENTS).to_numpy().reshape(-1, len(runs), len(MOMENTS))
        member = np.array([[run["sector"] == sector for run in runs] for sector in sectors])
        moved = observe((member / member.sum(axis=1, keepdims=True)) @ by_run) - values
    estimates = {
        name: Estimate(float(value), float(sigma) if np.isfinite(sigma) else None, shift)
        for name, value, sigma, shift in zip(OBSERVABLES, values, noise, moved.T, strict=True)
        if np.isfinite(value) and np.isfinite(shift).all()
    }
    spanned = float(np.mean([run["late_sweeps"] for run in runs])) / (tau.value if tau else 1)
    short, stuck = spanned < SHORT_TAUS, _is_stuck(runs, samples)
    if tau and spanned >= TRUSTED_TAUS and not (stuck or unsettled):
        estimates["tau"] = tau
    withheld = tau is not None and spanned < TRUSTED_TAUS
    if not unsettled and (entropy := _entropy(runs, shifted)):
        estimates[ENTROPY] = entropy
    too_short = short and spanned * len(runs) < POOLED_TAUS
    if stuck or unsettled or too_short:
        estimates = {name: each for name, each in estimates.items() if name not in FLUCTUATIONS}
    return Point(
        size, temperature, len(runs), estimates, short, stuck, unsettled, withheld, too_short
    )


def _entropy(runs: list[RunRow], shifted: pl.DataFrame | None) -> Estimate | None:
    """Return the entropy production, less what the policy's noise adds."""
    values = np.array([run[ENTROPY] for run in runs], dtype=np.float64)
    if not np.isfinite(values).all():
        return None
    mean = mean_over_replicas(values)
    copies = np.empty(0) if shifted is None else shifted[ENTROPY].to_numpy()
    shifts = copies.reshape(-1, len(values)).mean(axis=1) - mean.value
    # Noise breaks detailed balance, so it adds entropy: as much to the policy as to its copies.
    excess = float(shifts.mean()) if len(shifts) and np.isfinite(shifts).all() else 0.0
    return replace(mean, value=mean.value - excess, shifts=shifts)


def _observables(by_sector: Floats, weights: Floats, sectors: Floats, scale: float) -> Floats:
    """Return [..., observable] from moments by [..., sector, moment]."""
    m, abs_m, m2, m4 = np.moveaxis(np.einsum("...sm,s->...m", by_sector, weights), -1, 0)
    between = (by_sector[..., 1] - abs_m[..., None]) ** 2 @ weights
    # Rounding can leave the variance of a frozen lattice a hair below zero.
    variance = np.maximum(m2 - abs_m**2, between)
    with np.errstate(divide="ignore", invalid="ignore"):
        binder = 1 - m4 / (3 * m2**2)
    chis = [scale * each for each in (np.maximum(m2 - m**2, 0), variance, variance - between)]
    sector_m = by_sector[..., 0] @ (weights * sectors)
    return np.stack([m, abs_m, m2, m4, sector_m, *chis, scale * between, binder], axis=-1)


def _is_stuck(runs: list[RunRow], samples: list[Floats]) -> bool:
    """Return whether the replicas disagree far more than each of them fluctuates."""
    within = np.mean([run["m2"] - run["abs_m"] ** 2 for run in runs])
    among = np.mean([sample[:, 1].var() for sample in samples])
    return bool(among > max(within / 2, 1e-12))


def _blocks(window: LateWindow | None, tau: Estimate | None) -> Floats:
    """Return a lone run's moments over long blocks of time, or none if it is too short."""
    if window:
        longest = max(window.run["tau"] or 1, tau.value if tau else 1)
        m, sweeps = window.m, window.run["late_sweeps"]
        count = min(MAX_BLOCKS, len(m), int(sweeps / (BLOCK_TAUS * longest)))
        if count >= MIN_BLOCKS:
            powers = np.stack([m, np.abs(m), m**2, m**4], axis=1)
            return np.array([part.mean(axis=0) for part in np.array_split(powers, count)])
    return np.empty((0, len(MOMENTS)))


def main_size(points: list[Point]) -> int:
    """Return the largest of the sizes that have the most temperatures, or 0 without points."""
    sizes = [point.size for point in points]
    return max(sizes, key=lambda size: (sizes.count(size), size), default=0)


def point_caveats(points: list[Point], symbol: str = "L") -> list[Caveat]:
    checks: list[tuple[str, Callable[[Point], bool], str]] = [
        (
            "unsettled",
            lambda point: point.unsettled,
            "the crowd was still settling when the measurement began, so χ, the Binder cumulant, "
            "τ and the entropy production are withheld. Raise run.burn_in or run.sweeps",
        ),
        (
            "short-run",
            lambda point: point.too_short and not (point.stuck or point.unsettled),
            "the runs are short against their autocorrelation time, so χ, the Binder cumulant and "
            'τ are withheld. Use more sweeps, or run.sweeps = "auto"',
        ),
        (
            "short-run",
            lambda point: point.stuck,
            "replicas had not reached the same state, so χ, the Binder cumulant and τ are "
            'withheld. Use many more sweeps or, when cold, run.start = "up"',
        ),
        (
            "no-tau",
            lambda point: (
                point.tau_withheld and not (point.too_short or point.stuck or point.unsettled)
            ),
            f"τ is left out, since the late window spans fewer than {TRUSTED_TAUS} of it. Use "
            "more sweeps if you need it",
        ),
        (
            "sector-mismatch",
            lambda point: point.sectors_differ,
            "the two sectors settle at different |m|, and that gap makes up most of χ|m|. It "
            "grows as L² without any cooperation; read χ within the sectors instead",
        ),
        (
            "few-replicas",
            lambda point: point.estimates["m"].noise is None,
            "a sector has one run, too short to give an error bar. Use more replicas or sweeps",
        ),
        (
            "no-entropy",
            lambda point: ENTROPY not in point.estimates and not point.unsettled,
            "there is no entropy production: it needs a policy, which live mode lacks, and is "
            "infinite where a probability of 0 or 1 makes a change irreversible",
        ),
        (
            "zero-temperature",
            lambda point: not point.temperature,
            "χ divides by T, so it is left out",
        ),
    ]
    return [
        Caveat(code, f"At {places(found, symbol)}, {message}.")
        for code, applies, message in checks
        if (found := [point.place for point in points if applies(point)])
    ]


def place_among(
    points: Sequence[Point], label: str, symbol: str, size: int, temperature: float | None
) -> tuple[int, float]:
    """Return the point of this size at this temperature, by default at its largest χ."""
    chis = {(point.size, point.temperature): point.chi for point in points}
    return max(places_at([*chis], label, symbol, size, temperature), key=chis.__getitem__)
