"""A heat map in the terminal, in coloured cells."""

import numpy as np
from rich.color import Color
from rich.text import Text

from llm_lattice_tui.base.text import printable, shortened
from llm_lattice_tui.report.plot import Heat, Plot

# From the lower limit to the upper.
SIGNED_GLYPHS, GLYPHS = "=-·+#", "·░▒▓█"
LABEL_ROOM = 10


def _cell(heat: Heat, value: float, width: int, *, marked: bool) -> Text:
    if not np.isfinite(value):
        return Text(" " * width)
    share = float(np.interp(value, heat.limits, (0, 1)))
    if marked:
        glyphs = SIGNED_GLYPHS if heat.signed else GLYPHS
        return Text(glyphs[round(share * (len(glyphs) - 1))] * width)
    stops = np.array([Color.parse(each).get_truecolor() for each in heat.colours])
    rgb = [round(np.interp(share, np.linspace(0, 1, len(stops)), own)) for own in stops.T]
    return Text.assemble(("█" * width, "#{:02x}{:02x}{:02x}".format(*rgb)))


def _spread(count: int, room: int) -> list[int]:
    """Return the cell at each place: all equally wide or, if there are too many, a sample."""
    if count <= room:
        return [index for index in range(count) for _ in range(room // count)]
    return [round(place) for place in np.linspace(0, count - 1, room)]


def draw_heat(plot: Plot, heat: Heat, width: int, height: int, *, marked: bool) -> list[Text]:
    """Return the map and its ticks, one Text a line."""
    across, up = (
        [shortened(printable(text), LABEL_ROOM) for text in axis.ticks.values()]
        for axis in (plot.x, plot.y)
    )
    margin = min(max(Text(text).cell_len for text in up) + 1, width // 2)
    columns, rows = _spread(len(across), width - margin), _spread(len(up), height - 1)[::-1]
    lines = []
    for place, row in enumerate(rows):
        middle = place == rows.index(row) + (rows.count(row) - 1) // 2
        label = Text(up[row] if middle else "")
        label.align("right", margin - 1)
        cells = [
            _cell(heat, heat.values[row, column], columns.count(column), marked=marked)
            for column in dict.fromkeys(columns)
        ]
        lines.append(Text.assemble(label, " ", *cells))
    ticks = Text()
    stride = -(-(max(map(len, across)) + 1) // columns.count(0))
    for column in [*dict.fromkeys(columns)][::stride]:
        centre = margin + columns.index(column) + columns.count(column) // 2
        first = min(centre - len(across[column]) // 2, width - len(across[column]))
        if first > ticks.cell_len:
            ticks.append(" " * (first - ticks.cell_len) + across[column])
    return [*lines, ticks]


def heat_scale(heat: Heat, *, marked: bool) -> Text:
    """Return the legend's entry that says which look is which value."""
    low, high = heat.limits
    cells = [_cell(heat, value, 2, marked=marked) for value in np.linspace(low, high, 5)]
    return Text.assemble(f"{heat.label} {low:g} ", *cells, f" {high:g}")
