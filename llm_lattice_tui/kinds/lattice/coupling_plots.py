"""The plots of J̃ and h̃, for studies and for other people's logs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from llm_lattice_tui.agents.policy import K_VALUES, logistic
from llm_lattice_tui.agents.rules import CRITICAL_COUPLING
from llm_lattice_tui.kinds.lattice.analysis import LatticeFocus
from llm_lattice_tui.kinds.lattice.couplings import Coupling
from llm_lattice_tui.report.document import Listing, cell, place_cells
from llm_lattice_tui.report.plot import PALETTE, Axis, Curve, Gallery, Plot, floats, split
from llm_lattice_tui.stats.estimate import Estimate

CRITICAL = {"critical coupling": CRITICAL_COUPLING}
OWN_NOTE = (
    "These are the policy's own values, before any shuffling of labels or outside field, and "
    "without those that are only bounds."
)
FIT_NOTE = "These are fits on the neighbours' sum k; those that are flagged are left out."
MIXED_NOTE = (
    "Curves marked “fit” are fits on the neighbours' sum k, without those that are flagged; the "
    "others are the policy's own values."
)
PLACES = ("1st", "2nd", "3rd", "4th")
# A gallery's subject is the couplings of one size, by temperature.
FIT_PLOTS = Gallery[Sequence[Coupling]]()


@dataclass(frozen=True)
class Track:
    """J̃ and h̃ of one study from one source, at each of its temperatures or None."""

    # The study's position among those that are compared, and its name.
    index: int
    label: str
    temperatures: list[float]
    coupling: list[Estimate | None]
    field: list[Estimate | None]
    fitted: bool


def _tracks(index: int, focus: LatticeFocus) -> list[Track]:
    """Return the policy's own values, and the unflagged fits at the temperatures without them."""
    found = focus.findings
    own = {
        temperature: (each.coupling, each.field)
        for temperature, each in found.fingerprints.items()
        if not each.saturated
    }
    fits = {
        each.temperature or 0.0: each.line
        for each in found.couplings
        if each.size == focus.size and each.temperature not in own and each.line
    }
    grid = sorted({point.temperature for point in found.points})
    tracks = []
    for values, fitted in ((own, False), (fits, True)):
        if values:
            pairs = [values.get(temperature, (None, None)) for temperature in grid]
            coupling, field = [j for j, _ in pairs], [h for _, h in pairs]
            tracks.append(Track(index, focus.label, grid, coupling, field, fitted))
    return tracks


def _sources(studies: Sequence[LatticeFocus]) -> tuple[list[Track], str, str]:
    """Return the studies' tracks, and what a title and a caption say of their source."""
    tracks = [track for index, focus in enumerate(studies) for track in _tracks(index, focus)]
    if len(studies) == 1:
        tracks = [replace(track, label="") for track in tracks]
    fitted = [studies[track.index] for track in tracks if track.fitted]
    if not fitted:
        return tracks, "the policy's own", OWN_NOTE
    sizes = ", ".join(map(str, sorted({focus.size for focus in fitted})))
    source = f"fitted at L = {sizes}"
    if (pool := fitted[0].findings.pool) > 1:
        source += f", pooled over {pool} temperatures"
    if len(fitted) == len(tracks):
        return tracks, source, FIT_NOTE
    tracks = [
        replace(track, label=f"{track.label} (fit)".strip()) if track.fitted else track
        for track in tracks
    ]
    return tracks, f"the policy's own, or {source}", MIXED_NOTE


def over_temperature(studies: Sequence[LatticeFocus], temperature: Axis) -> Plot:
    """Return J̃ and h̃ against T. Several studies have a colour each, and h̃ dashed."""
    tracks, source, note = _sources(studies)
    curves: list[Curve] = []
    for colour, track in enumerate(tracks):
        for symbol, values in (("J̃", track.coupling), ("h̃", track.field)):
            label = f"{symbol} {track.label}".strip()
            curve = Curve(label, floats(track.temperatures), *split(values), style="band")
            if len(tracks) > 1:
                curve = replace(curve, colour=colour, dashed=symbol == "h̃")
            curves.append(curve)
    y = Axis("J̃, h̃", marks=CRITICAL | {"no bias": 0}, name="coupling and field")
    return Plot(curves, temperature, y, f"J̃ and h̃: {source}", note)


def paths(studies: Sequence[LatticeFocus]) -> Plot:
    """Return each study's path through the (J̃, h̃) plane as T rises."""
    tracks, source, note = _sources(studies)
    curves = []
    for track in tracks:
        known = [index for index, value in enumerate(track.coupling) if value]
        j, j_err = split([track.coupling[index] for index in known])
        h, h_err = split([track.field[index] for index in known])
        ends = tuple(f"T = {track.temperatures[at]:.3g}" for at in known[:1] + known[1:][-1:])
        label = track.label or ("fit" if track.fitted else "policy")
        curves.append(Curve(label, j, h, h_err, j_err, style="path", ends=ends))
    return replace(plane_of(curves, f"(J̃, h̃) plane: {source}"), caption=note)


def plane_of(curves: list[Curve], title: str) -> Plot:
    # A least span, or the plot of an unbiased agent would magnify its noise.
    y = Axis("h̃", marks={"no bias": 0}, reach=(-0.1, 0.1), name="field")
    return Plot(curves, Axis("J̃", marks=CRITICAL, reach=(0,), name="coupling"), y, title)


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


@FIT_PLOTS.plot(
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


@FIT_PLOTS.plot("couplings", "J̃ and h̃", "The coupling J̃ and the field h̃ against the temperature.")
def fits_over_temperature(couplings: Sequence[Coupling]) -> Plot:
    sound = [each for each in couplings if each.line]
    sound = sound if len(sound) > 1 else []
    temperatures = floats([each.temperature for each in sound])
    curves = [
        Curve(symbol, temperatures, *split([each.estimates[name] for each in sound]), style="path")
        for name, symbol in (("J", "J̃"), ("h", "h̃"))
    ]
    y = Axis("J̃, h̃", marks=CRITICAL | {"no bias": 0}, name="coupling and field")
    return Plot(curves, Axis("T", name="temperature"), y, "J̃ and h̃", FIT_NOTE)


@FIT_PLOTS.plot("places", "J̃ by place", "How hard the neighbour at each place in the list pulls.")
def places(couplings: Sequence[Coupling]) -> Plot:
    curves = [
        Curve(label, np.arange(4.0), *split(each.by_place), style="path")
        for label, each in _some(couplings)
        if each.by_place
    ]
    x = Axis("place in the list", limits=(-0.5, 3.5), ticks=dict(enumerate(PLACES)))
    return Plot(curves, x, Axis("J̃", reach=(0,), name="coupling"), "J̃ by place")
