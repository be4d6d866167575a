"""A scan's part of a report: its tables, and what is said of studies that make several scans."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.report.document import NONE, Chapter, Document, Listing, cell, short_cell
from llm_lattice_tui.report.scan.answer import answer, run_length
from llm_lattice_tui.report.scan.focus import ScanFocus, short_name, value_text
from llm_lattice_tui.report.scan.plots import PLOTS
from llm_lattice_tui.study.findings import Findings
from llm_lattice_tui.study.scans import (
    Line,
    Scan,
    by_inputs,
    differing_inputs,
    scan_by_settings,
    scan_of,
)

HEADINGS = {"lean": "lean", "order": "order", "chi": "χ", "accuracy": "accuracy"}
# A part is named by so many of its folders.
NAMED = 4


def along(focus: ScanFocus) -> Listing:
    """Return a row for each value of the main key, with columns for each start."""
    key, lines, rows = focus.key, focus.branches, []
    # Each start has columns of its own, so more starts leave room for fewer measures.
    names = {1: [*HEADINGS], 2: ["lean", "order"]}.get(len(lines), ["lean"])
    mixed = any(0 < state.agreed < state.runs for line in lines for state in line.states)
    for value in key.values:
        row = {short_name(key): value_text(key, value)}
        for name in names:
            for line in lines:
                held = line.states[line.values.index(value)] if value in line.values else None
                heading = HEADINGS[name] + (f" from {line.start}" if len(lines) > 1 else "")
                row[heading] = short_cell(held.measures.get(name)) if held else NONE
        if mixed:
            here = [line.states[line.values.index(value)] for line in lines if value in line.values]
            row["runs agree"] = f"{sum(s.agreed for s in here)}/{sum(s.runs for s in here)}"
        if any(value in line.values for line in lines):
            rows.append(row)
    title = f"Along {key.name}, at {focus.place(fixed=lines[0].fixed)}"
    if "lean" not in lines[0].states[0].measures:
        return Listing.of(title, rows)
    return Listing.of(
        title,
        rows,
        f"lean: towards {focus.sides[1]} (+) or {focus.sides[-1]} (−). "
        "order: 0 for an even split, 1 if all agree.",
    )


def _place(focus: ScanFocus, line: Line) -> dict[str, str]:
    fixed = {key.name: value_text(key, line.fixed[key.name]) for key in focus.scan.keys[1:]}
    return {focus.symbol: str(line.size), "T": f"{line.temperature:.4g}"} | fixed


def switches(focus: ScanFocus, lines: Sequence[Line]) -> Listing:
    """Return a row for each place and a column for each start, or no rows if nothing switches."""
    starts = {line.start: f"from {line.start}" for line in lines}
    rows: dict[str, dict[str, str]] = {}
    for line in lines if any(line.switch for line in lines) else ():
        place = _place(focus, line)
        row = rows.setdefault(repr(place), place | dict.fromkeys(starts.values(), NONE))
        found = line.switch
        row[starts[line.start]] = (
            f"{found.value:z.3g} ({found.lower:z.6g} to {found.upper:z.6g})" if found else "none"
        )
    return Listing.of(f"Where the crowd switches along {focus.key.name}", [*rows.values()])


def every_point(focus: ScanFocus) -> Listing:
    rows = [
        _place(focus, line)
        | {"start": line.start or NONE, short_name(focus.key): value_text(focus.key, value)}
        | {heading: cell(state.measures.get(name)) for name, heading in HEADINGS.items()}
        for line in focus.of_size
        for value, state in zip(line.values, line.states, strict=True)
    ]
    return Listing.of("Every point of the scan", rows)


def document_of_scan(scan: Scan, size: int | None, temperature: float | None) -> Document:
    """Return the scan's answer, tables and plots, at this size and temperature or the default."""
    json = {"scans": [line.row() for line in scan.lines]}
    if not (focus := ScanFocus.on(scan, size, temperature)):
        return Document([], json=json)
    plots, summary = partial(PLOTS.draw, focus), along(focus)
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
        [switches(focus, lines), every_point(focus)],
        brief=[switches(focus, focus.of_size)] if others else [],
        summary=summary,
    )
    return Document([], plots=plots, json=json, scan=chapter, by_number=focus.key.numeric)


def document_of_parts(studies: Sequence[Findings]) -> Document:
    """Return why the studies are no one scan, and the answer of each scan among them."""
    parts = by_inputs(studies)
    if len(parts) < 2 or not scan_by_settings(studies):
        return Document([])
    changed = listed(differing_inputs(studies))
    sentences, rows = [f"These studies rest on different {changed}, so they are not one scan."], []
    for part in parts:
        names = [study.folder.path.name for study in part]
        more = [f"{len(names) - NAMED} more"] if len(names) > NAMED else []
        named = listed([*names[:NAMED], *more])
        if scan := scan_of(part):
            own = document_of_scan(scan, None, None)
            rows += own.json.get("scans", [])
            sentences += [f"{named} make one.", *(own.scan.answer if own.scan else [])]
        else:
            sentences.append(f"Apart from the others: {named}.")
    return Document([], json={"scans": rows} if rows else {}, answer=sentences)
