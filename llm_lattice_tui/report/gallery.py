"""The plots of one kind of report. The terminal, the files, the page and the app all draw these."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from llm_lattice_tui.report.plot import Plot

Subject = TypeVar("Subject")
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
