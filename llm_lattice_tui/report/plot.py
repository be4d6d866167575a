"""A plot, whatever draws it, and the gallery of a report's plots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.stats.estimate import Estimate

# Okabe and Ito's colours, which colour-blind viewers can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999")
COLOUR_NAMES = {"blue": 0, "orange": 1, "green": 2, "pink": 3, "purple": 3, "red": 5}
Subject = TypeVar("Subject")


def named_colours(labels: Sequence[str]) -> list[int]:
    """Return each label's place in the palette if all name colours, and else none.

    A label such as "red" would mislead in any other colour.
    """
    named = [COLOUR_NAMES[label.lower()] for label in labels if label.lower() in COLOUR_NAMES]
    # Orange and red are too alike to stand side by side.
    return named if len({*named}) == len(labels) and not {1, 5} <= {*named} else []


def floats(values: ArrayLike | Sequence[float | None]) -> Floats:
    """Return the values as an array. None becomes NaN, which no plot draws."""
    return np.asarray(values, dtype=np.float64)


def split(estimates: Sequence[Estimate | None]) -> tuple[Floats, Floats]:
    """Return the values and the errors of some estimates, with NaN for those that are missing."""
    values = floats([each.value if each else None for each in estimates])
    return values, floats([each.err if each else None for each in estimates])


@dataclass(frozen=True)
class Curve:
    label: str
    x: Floats
    y: Floats
    y_err: Floats | None = None
    x_err: Floats | None = None
    # A "band" is a line with ±1σ, as bars or, where it has many points, shaded.
    # "points" have error bars, and a "path" joins them.
    # "bounds" are lower bounds. A curve without a label stays out of the legend.
    style: Literal["line", "band", "points", "path", "bars", "fit", "bounds"] = "line"
    dashed: bool = False
    # The names of the first and the last point.
    ends: tuple[str, ...] = ()
    # An index into the palette; by default the curve's own position.
    colour: int | None = None
    # What a terminal writes beside each point, where there is room. "" leaves a point unmarked.
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Axis:
    label: str = ""
    log: bool = False
    limits: tuple[float | None, float | None] = (None, None)
    # Values that it must include, whatever the data.
    reach: tuple[float, ...] = ()
    # Labelled lines across the plot, by their position on this axis.
    marks: dict[str, float] = field(default_factory=dict)
    # The words that a figure puts before the label, where that is only a symbol.
    name: str = ""
    # Labels by position, for an axis of categories. Without them, ticks stand at round numbers.
    ticks: dict[float, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Heat:
    """A heat map, whose columns and rows are named by the ticks of the plot's axes."""

    label: str
    # By [row, column], from the bottom left. A cell without runs is NaN.
    values: Floats
    errors: Floats
    # Whether the values run from −1 to 1, or else from 0 to 1.
    signed: bool

    @property
    def limits(self) -> tuple[float, float]:
        return -1 if self.signed else 0, 1

    @property
    def colours(self) -> tuple[str, ...]:
        """The colours from the lower limit to the upper, evenly spaced."""
        return ("#B35806", "#F2F2F2", "#0A4F86") if self.signed else ("#F2F2F2", "#00563F")


@dataclass(frozen=True)
class Pictures:
    """Crowds on a square grid, which only figures show."""

    labels: Sequence[str]
    # By title, the index of each agent's label. None stands for a run that cannot be shown.
    states: dict[str, Ints | None]


@dataclass(frozen=True)
class Plot:
    curves: Sequence[Curve]
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    title: str = ""
    # What it shows, in whole sentences. A gallery puts its own sentence first.
    caption: str = ""
    # In place of curves.
    heat: Heat | None = None
    pictures: Pictures | None = None


CHI = Axis("χ|m|", limits=(0, None), name="susceptibility")
Maker = Callable[[Subject], Plot]


@dataclass
class Gallery(Generic[Subject]):
    """Plots by the name of their files, in the order in which they are shown."""

    makers: dict[str, Maker[Subject]] = field(default_factory=dict)
    # A short title, and what it shows in one sentence.
    captions: dict[str, tuple[str, str]] = field(default_factory=dict)
    # A gallery whose captions serve for the plots of the same name here.
    like: "Gallery[Any] | None" = None

    def plot(
        self, name: str, title: str = "", caption: str = ""
    ) -> Callable[[Maker[Subject]], Maker[Subject]]:
        """Return a decorator that adds a plot. Without a caption, it has its namesake's."""

        def add(make: Maker[Subject]) -> Maker[Subject]:
            self.makers[name] = make
            self.captions[name] = (title, caption)
            if self.like and not caption:
                self.captions[name] = self.like.captions[name]
            return make

        return add

    def draw(self, subject: Subject) -> dict[str, Plot]:
        plots = {}
        for name, make in self.makers.items():
            plot = make(subject)
            sentences = [self.captions[name][1], plot.caption]
            if any(np.any(curve.y_err) for curve in plot.curves):
                sentences.append("Bars and shading are ±1σ.")
            plots[name] = replace(plot, caption=" ".join(filter(None, sentences)))
        return drawable(plots)


def drawable(plots: dict[str, Plot]) -> dict[str, Plot]:
    """Return the plots without empty curves, and leave out those that then have none."""
    kept = {}
    for name, plot in plots.items():
        curves = [
            curve if curve.colour is not None else replace(curve, colour=index)
            for index, curve in enumerate(plot.curves)
            if np.isfinite(curve.y).any()
        ]
        if curves or (plot.heat and np.isfinite(plot.heat.values).any()):
            kept[name] = replace(plot, curves=curves)
    return kept
