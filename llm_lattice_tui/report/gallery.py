"""The plots of one kind of report. The terminal, the files, the page and the app all draw these."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import numpy as np

from llm_lattice_tui.report.plot import Plot

Subject = TypeVar("Subject")
Maker = Callable[[Subject], Plot]


@dataclass
class Gallery(Generic[Subject]):
    """By the name of each plot's files, in the order in which they are shown."""

    makers: dict[str, Maker[Subject]] = field(default_factory=dict)
    # A short title, and what it shows in one sentence.
    captions: dict[str, tuple[str, str]] = field(default_factory=dict)

    def plot(
        self, name: str, title: str = "", caption: str = ""
    ) -> Callable[[Maker[Subject]], Maker[Subject]]:
        """A comparison needs no caption: it has that of the plot of the same name."""

        def add(make: Maker[Subject]) -> Maker[Subject]:
            self.makers[name], self.captions[name] = make, (title, caption)
            return make

        return add

    def draw(self, subject: Subject) -> dict[str, Plot]:
        return drawable({name: make(subject) for name, make in self.makers.items()})


def drawable(plots: dict[str, Plot]) -> dict[str, Plot]:
    """Without the curves, and then the plots, that have nothing to show."""
    kept = {}
    for name, plot in plots.items():
        curves = [
            curve if curve.colour is not None else replace(curve, colour=index)
            for index, curve in enumerate(plot.curves)
            if np.isfinite(curve.y).any()
        ]
        if curves:
            kept[name] = replace(plot, curves=curves)
    return kept
