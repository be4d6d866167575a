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
    """Plots by the name of their files, in the order in which they are shown."""

    makers: dict[str, Maker[Subject]] = field(default_factory=dict)
    # A short title, and what it shows in one sentence.
    captions: dict[str, tuple[str, str]] = field(default_factory=dict)

    def plot(
        self, name: str, title: str = "", caption: str = ""
    ) -> Callable[[Maker[Subject]], Maker[Subject]]:
        """Return a decorator that adds a plot. A comparison has its namesake's caption."""

        def add(make: Maker[Subject]) -> Maker[Subject]:
            self.makers[name], self.captions[name] = make, (title, caption)
            return make

        return add

    def draw(self, subject: Subject) -> dict[str, Plot]:
        return drawable({name: make(subject) for name, make in self.makers.items()})


def drawable(plots: dict[str, Plot]) -> dict[str, Plot]:
    """Return the plots without empty curves, and leave out those that then have none."""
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
