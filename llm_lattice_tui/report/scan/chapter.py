"""A scan's part of a report."""

from dataclasses import replace
from functools import partial

from llm_lattice_tui.report.document import Chapter, Document
from llm_lattice_tui.report.scan import listings
from llm_lattice_tui.report.scan.answer import answer, run_length
from llm_lattice_tui.report.scan.focus import ScanFocus
from llm_lattice_tui.report.scan.plots import PLOTS
from llm_lattice_tui.studies.scans import Scan
from llm_lattice_tui.text import counted, listed


def document_of_scan(scan: Scan, size: int | None, temperature: float | None) -> Document:
    """Return the scan's answer, tables and plots, at this size and temperature or the default."""
    json = {"scans": [line.row() for line in scan.lines]}
    if not (focus := ScanFocus.on(scan, size, temperature)):
        return Document([], json=json)
    plots, summary = partial(PLOTS.draw, focus), listings.along(focus)
    if "lean" not in focus.branches[0].states[0].measures:
        # Without sides there is no switch, and the kind's own comparison is the answer.
        return Document([], [replace(summary, detail=True)], plots, json=json)
    lines = [line for line in scan.lines if line.key == focus.key]
    others = len(focus.of_size) > len(focus.branches)
    models = dict.fromkeys(each.folder.manifest.model for each in scan.studies)
    origin = [
        f"{len(scan.studies):,} studies",
        listed(models) if len(models) < 3 else counted(len(models), "model"),
        f"at {focus.place(fixed=focus.branches[0].fixed)}",
        run_length([state for line in focus.branches for state in line.states]),
    ]
    chapter = Chapter(
        f"Scan of {listed(key.name for key in scan.keys)}",
        " · ".join(origin),
        [],
        answer(focus),
        [listings.switches(focus, lines), listings.every_point(focus)],
        brief=[listings.switches(focus, focus.of_size)] if others else [],
        summary=summary,
    )
    return Document([], plots=plots, json=json, scan=chapter, by_number=focus.key.numeric)
