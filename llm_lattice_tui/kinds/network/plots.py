"""The plots of a report on networks."""

from collections.abc import Sequence
from functools import partial

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.crowd.scaling.plots import (
    BINDER_COLLAPSE,
    ORDER,
    ORDER_COLLAPSE,
    axis_over,
    binder_collapse,
    binder_of,
    growth,
    growth_plot,
    order_collapse,
    order_of,
    over_temperature,
    susceptibility_of,
)
from llm_lattice_tui.crowd.scaling.points import Point
from llm_lattice_tui.kinds.network.analysis import NetworkFocus
from llm_lattice_tui.kinds.network.settings import AT_RANDOM, NO_STUBBORN
from llm_lattice_tui.report.plot import (
    CHI,
    Axis,
    Curve,
    Gallery,
    Plot,
    floats,
    named_colours,
    split,
)

PLOTS = Gallery[NetworkFocus]()
COMPARISONS = Gallery[Sequence[NetworkFocus]](like=PLOTS)

SHARE = Axis("share of the agents", limits=(0, 1.02))


def _temperature_axis(*studies: NetworkFocus) -> Axis:
    return axis_over([point for focus in studies for point in focus.findings.points])


def _points(focus: NetworkFocus) -> list[Point]:
    return [point for point in focus.findings.points if point.size == focus.size]


@PLOTS.plot("order", "Order", "How far the crowd agrees at each T: 0 if even, 1 if unanimous.")
def order(focus: NetworkFocus) -> Plot:
    return order_of(focus.findings.points, focus.findings.settings.symbol)


@PLOTS.plot(
    "susceptibility",
    "Susceptibility χ",
    "How much the agreement fluctuates at each T: the crowd is easiest to steer at the peak.",
)
def susceptibility(focus: NetworkFocus) -> Plot:
    return susceptibility_of(focus.findings.points, focus.findings.settings.symbol)


@PLOTS.plot("shares", "Shares", "Each label's share of the agents, averaged over the replicas.")
def shares(focus: NetworkFocus) -> Plot:
    found, grid = focus.findings, [point.temperature for point in _points(focus)]
    colours, curves = named_colours(found.labels) or range(len(found.labels)), []
    for index, label in enumerate(found.labels):
        values = split([found.shares[focus.size, each][index] for each in grid])
        curves.append(Curve(label, floats(grid), *values, style="band", colour=colours[index]))
    return Plot(curves, _temperature_axis(focus), SHARE, f"Shares, {focus.where}")


@PLOTS.plot(
    "couplings",
    "Coupling and inertia",
    "J̃ is how much an agent follows each neighbour, and inertia how much it follows itself.",
)
def couplings(focus: NetworkFocus) -> Plot:
    found, curves = focus.findings, []
    members = [member.name for member in found.folder.preset.members()]
    for colour, member in enumerate(members):
        fits = {c.temperature: c.fit for c in found.couplings if c.member == member and c.fit}
        grid, whose = floats([*fits]), f" of {member}" if len(members) > 1 else ""
        pull = split([fit.coupling for fit in fits.values()])
        stay = split([fit.inertia for fit in fits.values()])
        curves.append(Curve(f"J̃{whose}", grid, *pull, style="band", colour=colour))
        if stay[0].any():
            curves.append(
                Curve(f"inertia{whose}", grid, *stay, style="band", colour=colour, dashed=True)
            )
    return Plot(
        curves, _temperature_axis(focus), Axis("strength", reach=(0,)), "Coupling and inertia"
    )


@PLOTS.plot(
    "degrees",
    "Coupling by degree",
    "How much an agent follows each neighbour, by the number that it is shown.",
)
def degrees(focus: NetworkFocus) -> Plot:
    found = [c for c in focus.findings.couplings_at(focus.temperature) if len(c.by_degree) > 1]
    curves = [
        Curve(
            each.member if len(found) > 1 else "",
            floats([*each.by_degree]),
            *split([*each.by_degree.values()]),
            style="path",
        )
        for each in found
    ]
    shown = sorted({degree for each in found for degree in each.by_degree})
    x = Axis("neighbours shown", ticks={d: str(d) for d in shown} if len(shown) < 13 else {})
    y = Axis("J̃", reach=(0,), name="coupling")
    return Plot(curves, x, y, f"Coupling by degree, T = {focus.temperature:.4g}")


@PLOTS.plot(
    "stubborn",
    "What the stubborn do",
    "The share of the other agents who hold the stubborn agents' label, with them and without.",
)
def stubborn(focus: NetworkFocus) -> Plot:
    found, last = focus.findings, [len(focus.findings.labels) - 1]
    if not (without := found.effects(NO_STUBBORN, last)):
        return Plot([])
    at_random, grid = found.effects(AT_RANDOM, last), floats([e.temperature for e in without])
    lines = {
        "stubborn on the hubs" if at_random else "with the stubborn": [e.share for e in without],
        "stubborn at random": [each.otherwise for each in at_random],
        "no stubborn": [each.otherwise for each in without],
    }
    curves = [
        Curve(label, grid, *split(each), style="band") for label, each in lines.items() if each
    ]
    return Plot(
        curves, _temperature_axis(focus), SHARE, f"Others who hold {quoted(found.labels[-1], 24)}"
    )


@PLOTS.plot(
    "binder",
    "Binder cumulant",
    "U = 1 − ⟨m⁴⟩/3⟨m²⟩² at each T: the curves of all sizes cross at a critical temperature.",
)
def binder(focus: NetworkFocus) -> Plot:
    found = focus.findings
    critical = found.scaling.critical_temperature if found.scaling else None
    return binder_of(found.points, critical, found.settings.symbol)


@PLOTS.plot(
    "scaling",
    "Scaling of the peak",
    "The peak of χ against the side L, on logarithmic axes. The slope is an effective γ/ν.",
)
def scaling(focus: NetworkFocus) -> Plot:
    if not ((found := focus.findings.scaling) and found.exponent):
        return Plot([])
    return growth_plot(growth("peaks", found.peaks, found.exponent, 0))


@PLOTS.plot(*ORDER_COLLAPSE)
def collapse(focus: NetworkFocus) -> Plot:
    return order_collapse(focus.findings.points, focus.findings.scaling)


@PLOTS.plot(*BINDER_COLLAPSE)
def collapse_of_binder(focus: NetworkFocus) -> Plot:
    return binder_collapse(focus.findings.points, focus.findings.scaling)


def _overlaid(studies: Sequence[NetworkFocus], name: str, y: Axis, title: str) -> Plot:
    curves = [
        over_temperature(f"{focus.label} ({focus.where})", _points(focus), name)
        for focus in studies
    ]
    return Plot(curves, _temperature_axis(*studies), y, title)


@COMPARISONS.plot(
    "couplings",
    "Coupling and field",
    "J̃ is how much agents follow each neighbour, and h̃ how much they prefer the first label to "
    "the last.",
)
def compare_couplings(studies: Sequence[NetworkFocus]) -> Plot:
    """Draw the lattice paper's Figure 7, with a colour for each model or member, and h̃ dashed."""
    curves: list[Curve] = []
    for focus in studies:
        found = focus.findings
        members = [member.name for member in found.folder.preset.members()]
        for member in members:
            fits = {c.temperature: c.fit for c in found.couplings if c.member == member and c.fit}
            name = focus.label if len(members) == 1 else f"{focus.label}: {member}"
            band = partial(Curve, x=floats([*fits]), style="band", colour=len(curves) // 2)
            coupling, coupling_err = split([fit.coupling for fit in fits.values()])
            field, field_err = split([fit.fields[0] for fit in fits.values()])
            curves.append(band(f"J̃ {name}", y=coupling, y_err=coupling_err))
            curves.append(band(f"h̃ {name}", y=field, y_err=field_err, dashed=True))
    y = Axis("J̃, h̃", marks={"no bias": 0}, name="coupling and field")
    return Plot(curves, _temperature_axis(*studies), y, "J̃ and h̃")


@COMPARISONS.plot("order")
def compare_order(studies: Sequence[NetworkFocus]) -> Plot:
    return _overlaid(studies, "abs_m", ORDER, "Order")


@COMPARISONS.plot("susceptibility")
def compare_susceptibility(studies: Sequence[NetworkFocus]) -> Plot:
    return _overlaid(studies, "chi_abs", CHI, "Susceptibility")
