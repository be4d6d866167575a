"""The tables and plots on stubborn agents, and on how many of them flip a group."""

import math
from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.base.text import shortened
from llm_lattice_tui.kinds.group.analysis import GroupFocus
from llm_lattice_tui.kinds.group.stubborn import Flips, chance_text, share_text
from llm_lattice_tui.kinds.group.tipping import TOWARDS, Share, Tipping
from llm_lattice_tui.report.document import NONE, Listing, place_cells
from llm_lattice_tui.report.plot import Axis, Curve, Plot, floats
from llm_lattice_tui.stats.agreement import SPIN_LABELS

# The chance of a flip is drawn at so many numbers of stubborn agents at most.
MAX_POINTS = 60
KEY = "tips: the share of stubborn agents that flips a unanimous group"
RANGE = ", with its 95% range"
FLIPS_KEY = "flipped: runs in which over half of the rest went over. chain: the exact chance of it."
SHARE = "stubborn agents (% of the group)"


def labels_of(focus: GroupFocus) -> Sequence[str]:
    folder = focus.folder
    return folder.preset.prompt.labels if folder and not folder.preset.agent.rule else SPIN_LABELS


def share_cells(
    tipping: Tipping | None, every: Sequence[Tipping], labels: Sequence[str]
) -> dict[str, str]:
    """Return the shares by heading, in one column if no curve of the table has a direction."""
    cells = [share_text(share) for share in tipping.shares] if tipping else [NONE, NONE]
    if all(each.shares[0] == each.shares[1] for each in every):
        return {"tips at": cells[0]}
    first, second = (shortened(label, 8) for label in labels)
    if first == second:
        first, second = "first", "second"
    return {f"tips to {first}": cells[0], f"tips to {second}": cells[1]}


def tipping_key(every: Sequence[Tipping]) -> list[str]:
    """Return the line that explains the columns of `share_cells`, if there are any."""
    ranged = any(len(set(share.bounds)) > 1 for each in every for share in each.shares)
    lines = [f"{KEY}{RANGE if ranged else ''}."] if every else []
    if any(each.shares[0].lower is None for each in every):
        lines.append("A curve without counts has no range, though its share is uncertain too.")
    return lines


def flip_cells(flips: Flips | None) -> dict[str, str]:
    if not flips:
        return dict.fromkeys(["stubborn", "flipped", "chain", "end with them"], NONE)
    return {
        "stubborn": f"{flips.stubborn:,}",
        "flipped": NONE if flips.flipped is None else f"{flips.flipped}/{flips.runs}",
        "chain": NONE if flips.chance is None else chance_text(flips.chance),
        "end with them": f"{flips.ended[1]}/{flips.runs}",
    }


def listing(tippings: Sequence[Tipping], labels: Sequence[str]) -> Listing:
    """Return a row for each group and direction."""
    rows = [
        [
            *place_cells(each.size, each.temperature),
            labels[side],
            f"{round(share.value * each.size):,}" if each.exact and share.value < 1 else NONE,
            share_text(share),
            {True: "yes", False: "no", None: "unsure" if share.value < 1 else NONE}[
                each.outlasts(side)
            ],
            share_text(each.spinodals[side]),
        ]
        for each in tippings
        for side, share in enumerate(each.shares)
    ]
    headings = ["N", "T", "towards", "stubborn", "share", "outlasts them", "share if N is large"]
    return Listing(
        "Tipping", headings, rows, key="\n".join(tipping_key(tippings)).replace("tips:", "share:")
    )


def comparison(studies: Sequence[GroupFocus]) -> Listing:
    every = [each.tipping for each in studies if each.tipping]
    labels = {tuple(labels_of(each)) for each in studies}
    names = labels.pop() if len(labels) == 1 else ("first", "second")
    rows = [
        {
            "": each.label,
            **dict(zip("NT", place_cells(each.size, each.temperature), strict=True)),
            **flip_cells(each.flips),
            **share_cells(each.tipping, every, names),
        }
        for each in studies
        if each.tipping or each.flips
    ]
    flipped = any(each.flips and each.flips.flipped is not None for each in studies)
    lines = [FLIPS_KEY, *tipping_key(every)] if flipped else tipping_key(every)
    return Listing.of("Tipping side by side", rows, "\n".join(lines))


def _chance_curve(label: str, tipping: Tipping, side: int, colour: int) -> Curve:
    size, share = tipping.size, tipping.shares[side].value
    # A large group's curve is steep, so half of the points lie about its tipping share.
    near = min(share, 0.5) + np.linspace(-1, 1, MAX_POINTS // 2) / math.sqrt(size)
    shares = np.append(np.linspace(0, 0.5, MAX_POINTS // 2), near)
    stubborn = np.unique(np.rint(shares * size).clip(0, size // 2).astype(np.int64))
    chances = tipping.chances(side, stubborn)
    return Curve(label, 100 * stubborn / size, chances, style="fit", dashed=not side, colour=colour)


def _runs(label: str, flips: Sequence[Flips], colour: int) -> Curve:
    runs, flipped = floats([each.runs for each in flips]), floats([each.flipped for each in flips])
    smoothed = (flipped + 0.5) / (runs + 1)
    shares = floats([100 * each.stubborn / each.size for each in flips])
    err = np.sqrt(smoothed * (1 - smoothed) / runs)
    return Curve(label, shares, flipped / runs, err, style="points", colour=colour)


def _chance_plot(curves: list[Curve], tippings: Sequence[Tipping], title: str) -> Plot:
    notes = []
    if any(curve.dashed for curve in curves):
        notes.append("Dashed lines are flips to the first label, and solid ones to the second.")
    if any(len(set(share.bounds)) > 1 for each in tippings for share in each.shares):
        notes.append("The lines are for the curve as measured, without its errors.")
    y = Axis("chance of a flip", limits=(-0.02, 1.02), marks={"½": 0.5})
    return Plot(curves, Axis(SHARE, reach=(0,)), y, title, " ".join(notes))


def _both_ways(label: str, tipping: Tipping, colour: int) -> list[Curve]:
    if tipping.shares[0] == tipping.shares[1] and tipping.spinodals[0] == tipping.spinodals[1]:
        return [_chance_curve(label, tipping, 1, colour)]
    return [
        _chance_curve(f"{label}, to the {TOWARDS[side]}", tipping, side, colour) for side in (1, 0)
    ]


def chances(focus: GroupFocus) -> Plot:
    """Draw the chance of a flip against the stubborn share at each size, with any runs."""
    groups, curves = focus.groups, []
    for colour, force in enumerate(focus.forces):
        place, label = (force.size, force.temperature), f"N = {force.size}"
        if (tipping := groups.tippings.get(place)) and tipping.exact:
            curves += _both_ways(label, tipping, colour)
            label = ""
        if flips := groups.flips.get(place):
            curves.append(_runs(label, [flips], colour))
    at = "" if focus.temperature is None else f", T = {focus.temperature:.4g}"
    return _chance_plot(curves, [*groups.tippings.values()], f"Tipping{at}")


def compare_chances(studies: Sequence[GroupFocus]) -> Plot:
    """Draw each study's chance of a flip. Studies that share a chain share one line."""
    alike: dict[object, list[GroupFocus]] = {}
    for each in studies:
        if (tipping := each.tipping) and tipping.exact:
            chain = (
                tipping.size,
                tipping.sweeps,
                tipping.protocol,
                tipping.curve.policy.logit.tobytes(),
            )
            alike.setdefault(chain, []).append(each)
    curves, tippings = [], []
    for colour, (first, *others) in enumerate(alike.values()):
        assert first.tipping
        tippings.append(first.tipping)
        alone = len(alike) == 1
        label = f"{first.label} and {len(others)} more" if others else first.label
        curves += _both_ways("the exact chain" if alone else label, first.tipping, colour)
        flips = [each.flips for each in (first, *others) if each.flips]
        curves.append(_runs("runs" if alone else "", flips, colour + alone))
    sizes = ", ".join(map(str, sorted({each.size for each in tippings})))
    return _chance_plot(curves, tippings, f"Tipping, N = {sizes}")


def _share_curve(label: str, sizes: Sequence[int], shares: Sequence[Share], colour: int) -> Curve:
    values = 100 * floats([each.value for each in shares])
    # The 95% range spans four σ.
    spans = floats([min(each.bounds[1], 0.5) - min(each.bounds[0], 0.5) for each in shares])
    values[np.isinf(values)] = np.nan
    return Curve(label, floats(sizes), values, 25 * spans, style="path", colour=colour)


def shares_by_size(focus: GroupFocus) -> Plot:
    """Draw the tipping share against the size, beside the spinodal of each size's curve."""
    found = [e for e in focus.groups.tippings.values() if e.temperature == focus.temperature]
    sizes, curves = [each.size for each in found], []
    even = all(each.shares[0] == each.shares[1] for each in found)
    names = ["either way"] if even else [f"to {label}" for label in labels_of(focus)]
    for side, name in enumerate(names if len(found) > 1 else []):
        curves.append(_share_curve(name, sizes, [each.shares[side] for each in found], side))
        limit = _share_curve("", sizes, [each.spinodals[side] for each in found], side)
        curves.append(Curve(f"{name}, spinodal", limit.x, limit.y, dashed=True, colour=side))
    x = Axis("N", log=True, name="group size")
    return Plot(curves, x, Axis("tipping share (%)", reach=(0, 1)), "Tipping share")
