"""Plots over temperature with a curve for each size, which lattices and networks share."""

from collections.abc import Sequence
from dataclasses import replace

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.lattice.peaks import Exponent, Peak
from llm_lattice_tui.analysis.lattice.points import Point
from llm_lattice_tui.analysis.lattice.scaling import by_size
from llm_lattice_tui.report.plot import Axis, Curve, Plot, floats, split

CHI = Axis("χ|m|", limits=(0, None), name="susceptibility")
ORDER = Axis("⟨|m|⟩", limits=(0, 1.02), name="agreement")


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
        curves.append(Curve(f"γ/ν = {exponent.slope}", ends, line, style="fit", colour=colour))
    return curves


def growth_plot(curves: list[Curve]) -> Plot:
    # At least a factor of two, or a flat line would look steep.
    heights = [height for curve in curves for height in curve.y.tolist() if height > 0]
    reach = (max(heights) / 1.4, min(heights) * 1.4) if heights else ()
    y = Axis("χ_max", log=True, reach=reach, name="peak susceptibility")
    return Plot(curves, Axis("L", log=True, name="lattice side"), y, "Finite-size scaling")


def order_of(points: list[Point], symbol: str = "L") -> Plot:
    return by_sizes(points, "abs_m", ORDER, "Agreement", symbol)


def binder_of(points: list[Point], critical: Estimate | None, symbol: str = "L") -> Plot:
    plot = by_sizes(points, "binder", Axis("U", name="Binder cumulant"), "Binder cumulant", symbol)
    marks = {f"T_c = {critical}": critical.value} if critical else {}
    return replace(plot, x=replace(plot.x, marks=marks))
