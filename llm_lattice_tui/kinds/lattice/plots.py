"""Every plot of a report on lattices. A new one is a decorated function here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from llm_lattice_tui.crowd.scaling.plots import (
    BINDER_COLLAPSE,
    ORDER_COLLAPSE,
    axis_over,
    binder_collapse,
    binder_of,
    by_sizes,
    growth,
    growth_plot,
    order_collapse,
    order_of,
    over_temperature,
    susceptibility_of,
)
from llm_lattice_tui.crowd.scaling.points import ENTROPY, Point
from llm_lattice_tui.kinds.lattice import coupling_plots
from llm_lattice_tui.kinds.lattice.analysis import LatticeFocus
from llm_lattice_tui.report.plot import CHI, Axis, Curve, Gallery, Plot, floats

MAX_BARS = 60
MAX_TRACES = 5
TRACE_POINTS = 200

PLOTS = Gallery[LatticeFocus]()
COMPARISONS = Gallery[Sequence[LatticeFocus]](like=PLOTS)


def _temperature_axis(*studies: LatticeFocus) -> Axis:
    return axis_over([point for focus in studies for point in focus.findings.points])


def _points(focus: LatticeFocus) -> list[Point]:
    return [point for point in focus.findings.points if point.size == focus.size]


def _series(focus: LatticeFocus, temperatures: list[float]) -> pl.DataFrame:
    folder, key = focus.findings.folder, ["temperature", "replica"]
    here = (pl.col("size") == focus.size) & pl.col("temperature").is_in(temperatures)
    runs = folder.read("runs", here).select(*key, burn_in=pl.col("sweeps") - pl.col("late_sweeps"))
    return folder.read("series", here).join(runs, on=key)


def _named(focus: LatticeFocus) -> str:
    return f"{focus.label} (L = {focus.size})"


@PLOTS.plot(
    "susceptibility",
    "Susceptibility χ",
    "How much the crowd's mean answer fluctuates at each T: it is easiest to steer at the peak, "
    "which grows with the size L only where there is a transition.",
)
def susceptibility(focus: LatticeFocus) -> Plot:
    """Draw the paper's Figures 4 to 6."""
    return susceptibility_of(focus.findings.points)


@PLOTS.plot(
    "couplings",
    "Coupling and field",
    "J̃ is how much agents follow their neighbours and h̃ how much they prefer one label; "
    "cooperation alone orders a lattice only where J̃ passes the critical coupling.",
)
def couplings(focus: LatticeFocus) -> Plot:
    """Draw the paper's Figure 7."""
    return coupling_plots.over_temperature([focus], _temperature_axis(focus))


@PLOTS.plot(
    "order",
    "Order |m|",
    "How far the crowd agrees at each T, from 0 (split evenly) to 1 (unanimous), whether the "
    "cause is cooperation or a shared bias.",
)
def order(focus: LatticeFocus) -> Plot:
    return order_of(focus.findings.points)


@PLOTS.plot(
    "scaling",
    "Scaling of the peak",
    "The peak of χ against the size L, on logarithmic axes: the slope is an effective γ/ν, which "
    "tends to 1.75 for Ising's transition, and is near 0 where there is none.",
)
def scaling(focus: LatticeFocus) -> Plot:
    found = focus.findings.scaling
    even, odd = ([peak for peak in found.peaks if peak.size % 2 == parity] for parity in (0, 1))
    curves = growth("even L", even, found.exponent, 0)
    curves += growth("odd L", odd, found.exponent_odd, 1)
    if found.mismatch:
        curves += growth("within sectors", found.peaks_within, found.exponent_within, 2)
    return growth_plot(curves)


@PLOTS.plot(
    "binder",
    "Binder cumulant",
    "U = 1 − ⟨m⁴⟩/3⟨m²⟩² at each T: the curves of all sizes cross at a critical temperature.",
)
def binder(focus: LatticeFocus) -> Plot:
    return binder_of(focus.findings.points, focus.findings.scaling.critical_temperature)


@PLOTS.plot(*ORDER_COLLAPSE)
def collapse(focus: LatticeFocus) -> Plot:
    return order_collapse(focus.findings.points, focus.findings.scaling)


@PLOTS.plot(*BINDER_COLLAPSE)
def collapse_of_binder(focus: LatticeFocus) -> Plot:
    return binder_collapse(focus.findings.points, focus.findings.scaling)


@PLOTS.plot(
    "plane",
    "Path in (J̃, h̃)",
    "Where the agents stand as T changes: along the line of no bias they only follow each "
    "other, and far from it a shared preference drives them.",
)
def plane(focus: LatticeFocus) -> Plot:
    return coupling_plots.paths([focus])


@PLOTS.plot(
    "distribution",
    "Distribution of m",
    "How often the crowd's mean answer m takes each value after the burn-in; in sector −1 the "
    "labels are flipped, so a bias pushes the two sectors apart.",
)
def distribution(focus: LatticeFocus) -> Plot:
    """Draw the paper's Figure 2."""
    late = _series(focus, [focus.temperature]).filter(pl.col("sweep") > pl.col("burn_in"))
    # Bars hold equally many of the values that m can take, or the plot would show a comb.
    sites = focus.size**2
    width = -(-(sites + 1) // MAX_BARS)
    bars = -(-(sites + 1) // width)
    edges = np.arange(bars + 1) * width - (bars * width - sites - 1) // 2 - 0.5
    edges = 2 * edges / sites - 1
    curves = []
    for sector in (1, -1):
        if len(m := late.filter(sector=sector)["m"]):
            density = np.histogram(m, edges, density=True)[0]
            centres = np.clip((edges[1:] + edges[:-1]) / 2, -1, 1)
            curves.append(Curve(f"sector {sector:+d}", centres, density, style="bars"))
    title = f"P(m) by sector, L = {focus.size}, T = {focus.temperature:.4g}"
    x = Axis("m", limits=(-1.02, 1.02), name="mean answer")
    return Plot(curves, x, Axis("P(m)", limits=(0, None), name="probability density"), title)


@PLOTS.plot(
    "magnetisation",
    "m over time",
    "The mean answer, times the sector's sign and averaged over replicas, as the sweeps go by: "
    "it should be level before the burn-in ends.",
)
def magnetisation(focus: LatticeFocus) -> Plot:
    """Draw the paper's Figure 3. Without the sector's sign, the two sectors would cancel."""
    grid = [point.temperature for point in _points(focus)]
    spread = np.linspace(0, len(grid) - 1, min(len(grid), MAX_TRACES - 1)).round().astype(int)
    shown = sorted({focus.temperature, *(grid[index] for index in spread)})
    series, signed = _series(focus, shown), pl.col("sector") * pl.col("m")
    curves = []
    for temperature in shown:
        runs = series.filter(temperature=temperature)
        trace = (
            runs.group_by("sweep")
            .agg(mean=signed.mean(), spread=signed.std(), runs=pl.len())
            .filter(runs=runs["replica"].n_unique())
            .sort("sweep")
        )
        # Evenly on the logarithmic axis, where the approach to the steady state shows.
        kept = np.unique(np.geomspace(1, max(1, len(trace)), TRACE_POINTS).round().astype(int)) - 1
        sweep, mean, sigma = (
            floats(trace[name].to_numpy()) for name in ("sweep", "mean", "spread")
        )
        if len(trace):
            label = f"T = {temperature:.3g}"
            curves.append(Curve(label, sweep[kept], mean[kept], sigma[kept], style="band"))
    title = f"m(t) over replicas, L = {focus.size}"
    y = Axis("sector·m", limits=(None, 1.03), name="signed mean,")
    return Plot(curves, Axis("sweep", log=True), y, title, "σ is the scatter of single replicas.")


@PLOTS.plot(
    "autocorrelation",
    "Autocorrelation τ",
    "How many sweeps the crowd takes to forget its state; a run must be many times longer for "
    "its error bars to hold.",
)
def autocorrelation(focus: LatticeFocus) -> Plot:
    y = Axis("τ (sweeps)", log=True, name="autocorrelation time")
    plot = by_sizes(focus.findings.points, "tau", y, "Autocorrelation time")
    if any(point.tau_withheld for point in focus.findings.points):
        return replace(plot, caption="The longest times are missing, as the runs were too short.")
    return plot


@PLOTS.plot(
    "sectors",
    "Parts of χ",
    "χ split into real fluctuation within a sector, and the mere difference between the "
    "sectors, which can fake an exponent near 2.",
)
def sectors(focus: LatticeFocus) -> Plot:
    parts = {"within sectors": "chi_within", "between sectors": "chi_between"}
    curves = [over_temperature(label, _points(focus), name) for label, name in parts.items()]
    return Plot(curves, _temperature_axis(focus), CHI, f"Parts of χ, L = {focus.size}")


@PLOTS.plot(
    "entropy",
    "Entropy production",
    "How far the crowd is from equilibrium at each T: it is zero for agents that obey detailed "
    "balance, as Ising's do.",
)
def entropy(focus: LatticeFocus) -> Plot:
    y = Axis("entropy per update (nats)", marks={"equilibrium": 0}, reach=(1e-3,))
    return by_sizes(focus.findings.points, ENTROPY, y, "Entropy production")


@COMPARISONS.plot("susceptibility")
def compare_susceptibility(studies: Sequence[LatticeFocus]) -> Plot:
    curves = [over_temperature(_named(focus), _points(focus), "chi_abs") for focus in studies]
    return Plot(curves, _temperature_axis(*studies), CHI, "Susceptibility")


@COMPARISONS.plot("scaling")
def compare_scaling(studies: Sequence[LatticeFocus]) -> Plot:
    curves = []
    for colour, focus in enumerate(studies):
        found = focus.findings.scaling
        curves += growth(focus.label, found.peaks, found.exponent, colour)
    return growth_plot(curves)


@COMPARISONS.plot("couplings")
def compare_couplings(studies: Sequence[LatticeFocus]) -> Plot:
    return coupling_plots.over_temperature(studies, _temperature_axis(*studies))


@COMPARISONS.plot("plane")
def compare_planes(studies: Sequence[LatticeFocus]) -> Plot:
    return coupling_plots.paths(studies)
