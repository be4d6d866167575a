"""A plot in the terminal, whose curves plotext draws."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from rich.color import Color
from rich.text import Text

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import printable, shortened
from llm_lattice_tui.report.plot import PALETTE, Axis, Curve, Plot, floats
from llm_lattice_tui.report.render.tags import Tag, stand_in, with_tags
from llm_lattice_tui.report.render.terminal_heat import draw_heat, heat_scale

DOTS = {"points": "●", "bounds": "▲"}
# Where there is no colour, each curve carries one of these.
MARKS = "●□◆×○■△+◇*▽#"
MARKS_PER_LINE = 6
# With fewer, a tick would stand on a row that is far from its value.
FEWEST_LINES_FOR_TICKS = 5
# With more points, the error bars would run together and hide the curve.
MOST_BARS = 40
GREY = (128, 128, 128)
# plotext paints white behind an axis that is given a colour.
_BACKGROUND = re.compile(r"\x1b\[48;[\d;]*m")


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float
    log: bool

    @classmethod
    def of(cls, axis: Axis, data: Sequence[Floats], bars: Sequence[Floats]) -> "_Scale":
        unit = cls(0, 1, axis.log)
        # A lower end near zero would take up most of a logarithmic axis.
        ends = [each[1] if axis.log else each.ravel() for each in bars]
        values = unit.place(np.concatenate([*data, *ends, [*axis.marks.values(), *axis.reach]]))
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
        asked = unit.place(np.array(axis.limits, dtype=np.float64))
        low, high = np.where(np.isfinite(asked), asked, [low, high]).tolist()
        if high - low <= 1e-9 * max(abs(low), abs(high), 1e-3):
            margin = 0.3 if axis.log else abs(low) / 10 or 1
            low, high = low - margin if axis.limits[0] is None else low, low + margin
        return cls(low, high, axis.log)

    def place(self, values: Floats) -> Floats:
        """Return the values scaled to 0 at the lower limit and 1 at the upper."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return ((np.log10(values) if self.log else values) - self.low) / (self.high - self.low)

    def along(self, ends: Floats, count: int) -> Floats:
        """Return so many places along each bar, which stops at the limits."""
        start, stop = np.clip(np.nan_to_num(self.place(ends)), 0, 1)
        return floats(np.linspace(start, stop, count)).ravel()

    def ends(self) -> tuple[list[float], list[str]]:
        return [0, 1], [f"{10**end if self.log else end:z.2g}" for end in (self.low, self.high)]

    def ticks(self, most: int) -> tuple[list[float], list[str]]:
        low, high = (10**end if self.log else end for end in (self.low, self.high))
        if self.log and high > 4 * low:
            decades = range(math.floor(self.low), math.ceil(self.high) + 1)
            choices = [[f * 10.0**d for d in decades for f in fs] for fs in ((1, 2, 5), (1,))]
        else:
            unit = 10.0 ** math.floor(math.log10((high - low) / most))
            steps = [factor * unit for factor in (1, 2, 5, 10, 20)]
            choices = [[i * s for i in range(int(low / s) - 1, int(high / s) + 2)] for s in steps]
        slack = 1e-9 * (high - low)
        inside = [[v for v in each if low - slack <= v <= high + slack] for each in choices]
        values = next(
            (each for each in inside if len(each) <= most),
            inside[-1][:: 1 + len(inside[-1]) // most],
        )
        places = np.clip(self.place(np.array(values)), 0, 1)
        return places.tolist(), [f"{v:z,.0f}" if abs(v) >= 1e4 else f"{v:z.6g}" for v in values]


def _error_bars(curve: Curve) -> tuple[Floats, Floats]:
    """Return the x and the y of each bar's ends, by [end, bar]."""
    xs, ys, sides = [np.empty((2, 0))], [np.empty((2, 0))], np.array([[-1], [1]])
    for errors, across in ((curve.x_err, 1), (curve.y_err, 0)):
        if errors is not None and len(errors) <= MOST_BARS:
            known = np.isfinite([curve.x, curve.y, errors]).all(axis=0) & (errors > 0)
            xs.append(curve.x[known] + across * sides * errors[known])
            ys.append(curve.y[known] + (1 - across) * sides * errors[known])
    return np.hstack(xs), np.hstack(ys)


def colour_of(curve: Curve, index: int, palette: Sequence[str]) -> str:
    return palette[(index if curve.colour is None else curve.colour) % len(palette)]


def _mark(curve: Curve, index: int) -> str:
    return MARKS[(index if curve.colour is None else curve.colour) % len(MARKS)]


def symbol_of(curve: Curve, index: int, *, marked: bool) -> str:
    """Return the symbol that stands for a curve in a legend."""
    if curve.style in DOTS:
        return _mark(curve, index) if marked and curve.style == "points" else DOTS[curve.style]
    mark = _mark(curve, index) if marked or curve.tags else ""
    return ("··" if curve.dashed else "━") + mark


def legend(
    plot: Plot, width: int, palette: Sequence[str] = PALETTE, *, marked: bool = False
) -> list[Text]:
    """Return lines that name the axes, curves and marks. No entry is split over two."""
    entries = [Text(printable(f"{plot.y.label} against {plot.x.label}"), "dim")]
    if plot.heat:
        entries.append(heat_scale(plot.heat, marked=marked))
    for index, curve in enumerate(plot.curves):
        if not curve.label:
            continue
        symbol = symbol_of(curve, index, marked=marked)
        label = " ".join([curve.label, *([" → ".join(curve.ends)] if curve.ends else [])])
        entries.append(
            Text.assemble((symbol, colour_of(curve, index, palette)), " ", printable(label))
        )
    for symbol, axis in (("┆", plot.x), ("┄", plot.y)):
        entries += [Text(f"{symbol} {label}", "dim") for label in axis.marks]
    if any(_error_bars(curve)[0].size for curve in plot.curves):
        entries.append(Text("bars ±1σ", "dim"))
    lines = entries[:1]
    for entry in entries[1:]:
        if lines[-1].cell_len + 2 + entry.cell_len <= width:
            lines[-1] = Text("  ").join([lines[-1], entry])
        else:
            lines.append(entry)
    return lines


def draw(
    plot: Plot, width: int, height: int, palette: Sequence[str] = PALETTE, *, marked: bool = False
) -> list[Text]:
    """Return the canvas and its ticks, one Text a line. Titles and legends are the caller's.

    `marked` tells the curves apart by glyphs as well as by colour.
    """
    if width < 12 or height < 3:
        return []
    if plot.heat:
        return draw_heat(plot, plot.heat, width, height, marked=marked)
    import plotext

    bars = [*map(_error_bars, plot.curves)]
    x = _Scale.of(plot.x, [curve.x for curve in plot.curves], [ends for ends, _ in bars])
    y = _Scale.of(plot.y, [curve.y for curve in plot.curves], [ends for _, ends in bars])
    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, height)
    grey = plotext.pixel(foreground=GREY)
    figure.axes(pixel=grey)
    figure.axes(False, side=1)
    if height < 8:
        figure.axes(False, axis=0)
    for name, scale, most in (("x", x, max(3, width // 10)), ("y", y, max(3, height // 3))):
        figure.ruler(name).lim(0, 1).ticks(*scale.ticks(most))
    if named := plot.x.ticks:
        room = max(2, (width - 8) // len(named) - 1)
        labels = [shortened(printable(label), room) for label in named.values()]
        figure.ruler("x").ticks(np.clip(x.place(floats([*named])), 0, 1).tolist(), labels)
    if height < FEWEST_LINES_FOR_TICKS:
        figure.ruler("y").ticks(*y.ends())

    def signal(xs: Floats, ys: Floats, symbol: str, rgb: object, *, joined: bool) -> None:
        marker = plotext.marker(symbol, plotext.pixel(foreground=rgb))
        figure.draw(figure.signal(xs.tolist(), ys.tolist(), marker=marker).lines(joined))

    across = np.array([0.0, 1.0])
    for position in np.clip(y.place(np.array([*plot.y.marks.values()])), 0, 1):
        signal(across, np.full(2, position), "┄", GREY, joined=True)
    for position in np.clip(x.place(np.array([*plot.x.marks.values()])), 0, 1):
        signal(np.full(2, position), across, "┆", GREY, joined=True)
    colours = [
        tuple(Color.parse(colour_of(curve, index, palette)).get_truecolor())
        for index, curve in enumerate(plot.curves)
    ]
    grid = np.array([2 * width, 4 * height])
    for (xs, ys), rgb in zip(bars, colours, strict=True):
        if xs.size:
            places = np.column_stack([x.along(xs, grid.max()), y.along(ys, grid.max())])
            # plotext is slow, so it gets one place for each braille dot.
            _, kept = np.unique(np.rint(places * grid), axis=0, return_index=True)
            signal(places[kept, 0], places[kept, 1], "braille", rgb, joined=False)
    on_top = []
    tagged: list[tuple[float, float, Tag]] = []
    for index, curve in sorted(enumerate(plot.curves), key=lambda each: each[1].style in DOTS):
        xs, ys = x.place(curve.x), y.place(curve.y)
        drawable = np.isfinite(xs) & np.isfinite(ys)
        if drawable.any():
            rgb = colours[index]
            joined = curve.style not in DOTS and drawable.sum() > 1
            xs, ys = np.clip(xs[drawable], 0, 1), np.clip(ys[drawable], 0, 1)
            if joined:
                signal(xs, ys, "·" if curve.dashed else "braille", rgb, joined=True)
            if curve.tags:
                mark, colour = _mark(curve, index), colour_of(curve, index, palette)
                points = zip(xs, ys, compress(curve.tags, drawable), strict=True)
                tagged += [(px, py, Tag(mark, text, colour)) for px, py, text in points if text]
            elif curve.style in DOTS:
                on_top.append((xs, ys, symbol_of(curve, index, marked=marked), rgb))
            elif marked and len(plot.curves) > 1:
                # Staggered, so that curves which coincide all show some of theirs.
                stride = -(-len(xs) // MARKS_PER_LINE)
                some = slice(index % stride, None, stride)
                on_top.append((xs[some], ys[some], _mark(curve, index), rgb))
            elif not joined:
                on_top.append((xs, ys, DOTS["points"], rgb))
    for dots in on_top:
        signal(*dots, joined=False)
    for number, (px, py, _) in enumerate(tagged):
        signal(floats([px]), floats([py]), stand_in(number), GREY, joined=False)
    lines = _BACKGROUND.sub("", figure.build().string()).split("\n")
    texts = [Text.from_ansi(line) for line in lines[:height]]
    return with_tags(texts, [tag for _, _, tag in tagged])
