"""Plots over temperature with a curve for each size, which lattices and networks share."""

from collections.abc import Sequence
from dataclasses import replace

from llm_lattice_tui.crowd.scaling.peaks import Exponent, Peak
from llm_lattice_tui.crowd.scaling.points import Point
from llm_lattice_tui.crowd.scaling.summary import Scaling, by_size
from llm_lattice_tui.crowd.scaling.universality import BETA, NU, SYMBOLS
from llm_lattice_tui.report.plot import CHI, Axis, Curve, Plot, floats, split
from llm_lattice_tui.stats.estimate import Estimate

ORDER = Axis("⟨|m|⟩", limits=(0, 1.02), name="order")
BINDER = Axis("U", name="Binder cumulant")
# The name, title and caption of each data collapse.
ORDER_COLLAPSE = (
    "collapse",
    "Data collapse",
    "The agreement, with both axes rescaled by the measured T_c and exponents: near a true "
    "transition all sizes fall on one curve, and they part far from it.",
)
BINDER_COLLAPSE = (
    "binder-collapse",
    "Binder collapse",
    "The Binder cumulant against the rescaled distance from T_c: the sizes fall on one curve only "
    "if T_c and 1/ν are right.",
)


def over_temperature(label: str, rows: Sequence[Point], name: str) -> Curve:
    values = split([row.estimates.get(name) for row in rows])
    return Curve(label, floats([row.temperature for row in rows]), *values, style="band")


def axis_over(points: list[Point]) -> Axis:
    grid = [point.temperature for point in points]
    return Axis("T", log=bool(grid) and 0 < 10 * min(grid) < max(grid), name="temperature")


def by_sizes(points: list[Point], name: str, y: Axis, title: str, symbol: str = "L") -> Plot:
    curves = [
        over_temperature(f"{symbol} = {size}", own, name) for size, own in by_size(points).items()
    ]
    return Plot(curves, axis_over(points), y, title)


def susceptibility_of(points: list[Point], symbol: str = "L") -> Plot:
    return by_sizes(points, "chi_abs", CHI, "Susceptibility", symbol)


def growth(label: str, peaks: list[Peak], exponent: Exponent | None, colour: int) -> list[Curve]:
    heights = split([peak.height for peak in peaks])
    sizes = floats([peak.size for peak in peaks])
    curves = [Curve(label, sizes, heights[0], heights[1], style="points", colour=colour)]
    if exponent:
        ends = floats([exponent.sizes[0], exponent.sizes[-1]])
        line = exponent.amplitude * ends**exponent.slope.value
        curves.append(
            Curve(f"effective γ/ν = {exponent.slope}", ends, line, style="fit", colour=colour)
        )
    return curves


def growth_plot(curves: list[Curve]) -> Plot:
    # At least a factor of two, or a flat line would look steep.
    heights = [height for curve in curves for height in curve.y.tolist() if height > 0]
    reach = (max(heights) / 1.4, min(heights) * 1.4) if heights else ()
    y = Axis("χ_max", log=True, reach=reach, name="peak susceptibility")
    return Plot(curves, Axis("L", log=True, name="lattice side"), y, "Finite-size scaling")


def order_of(points: list[Point], symbol: str = "L") -> Plot:
    return by_sizes(points, "abs_m", ORDER, "Order", symbol)


def binder_of(points: list[Point], critical: Estimate | None, symbol: str = "L") -> Plot:
    plot = by_sizes(points, "binder", BINDER, "Binder cumulant", symbol)
    marks = {f"T_c = {critical}": critical.value} if critical else {}
    return replace(plot, x=replace(plot.x, marks=marks))


def order_collapse(points: list[Point], scaling: Scaling | None) -> Plot:
    y = Axis("⟨|m|⟩·L^(β/ν)", name="rescaled order")
    return _collapse(points, scaling, "abs_m", y, BETA)


def binder_collapse(points: list[Point], scaling: Scaling | None) -> Plot:
    return _collapse(points, scaling, "binder", BINDER, None)


def _collapse(
    points: list[Point], scaling: Scaling | None, name: str, y: Axis, exponent: str | None
) -> Plot:
    """Return an observable times L^exponent, or an empty plot where exponents are withheld."""
    if not (scaling and (critical := scaling.universality.temperature)):
        return Plot([])
    curves, found = [], scaling.universality.estimates
    for colour, (size, own) in enumerate(by_size(points).items()):
        if size in scaling.universality.sizes:
            distance = floats([point.temperature for point in own]) / critical.value - 1
            values, errors = split([point.estimates.get(name) for point in own])
            height = size ** found[exponent].value if exponent else 1
            x = distance * size ** found[NU].value
            label = f"L = {size}"
            curves.append(
                Curve(label, x, height * values, height * errors, style="points", colour=colour)
            )
    used = [f"{SYMBOLS[key]} = {found[key].value:.3f}" for key in (exponent, NU) if key]
    axis = Axis("(T/T_c − 1)·L^(1/ν)", marks={f"T_c = {critical}": 0}, name="rescaled temperature")
    return Plot(curves, axis, y, f"Data collapse, {', '.join(used)}")
