"""The plots of J̃ and h̃: the policy's own values, or else the fits on k that can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.physics.rules import CRITICAL_COUPLING
from llm_lattice_tui.report.lattice.focus import LatticeFocus
from llm_lattice_tui.report.plot import Axis, Curve, Plot, floats, split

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
