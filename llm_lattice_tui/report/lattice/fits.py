"""The plots, and the table by place, of a fit to other people's lattice logs."""

from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.analysis.lattice.couplings import Coupling
from llm_lattice_tui.physics.patterns import K_VALUES
from llm_lattice_tui.physics.policy import logistic
from llm_lattice_tui.report.gallery import Gallery
from llm_lattice_tui.report.lattice.coupling_plots import CRITICAL, FIT_NOTE
from llm_lattice_tui.report.listings import Listing, cell, place_cells
from llm_lattice_tui.report.plot import PALETTE, Axis, Curve, Plot, floats, split

PLACES = ("1st", "2nd", "3rd", "4th")
# A gallery's subject is the couplings of one size, by temperature.
PLOTS = Gallery[Sequence[Coupling]]()


def by_place(couplings: Sequence[Coupling]) -> Listing:
    rows = [
        [*place_cells(*each.place), *map(cell, each.by_place)]
        for each in couplings
        if each.by_place
    ]
    return Listing("J̃ by place in the list", ["L", "T", *PLACES], rows)


def _some(couplings: Sequence[Coupling]) -> list[tuple[str, Coupling]]:
    """Return as many temperatures as have a colour, evenly spread, with their labels."""
    kept = np.unique(np.linspace(0, len(couplings) - 1, len(PALETTE) - 1).round().astype(int))
    some = [couplings[index] for index in kept] if couplings else []
    return [("the log" if e.temperature is None else f"T = {e.temperature:.3g}", e) for e in some]


@PLOTS.plot(
    "adoption",
    "Adoption",
    "The share of updates that ended at +1 against the sum k of the four neighbours, with the fit "
    "that gives J̃ and h̃ unless it is flagged.",
)
def adoption(couplings: Sequence[Coupling]) -> Plot:
    curves, fine = [], np.linspace(-4, 4, 81)
    for colour, (label, each) in enumerate(_some(couplings)):
        if each.by_k is None:
            continue
        seen = each.by_k.any(axis=1)
        down, up = each.by_k[seen].T
        err = np.sqrt((up + 0.5) * (down + 0.5) / (up + down + 1.0) ** 3)
        k = floats(K_VALUES[seen])
        curves.append(Curve(label, k, up / (up + down), err, style="points", colour=colour))
        if each.line:
            coupling, field = each.line
            line = logistic(2 * (coupling.value * fine + field.value))
            curves.append(Curve("", fine, line, style="fit", colour=colour))
    y = Axis("P(+1)", limits=(-0.02, 1.02), name="probability")
    return Plot(curves, Axis("k", name="neighbours' sum"), y, "Adoption")


@PLOTS.plot("couplings", "J̃ and h̃", "The coupling J̃ and the field h̃ against the temperature.")
def over_temperature(couplings: Sequence[Coupling]) -> Plot:
    sound = [each for each in couplings if each.line]
    sound = sound if len(sound) > 1 else []
    temperatures = floats([each.temperature for each in sound])
    curves = [
        Curve(symbol, temperatures, *split([each.estimates[name] for each in sound]), style="path")
        for name, symbol in (("J", "J̃"), ("h", "h̃"))
    ]
    y = Axis("J̃, h̃", marks=CRITICAL | {"no bias": 0}, name="coupling and field")
    return Plot(curves, Axis("T", name="temperature"), y, "J̃ and h̃", FIT_NOTE)


@PLOTS.plot("places", "J̃ by place", "How hard the neighbour at each place in the list pulls.")
def places(couplings: Sequence[Coupling]) -> Plot:
    curves = [
        Curve(label, np.arange(4.0), *split(each.by_place), style="path")
        for label, each in _some(couplings)
        if each.by_place
    ]
    x = Axis("place in the list", limits=(-0.5, 3.5), ticks=dict(enumerate(PLACES)))
    return Plot(curves, x, Axis("J̃", reach=(0,), name="coupling"), "J̃ by place")
