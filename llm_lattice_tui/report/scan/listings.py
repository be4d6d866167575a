"""The tables of a scan."""

from collections.abc import Sequence

from llm_lattice_tui.report.listings import NONE, Listing, cell, short_cell
from llm_lattice_tui.report.scan.focus import ScanFocus, short_name, value_text
from llm_lattice_tui.studies.scans import Line

HEADINGS = {"lean": "lean", "order": "order", "chi": "χ", "accuracy": "accuracy"}


def along(focus: ScanFocus) -> Listing:
    """Return a row for each value of the main key, with columns for each start."""
    key, lines, rows = focus.key, focus.branches, []
    # With several starts, there is room for no more.
    names = ["lean", "order"][: 4 // len(lines) or 1] if len(lines) > 1 else [*HEADINGS]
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
