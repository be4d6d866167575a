"""One plot as a matplotlib figure, at the width of a journal's column."""

import re
import textwrap
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import printable, shortened
from llm_lattice_tui.report.plot import PALETTE, Axis, Curve, Heat, Pictures, Plot

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.35,
    "lines.linewidth": 1,
    "lines.markersize": 3.2,
    "lines.markeredgewidth": 0.7,
    "hatch.linewidth": 0.5,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "llm-lattice",
}
# In inches. The figure grows by a line for each line of its title and legend.
WIDTH, BARE_HEIGHT, LINE_HEIGHT = 3.5, 2.35, 0.135
# The characters that fit on a line of the title, of an axis's name, and of the legend, where an
# entry's symbol takes the room of SYMBOL_ROOM more.
TITLE_ROOM, AXIS_ROOM, LEGEND_ROOM, SYMBOL_ROOM = 50, 36, 64, 9
# A longer name would squeeze the axes to nothing. The figure's CSV has it whole.
LONGEST_TEXT = 90
# Shapes and dashes tell the curves apart in print without colour.
MARKERS = "os^DvP<X>*"
DASHES: list[Any] = [
    "-",
    (0, (4, 1.5)),
    (0, (5, 1.2, 1, 1.2)),
    (0, (2, 1.2)),
    (0, (5, 1.2, 1, 1.2, 1, 1.2)),
    (0, (8, 1.5)),
]
# The labels in a picture of a crowd. They differ in lightness too.
SHADES = ["#0A4F86", "#FBE3B0", "#009E73", "#000000", "#CC79A7", "#FFFFFF"]
MORE_SHADES = [to_hex(colormaps["tab20b"](index)) for index in range(20)]
PICTURES_ACROSS = 3
HATCHES = ["////", "....", "xxxx"]
# The lines that mark a value on an axis, in turn.
MARK_DASHES: list[Any] = [":", (0, (8, 3))]
# A curve of more points has its errors as a band, and a marker at this share of the axes' diagonal.
MAX_MARKED, MARKER_SPACING = 40, 0.15
MAX_TICKS, TICK_ROOM = 8, 18
SLANTED: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
SYMBOLS = {
    "J̃": r"\tilde{J}",
    "h̃": r"\tilde{h}",
    "χ|m|": r"\chi_{|m|}",
    "χ_max": r"\chi_\mathrm{max}",
    "m̃": r"\tilde{m}",
    "T_c": "T_c",
    "L^(β/ν)": r"L^{\beta/\nu}",
    "L^(1/ν)": r"L^{1/\nu}",
}
SYMBOL = re.compile(rf"(?<![\\\w])(?:{'|'.join(map(re.escape, SYMBOLS))})(?!\w)")

Entry = tuple[Any, str]


def figure_of(plot: Plot, make: type[Figure] = Figure) -> Figure:
    """Return the figure. It must be made, and saved, under `matplotlib.rc_context(STYLE)`."""
    figure = make(layout="constrained")
    if plot.pictures:
        return _pictures(figure, plot.title, plot.pictures)
    axes = figure.subplots()
    if plot.heat:
        plot = _heat_map(figure, axes, plot, plot.heat)
    entries = _curves(axes, plot) + _starts(axes, plot) + _marks(axes, plot)
    _set_axis(axes, "x", plot.x, np.concatenate([[], *(curve.x for curve in plot.curves)]))
    _set_axis(axes, "y", plot.y, np.empty(0))
    title = _typeset(plot.title, TITLE_ROOM)
    # Placed by hand, since matplotlib otherwise measures every tick to find room for the title.
    axes.set_title(title, loc="left", y=1)
    lines = len(title.splitlines()) + (_legend(figure, entries) if entries else 0)
    figure.set_size_inches(WIDTH, BARE_HEIGHT + lines * LINE_HEIGHT)
    return figure


def _typeset(text: str, room: int) -> str:
    """Return the text in lines, with our symbols as mathematics unless a backslash precedes."""
    text = textwrap.fill(shortened(printable(text), LONGEST_TEXT), room).replace("$", r"\$")
    text = re.sub(r"(?<![^ ])-(?=\d)", "−", text)
    return SYMBOL.sub(lambda found: f"${SYMBOLS[found[0]]}$", text)


def _pictures(figure: Figure, title: str, pictures: Pictures) -> Figure:
    """Draw the crowds side by side, with a key to the labels' shades."""
    count, shades = len(pictures.states), [*SHADES, *MORE_SHADES][: len(pictures.labels)]
    across = min(count, PICTURES_ACROSS)
    rows = -(-count // across)
    for place, (name, state) in enumerate(pictures.states.items(), start=1):
        axes = figure.add_subplot(rows, across, place, xticks=[], yticks=[], aspect="equal")
        axes.spines[:].set_visible(True)
        axes.set_title(name, fontsize=7)
        if state is None:
            axes.text(0.5, 0.5, "The run cannot\nbe repeated.", ha="center", va="center")
        else:
            limits = {"vmin": -0.5, "vmax": len(shades) - 0.5}
            # A game's agent who has met nobody has no word.
            colours = ListedColormap(shades).with_extremes(under="grey")
            axes.imshow(state, colours, interpolation="none", **limits)  # type: ignore[arg-type]
    figure.suptitle(_typeset(title, TITLE_ROOM), fontsize=8)
    keys = [Patch(facecolor=shade, edgecolor="black", linewidth=0.5) for shade in shades]
    lines = _legend(figure, [*zip(keys, pictures.labels, strict=True)])
    side = min(WIDTH / across, BARE_HEIGHT)
    figure.set_size_inches(WIDTH, rows * (side + 2 * LINE_HEIGHT) + (lines + 3) * LINE_HEIGHT)
    return figure


def _heat_map(figure: Figure, axes: Axes, plot: Plot, heat: Heat) -> Plot:
    """Draw the cells and their scale, and return the plot with as many ticks as fit."""
    colours = LinearSegmentedColormap.from_list(heat.label, heat.colours)
    rows, columns = (np.arange(count + 1) - 0.5 for count in heat.values.shape)
    low, high = heat.limits
    # The hatching shows through where a cell has no runs, which would else look like zero.
    axes.patch.set(hatch="////", edgecolor="0.6")
    cells = axes.pcolormesh(columns, rows, heat.values, cmap=colours, vmin=low, vmax=high)
    cells.set_edgecolor("face")
    figure.colorbar(cells, label=heat.label, ticks=np.linspace(low, high, 5))

    def thinned(axis: Axis, most: int) -> Axis:
        return replace(axis, ticks=dict([*axis.ticks.items()][:: -(-len(axis.ticks) // most)]))

    return replace(plot, x=thinned(plot.x, MAX_TICKS), y=thinned(plot.y, 2 * MAX_TICKS))


def _curves(axes: Axes, plot: Plot) -> list[Entry]:
    """Draw the curves, and return their entries. A fit without a label joins the one before."""
    entries: list[Entry] = []
    for curve in plot.curves:
        drawn = _curve(axes, curve, plot)
        if curve.label:
            entries.append((drawn, curve.label))
        elif curve.style == "fit" and entries:
            points, label = entries.pop()
            entries.append(((drawn, points), label))
    return entries


def _curve(axes: Axes, curve: Curve, plot: Plot) -> Any:
    """Draw the curve, and return what stands for it in the legend."""
    index = curve.colour or 0
    colour, dashes = PALETTE[index % len(PALETTE)], DASHES[index % len(DASHES)]
    if any(each.dashed for each in plot.curves):
        # Here dashes part two quantities of one study, and only the markers part the studies.
        dashes = DASHES[1] if curve.dashed else "-"
    if curve.style == "bars":
        hatch = HATCHES[index % len(HATCHES)]
        return axes.fill_between(
            curve.x, curve.y, step="mid", facecolor=(colour, 0.2), edgecolor=colour, hatch=hatch
        )
    if curve.style == "bounds":
        return axes.plot(curve.x, curve.y, "^", color=colour, fillstyle="none", markersize=6.5)[0]
    if curve.style == "fit":
        return axes.plot(curve.x, curve.y, color=colour, linestyle=dashes)[0]
    look: dict[str, Any] = {
        "color": colour,
        "linestyle": "none" if curve.style == "points" else dashes,
        "marker": MARKERS[index % len(MARKERS)],
        "markerfacecolor": "white" if curve.dashed else colour,
    }
    if curve.style in ("line", "band") and len(curve.x) > MAX_MARKED:
        if curve.y_err is not None:
            low, high = curve.y - curve.y_err, curve.y + curve.y_err
            axes.fill_between(curve.x, low, high, color=colour, alpha=0.13, linewidth=0)
        spacing = (MARKER_SPACING * (index % 5) / 5, MARKER_SPACING)
        return axes.plot(curve.x, curve.y, markevery=spacing, **look)[0]
    bars = axes.errorbar(curve.x, curve.y, curve.y_err, curve.x_err, elinewidth=0.6, **look)
    # A marker on the edge of the axes stays whole.
    bars.lines[0].set(clip_on=False, in_layout=False, zorder=3)
    return bars.lines[0]


def _starts(axes: Axes, plot: Plot) -> list[Entry]:
    """Ring the first point of each path, and return its entry. A label there could cover data."""
    paths = [curve for curve in plot.curves if curve.ends]
    if not paths:
        return []
    x, y = [curve.x[0] for curve in paths], [curve.y[0] for curve in paths]
    (ring,) = axes.plot(x, y, "o", color="black", fillstyle="none", markersize=7.5, zorder=4)
    names = {curve.ends[0] for curve in paths}
    return [(ring, names.pop() if len(names) == 1 else "lowest T")]


def _marks(axes: Axes, plot: Plot) -> list[Entry]:
    """Draw the labelled lines across the plot, and return their entries."""
    entries: list[Entry] = []
    for axis, line in ((plot.x, axes.axvline), (plot.y, axes.axhline)):
        for label, position in axis.marks.items():
            dashes = MARK_DASHES[len(entries) % len(MARK_DASHES)]
            drawn = line(position, color="0.35", linestyle=dashes, linewidth=0.7, zorder=1)
            entries.append((drawn, label))
    return entries


def _set_axis(axes: Axes, name: str, axis: Axis, values: Floats) -> None:
    ruler = axes.xaxis if name == "x" else axes.yaxis
    for value in axis.reach:
        axes.update_datalim([(value, value)], updatex=name == "x", updatey=name == "y")
    if axis.log:
        axes.set(**{f"{name}scale": "log"})
    axes.autoscale_view()
    label = _typeset(f"{axis.name} {axis.label}".strip(), TITLE_ROOM if name == "x" else AXIS_ROOM)
    axes.set(**{f"{name}label": label, f"{name}lim": axis.limits})
    if axis.ticks:
        labels = [_typeset(shortened(text, TICK_ROOM), TICK_ROOM) for text in axis.ticks.values()]
        crowded = name == "x" and max(map(len, labels)) * len(labels) > TITLE_ROOM
        ruler.set_ticks([*axis.ticks], labels, **(SLANTED if crowded else {}))
    elif axis.log:
        ruler.set_major_locator(_log_ticks(np.log10(ruler.get_view_interval()), values))
        ruler.set_major_formatter(ticker.FuncFormatter(_plain))
        ruler.set_minor_locator(ticker.NullLocator())
    else:
        ruler.set_major_locator(ticker.MaxNLocator(7, steps=[1, 2, 5, 10]))


def _log_ticks(ends: Floats, values: Floats) -> ticker.Locator:
    """Return ticks at the values if those are a few sizes, and else at round numbers."""
    decades, sizes = np.ptp(ends), np.unique(values[values > 0])
    apart = (np.diff(np.log10(sizes)) > decades / (2 * MAX_TICKS)).all()
    if 0 < len(sizes) <= MAX_TICKS and apart and (sizes % 1 == 0).all():
        return ticker.FixedLocator(sizes.tolist())
    if decades < 0.7:
        return ticker.MaxNLocator(7, steps=[1, 2, 5, 10])
    return ticker.LogLocator(subs=(1,) if decades > 2.5 else (1, 2, 5), numticks=MAX_TICKS + 2)


def _plain(value: float, _: int) -> str:
    return f"{value:,.0f}" if value >= 1e4 else f"{value:g}"


def _legend(figure: Figure, entries: list[Entry]) -> int:
    """Put the legend below the axes, where it can hide no data, and return its number of lines."""
    labels = [_typeset(label, LEGEND_ROOM - SYMBOL_ROOM) for _, label in entries]
    room = [len(label) + SYMBOL_ROOM for _, label in entries]

    def fits(across: int) -> bool:
        return sum(max(room[column::across]) for column in range(across)) <= LEGEND_ROOM

    most = max(filter(fits, range(1, len(entries) + 1)), default=1)
    rows = -(-len(entries) // most)
    # The fewest columns that need no further row, so that no entry is left alone on the last.
    across = next(n for n in range(-(-len(entries) // rows), most + 1) if n == most or fits(n))
    # In reading order: matplotlib fills columns.
    order = [index for column in range(across) for index in range(column, len(entries), across)]
    figure.legend(
        [entries[index][0] for index in order],
        [labels[index] for index in order],
        loc="outside lower center",
        ncols=across,
    )
    return rows + sum(label.count("\n") for label in labels)
