"""The plots of a report on groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from llm_lattice_tui.agents.rules import curie_weiss
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.group.analysis import GroupFocus
from llm_lattice_tui.kinds.group.chains import log10_mean_time
from llm_lattice_tui.kinds.group.consensus import Groups
from llm_lattice_tui.kinds.group.force import Force, adoption
from llm_lattice_tui.kinds.group.tipping_report import chances, compare_chances, shares_by_size
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.report.plot import Axis, Curve, Gallery, Plot, floats, split

MAX_DOTS = 41
M = np.linspace(-1, 1, 101)
OPINION = Axis("m", name="others' mean opinion")
Named = Sequence[tuple[str, Force]]
# The paper shows the spread of the consensus level at this time.
SPREAD_AT = 10
MAX_TIMES = 400
SHARE = (0, 1.02)
SIZE = Axis("N", log=True, name="group size")
PLOTS = Gallery[GroupFocus]()
COMPARISONS = Gallery[Sequence[GroupFocus]](like=PLOTS)


def _probability(label: str) -> Axis:
    return Axis(label, limits=(-0.02, 1.02), name="probability")


def _dots(label: str, force: Force, colour: int, *, shuffled: bool) -> Curve:
    curve = force.curve.shuffled() if shuffled else force.curve
    p, err = curve.policy.p_up, curve.p_err
    kept = slice(None, None, -(-len(p) // MAX_DOTS) or 1)
    return Curve(
        label,
        curve.m[kept],
        p[kept],
        None if err is None else err[kept],
        style="points",
        colour=colour,
    )


def with_fits(forces: Named, shuffled: Sequence[bool], title: str) -> Plot:
    """Return the curves, each with its fit of β unless that is poor."""
    curves = []
    for colour, ((label, force), swapped) in enumerate(zip(forces, shuffled, strict=True)):
        name = f"{label}: β = {force.beta}" if force.beta else label
        if force.literal and not force.beta:
            name = f"{label}: far from a tanh"
        curves.append(_dots(name, force, colour, shuffled=swapped))
        if force.beta:
            curves.append(Curve("", M, adoption(M, force.beta.value), style="fit", colour=colour))
    return Plot(curves, OPINION, _probability("P(m)"), title)


def rescaled(forces: Named) -> Plot:
    """Return the curves against βm, with the one line on which they should fall."""
    curves = []
    for colour, (label, force) in enumerate(forces):
        if force.beta:
            dots = _dots(label, force, colour, shuffled=True)
            curves.append(replace(dots, x=dots.x * force.beta.value))
    if curves:
        reach = max(1, *(np.abs(curve.x).max() for curve in curves)) * M
        curves.append(Curve("½[tanh m̃ + 1]", reach, adoption(reach, 1), style="fit", colour=6))
    x = Axis("m̃ = βm", name="rescaled opinion")
    return Plot(curves, x, _probability("P"), "Rescaled adoption")


def unshuffled(forces: Named) -> Plot:
    """Return the curves as the labels were printed, each with its fit that allows a bias."""
    curves = []
    for colour, (label, force) in enumerate(forces):
        if force.bias and force.beta_with_bias:
            fit = adoption(M, force.beta_with_bias.value, force.bias.value)
            curves.append(_dots(f"{label}: bias {force.bias}", force, colour, shuffled=False))
            curves.append(Curve("", M, fit, style="fit", colour=colour))
        elif force.literal:
            curves.append(_dots(f"{label}: far from a tanh", force, colour, shuffled=False))
    return Plot(curves, OPINION, _probability("P(first label)"), "Without shuffling")


def _levels(focus: GroupFocus, size: int | None, times: Floats) -> Floats:
    """Return |m| by [replica, time]. A group that has agreed stays so."""
    if not focus.folder:
        return np.empty((0, len(times)))
    here = (pl.col("size") == size) & (pl.col("temperature") == focus.temperature)
    ends = dict(focus.folder.read("runs", here).select("replica", "consensus_time").iter_rows())
    rows = []
    for (replica,), run in focus.folder.read("series", here).sort("sweep").group_by("replica"):
        level = np.interp(times, run["sweep"], run["m"].abs())
        rows.append(
            np.where(times >= (np.inf if ends[replica] is None else ends[replica]), 1, level)
        )
    return np.array(rows).reshape(-1, len(times))


def _level_curve(label: str, focus: GroupFocus, size: int | None) -> Curve:
    times = np.unique(np.geomspace(1, focus.groups.limit, MAX_TIMES).round())
    levels = _levels(focus, size, times)
    if not len(levels):
        return Curve(label, floats([]), floats([]))
    return Curve(label, times, levels.mean(axis=0), levels.std(axis=0), style="band")


def _level_plot(curves: list[Curve], title: str) -> Plot:
    x, y = Axis("t (sweeps)", log=True, name="time"), Axis("consensus |m|", limits=SHARE)
    return Plot(curves, x, y, title, "σ is the scatter of single replicas.")


def _by_size(focus: GroupFocus) -> Named:
    return [(f"N = {each.size or '?'}", each) for each in focus.forces]


def _at(temperature: float | None) -> str:
    """Return the end of a title. Other people's curves may lack a temperature."""
    return "" if temperature is None else f", T = {temperature:.4g}"


def _temperature(temperature: float | None) -> str:
    return "T not given" if temperature is None else f"T = {temperature:.3g}"


def _force_curve(label: str, forces: Sequence[Force]) -> Curve:
    values, errors = split([each.beta if each.size else None for each in forces])
    return Curve(label, floats([each.size for each in forces]), values, errors, style="path")


def force_plot(curves: list[Curve]) -> Plot:
    return Plot(
        curves,
        SIZE,
        Axis("β", marks={"β = 1": 1}, reach=(0,), name="majority force"),
        "Majority force",
    )


def consensus_times(groups: Groups, temperature: float | None = None) -> Plot:
    """Draw the paper's Figure 3, left, in logarithms, since exact times can pass any float."""
    temperature = temperature if temperature is not None else next(iter(groups.temperatures), None)
    points = [each for each in groups.points if each.temperature == temperature]
    sizes, (times, errors) = floats([p.size for p in points]), split([p.time for p in points])
    with np.errstate(divide="ignore", invalid="ignore"):
        logs, bounds = np.log10(times), np.log10(floats([each.time_lower for each in points]))
        errors = errors / times / np.log(10)
    exact = split([each.log10_exact for each in points])
    curves = [
        Curve("exact, from the curve", sizes, exact[0], exact[1], style="band", colour=0),
        Curve("runs", sizes, logs, errors, style="points", colour=1),
        Curve("censored runs", sizes, bounds, style="bounds", colour=1),
    ]
    forces = [each.beta for each in groups.forces if each.temperature == temperature and each.beta]
    if forces and not groups.flips:
        beta = forces[0].value
        tables = (Table.of(curie_weiss(each.size, beta, 0), Protocol()) for each in points)
        reference = floats([log10_mean_time(table, "split") for table in tables])
        curves.append(
            Curve(f"Curie-Weiss, β = {beta:.3g}", sizes, reference, style="fit", colour=2)
        )
    y = Axis("log₁₀ time (sweeps)", marks={"time limit": float(np.log10(groups.limit))})
    return Plot(curves, SIZE, y, f"Time to consensus{_at(temperature)}")


def _focused(studies: Sequence[GroupFocus]) -> list[tuple[GroupFocus, tuple[str, Force]]]:
    """Return each study with its force, named by the size and temperature that set it apart."""
    sizes, temperatures = {each.size for each in studies}, {each.temperature for each in studies}
    named = []
    for each in studies:
        place = [f"N = {each.size}"] if len(sizes) > 1 else []
        if len(temperatures) > 1 and each.temperature is not None:
            place.append(f"T = {each.temperature:.3g}")
        if each.force:
            label = f"{each.label} ({', '.join(place)})" if place else each.label
            named.append((each, (label, each.force)))
    return named


@PLOTS.plot(
    "adoption",
    "Adoption",
    "The chance that an agent answers +1 against the mean opinion m of the others, with the fit "
    "½[tanh βm + 1] whose steepness β is the majority force.",
)
def adoption_curves(focus: GroupFocus) -> Plot:
    """Draw the paper's Figure 1, right, with the labels shuffled if the study shuffles them."""
    forces = _by_size(focus)
    return with_fits(
        forces, [focus.groups.shuffled] * len(forces), f"Adoption{_at(focus.temperature)}"
    )


@PLOTS.plot(
    "force",
    "Majority force β",
    "β against the group's size N: above 1 a group tends to consensus, and below 1 it gets "
    "there only by chance.",
)
def force(focus: GroupFocus) -> Plot:
    """Draw the paper's Figure 2, right."""
    groups = focus.groups
    own = {t: [f for f in groups.forces if f.temperature == t] for t in groups.temperatures}
    return force_plot([_force_curve(_temperature(t), forces) for t, forces in own.items()])


@PLOTS.plot(
    "time",
    "Time to consensus",
    "The mean number of sweeps until all agree, as a power of ten; ▲ is a lower bound, where "
    "runs met the time limit.",
)
def time(focus: GroupFocus) -> Plot:
    return consensus_times(focus.groups, focus.temperature)


@PLOTS.plot(
    "level",
    "Consensus level",
    "|m| over time, averaged over replicas: 0 is an even split, and 1 is consensus.",
)
def level(focus: GroupFocus) -> Plot:
    """Draw the paper's Figure 1, left, with ±1σ over replicas."""
    curves = [_level_curve(f"N = {each.size}", focus, each.size) for each in focus.forces]
    return _level_plot(curves, f"Consensus level{_at(focus.temperature)}")


@PLOTS.plot(
    "spread",
    "Spread of consensus",
    "How much the replicas' consensus levels differ at one early time, for each size N.",
)
def spread(focus: GroupFocus) -> Plot:
    """Draw the box plots of the paper's Figure 1, as quantiles by size."""
    if not focus.folder:
        return Plot([])
    time = min(SPREAD_AT, focus.groups.limit)
    levels = {each.size: _levels(focus, each.size, floats([time])) for each in focus.forces}
    sizes = floats(list(levels))
    lowest, lower, median, upper, highest = np.array(
        [np.quantile(each, [0, 0.25, 0.5, 0.75, 1]) for each in levels.values()]
    ).T
    curves = [
        Curve("median", sizes, median, colour=0),
        *(
            Curve(name, sizes, y, dashed=True, colour=1)
            for name, y in (("quartiles", lower), ("", upper))
        ),
        *(
            Curve(name, sizes, y, style="points", colour=2)
            for name, y in (("range", lowest), ("", highest))
        ),
    ]
    return Plot(
        curves, SIZE, Axis("consensus |m|", limits=(-0.02, 1.02)), f"Spread at t = {time:g}"
    )


@PLOTS.plot(
    "collapse",
    "Rescaled adoption",
    "Each adoption curve against βm: all fall on one line if β alone describes them.",
)
def collapse(focus: GroupFocus) -> Plot:
    return rescaled(_by_size(focus))


@PLOTS.plot(
    "bias",
    "Bias",
    "The adoption curve without shuffling the labels: its shift along m is the model's "
    "preference for one label, which shuffling hides.",
)
def bias(focus: GroupFocus) -> Plot:
    """Draw the paper's Figure 4, left: the curve that shuffling hides, and its fit."""
    return unshuffled(_by_size(focus))


@PLOTS.plot(
    "temperatures",
    "Adoption by T",
    "The adoption curve of one size at each temperature of the sampler.",
)
def by_temperature(focus: GroupFocus) -> Plot:
    """Draw the figure of the paper's Appendix C."""
    forces = [(_temperature(f.temperature), f) for f in focus.groups.forces if f.size == focus.size]
    forces = forces if len(forces) > 1 else []
    return with_fits(
        forces, [focus.groups.shuffled] * len(forces), f"Adoption, N = {focus.size or '?'}"
    )


PLOTS.plot(
    "tipping",
    "Tipping",
    "The exact chance that stubborn agents win over more than half of a unanimous group's other "
    "agents within the time limit. Dots are simulated runs.",
)(chances)
PLOTS.plot(
    "tipping-share",
    "Tipping share",
    "The smallest share of stubborn agents that flips half of the groups, against the size N. The "
    "spinodal is what an endless group with the same curve needs.",
)(shares_by_size)


@COMPARISONS.plot("adoption")
def compare_adoption(studies: Sequence[GroupFocus]) -> Plot:
    found = _focused(studies)
    return with_fits(
        [named for _, named in found], [s.groups.shuffled for s, _ in found], "Adoption"
    )


@COMPARISONS.plot("collapse")
def compare_collapse(studies: Sequence[GroupFocus]) -> Plot:
    return rescaled([named for _, named in _focused(studies)])


@COMPARISONS.plot("force")
def compare_force(studies: Sequence[GroupFocus]) -> Plot:
    return force_plot([_force_curve(each.label, each.forces) for each in studies])


@COMPARISONS.plot("level")
def compare_level(studies: Sequence[GroupFocus]) -> Plot:
    curves = [_level_curve(label, each, each.size) for each, (label, _) in _focused(studies)]
    return _level_plot(curves, "Consensus level")


COMPARISONS.plot("tipping")(compare_chances)
