"""The plots of a scan: each measure against the main key, and the phase diagrams."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from llm_lattice_tui.report.plot import (
    CHI,
    PALETTE,
    Axis,
    Curve,
    Gallery,
    Heat,
    Plot,
    floats,
    split,
)
from llm_lattice_tui.report.scan.answer import run_length
from llm_lattice_tui.report.scan.focus import ScanFocus, value_text
from llm_lattice_tui.study.scans import Line

PLOTS: Gallery[ScanFocus] = Gallery()
AXES = {
    "lean": Axis("lean", limits=(-1.04, 1.04)),
    "order": Axis("order", limits=(0, 1.02)),
    "chi": CHI,
    "accuracy": Axis("accuracy"),
}


def _against_key(name: str, title: str, focus: ScanFocus) -> Plot:
    key, curves = focus.key, list[Curve]()
    settings = [*dict.fromkeys(repr(line.fixed) for line in focus.here)]
    starts = [*dict.fromkeys(line.start for line in focus.here)]
    # More would share their colours. The phase diagram and the tables have them all.
    most = max(1, len(PALETTE) // len(starts))
    shown = [
        settings[n] for n in np.unique(np.linspace(0, len(settings) - 1, most).round().astype(int))
    ]
    for line in (each for each in focus.here if repr(each.fixed) in shown):
        words = focus.held(line.fixed) + ([f"from {line.start}"] if len(starts) > 1 else [])
        x = floats(line.values if key.numeric else [*map(key.values.index, line.values)])
        if not key.numeric:
            x += 0.4 * ((len(curves) + 0.5) / (len(shown) * len(starts)) - 0.5)
        values, errors = split(line.measure(name))
        curves.append(
            Curve(", ".join(words), x, values, errors, style="band" if key.numeric else "points")
        )
    axis = Axis(key.name)
    if not key.numeric:
        axis = replace(axis, ticks=_ticks(focus), limits=(-0.5, len(key.values) - 0.5))
    return Plot(curves, axis, AXES[name], f"{title}, {focus.place()}")


def _ticks(focus: ScanFocus) -> dict[float, str]:
    return dict(enumerate(value_text(focus.key, value) for value in focus.key.values))


@PLOTS.plot(
    "scan-lean",
    "Scan: lean",
    "Which side the crowd takes along the varied key: +1 if all hold the first label. The crowd "
    "switches where the lean crosses zero. Two starts that part make a hysteresis loop.",
)
def lean(focus: ScanFocus) -> Plot:
    plot = _against_key("lean", "Lean", focus)
    if len(focus.here) == len(focus.branches):
        marks = {
            f"switch near {line.switch.value:z.3g}": line.switch.value
            for line in focus.branches
            if line.switch
        }
        plot = replace(plot, x=replace(plot.x, marks=marks))
    if (loop := focus.loop) and loop.open_at and focus.key.numeric:
        length = run_length(loop.first.states + loop.second.states)
        plot = replace(plot, title=f"Hysteresis, {focus.place()}, {length}")
    return plot


PLOTS.plot(
    "scan-order",
    "Scan: order",
    "How far the crowd agrees along the varied key: 0 for an even split, and 1 if unanimous.",
)(partial(_against_key, "order", "Order"))
PLOTS.plot(
    "scan-chi",
    "Scan: χ",
    "How much the order fluctuates along the varied key. It peaks where the crowd is easily moved.",
)(partial(_against_key, "chi", "Susceptibility"))
PLOTS.plot(
    "scan-accuracy",
    "Scan: accuracy",
    "How often the committee is right after discussion, along the varied key.",
)(partial(_against_key, "accuracy", "Accuracy"))


def _rows(focus: ScanFocus, start: str | None) -> tuple[str, dict[str, Line], str]:
    """Return the name of the second axis, a line for each of its values, and what is held fixed."""
    fixed = dict(focus.branches[0].fixed)
    if len(focus.scan.keys) == 1:
        lines = {f"{each.temperature:.6g}": each for each in focus.of_size if each.start == start}
        return "T", lines, focus.place(temperature=False)
    second = focus.scan.keys[1]
    del fixed[second.name]
    lines = {
        value_text(second, each.fixed[second.name]): each
        for each in focus.here
        if each.start == start and all(each.fixed[name] == fixed[name] for name in fixed)
    }
    return second.name, lines, focus.place(fixed=fixed)


def _phase_diagram(name: str, branch: int, focus: ScanFocus) -> Plot:
    """Return the heat map of a measure, from the start of one of the branches."""
    if branch >= len(focus.branches):
        return Plot([])
    start = focus.branches[branch].start
    label, lines, place = _rows(focus, start)
    if len(lines) < 2:
        return Plot([])
    cells = np.full((2, len(lines), len(focus.key.values)), np.nan)
    for row, line in enumerate(lines.values()):
        columns: Sequence[int] = [*map(focus.key.values.index, line.values)]
        cells[:, row, columns] = split(line.measure(name))
    begun = f", from {start}" if len(focus.branches) > 1 else ""
    return Plot(
        [],
        Axis(focus.key.name, ticks=_ticks(focus)),
        Axis(label, ticks=dict(enumerate(lines))),
        f"Phase diagram of the {name}, {place}{begun}",
        heat=Heat(name, cells[0], cells[1], signed=name == "lean"),
    )


_OVER = "over the varied key and the temperature, or a second key. Each cell is one point"
for _file, _title, _name, _branch in (
    ("phase-lean", "Phases: lean", "lean", 0),
    ("phase-lean-other-start", "Phases: other start", "lean", 1),
    ("phase-order", "Phases: order", "order", 0),
    ("phase-accuracy", "Map: accuracy", "accuracy", 0),
):
    PLOTS.plot(_file, _title, f"The {_name} {_OVER}.")(partial(_phase_diagram, _name, _branch))
