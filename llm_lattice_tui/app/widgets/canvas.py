"""The colour and the glyph of each label, and the edges in braille."""

from collections.abc import Sequence
from itertools import cycle, product
from string import ascii_lowercase
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from textual.content import Content

from llm_lattice_tui.app.widgets.pane import LABEL_COLOURS
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.report.plot import named_colours

if TYPE_CHECKING:
    from llm_lattice_tui.crowd.graphs.layout import Positions

GLYPHS = "●○▲□+≈"
# Stubborn agents take the places of others only while they fill at most this share of the picture.
MOST_STUBBORN = 0.25
BRAILLE = 0x2800
# The bit of each dot of a Braille character, by [row, column].
DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])
# Where an agent goes if its place is taken, the nearest first. A row counts as two columns.
NUDGES = sorted(product(range(-2, 3), range(-4, 5)), key=lambda by: 4 * by[0] ** 2 + by[1] ** 2)


class Look(NamedTuple):
    label: str
    glyph: str
    colour: int

    @property
    def swatch(self) -> Content:
        """The glyph in its colour, and then the label."""
        glyph = Content.styled(self.glyph, f"bold $curve-{self.colour}")
        name = Content(printable(self.label)).truncate(12, ellipsis=True)
        return glyph if self.glyph == self.label else Content.assemble(glyph, "\xa0", name)


def looks_of(labels: Sequence[str]) -> list[Look]:
    """Return each label's look. Over six labels share the colours, and have letters for glyphs."""
    glyphs: Sequence[str] = GLYPHS
    if len(labels) > len(GLYPHS):
        are_letters = all(len(each) == 1 and each.isascii() and each.isalnum() for each in labels)
        glyphs = labels if are_letters else ascii_lowercase
    return [*map(Look, labels, glyphs, cycle(named_colours(labels) or LABEL_COLOURS))]


class Canvas(NamedTuple):
    # The agent at each [row, column], or −1.
    agents: Ints
    # The code of each character where there is no agent.
    ground: Ints
    # Whether each character bears its agent's glyph. One agent can fill many.
    marked: Ints
    # The agents that the layout has, and that found no room.
    hidden: int
    # For each agent of the layout, the one that is drawn where it lies. Mostly that is itself.
    drawn_for: Ints

    def showing(self, stubborn: Ints) -> "Canvas":
        """Return the canvas with each stubborn agent drawn in place of a free one that hid it.

        So many that they would blot out the others stay as they are, in their true proportion.
        """
        stubborn = stubborn[stubborn < len(self.drawn_for)]  # not those of other layers
        drawn = np.unique(self.agents[self.agents >= 0])
        if len(np.unique(self.drawn_for[stubborn])) > MOST_STUBBORN * len(drawn):
            return self
        hidden = stubborn[~np.isin(self.drawn_for[stubborn], stubborn)]
        swapped = np.arange(len(self.drawn_for))
        swapped[self.drawn_for[hidden]] = hidden
        return self._replace(agents=np.where(self.agents >= 0, swapped[self.agents], -1))


def canvas_of(layout: "Positions", width: int, height: int) -> Canvas:
    agents, marked = np.full((height, width), -1), np.ones((height, width), np.int64)
    ground = np.full((height, width), ord(" "))
    if layout.grid is None:
        places = _place(layout, agents)
        _draw_ties(places[layout.ties], ground)
        drawn_for = agents[places[:, 0], places[:, 1]]
    else:
        drawn_for = _fill(layout.grid, agents, marked)
    hidden = len(drawn_for) - len(np.unique(agents[agents >= 0]))
    return Canvas(agents, ground, marked, hidden, drawn_for)


def _fill(grid: Ints, agents: Ints, marked: Ints) -> Ints:
    """Give each agent a block of characters, or show a regular sample if there are too few.

    Return the agent that is drawn for each.
    """
    (height, width), (rows, columns) = agents.shape, grid.shape
    scale = max(1, min(height // rows, width // (2 * columns)))
    high = min(height, rows * scale)
    wide = 2 * columns * scale if 2 * columns <= width else min(width, columns)
    down, across = np.arange(high) * rows // high, np.arange(wide) * columns // wide
    top, left = (height - high) // 2, (width - wide) // 2
    block = np.s_[top : top + high, left : left + wide]
    agents[block] = grid[np.ix_(down, across)]
    step = max(1, wide // columns)
    marked[block] = np.outer(
        np.arange(high) % scale == (scale - 1) // 2, np.arange(wide) % step == (step - 1) // 2
    )
    row_drawn = down[np.searchsorted(down, np.arange(rows), side="right") - 1]
    column_drawn = across[np.searchsorted(across, np.arange(columns), side="right") - 1]
    drawn_for = np.empty(int((taken := grid >= 0).sum()), np.int64)
    drawn_for[grid[taken]] = grid[np.ix_(row_drawn, column_drawn)][taken]
    return drawn_for


def _place(layout: "Positions", agents: Ints) -> Ints:
    """Give each agent a character of its own near its point, and return [agent, row or column]."""
    height, width = agents.shape
    places: Ints = np.rint(layout.points[:, ::-1] * [height - 1, width - 1]).astype(np.int64)
    for agent in layout.ranked:
        for down, across in NUDGES:
            row, column = places[agent, 0] + down, places[agent, 1] + across
            if 0 <= row < height and 0 <= column < width and agents[row, column] < 0:
                agents[row, column], places[agent] = agent, (row, column)
                break
    return places


def _draw_ties(ends: Ints, ground: Ints) -> None:
    """Draw a dotted line for each of `ends`, which goes by [tie, end, row or column]."""
    bits = np.zeros_like(ground)
    for start, end in ends * DOTS.shape + [1.5, 0.5]:
        count = int(np.abs(end - start).max()) // 2 + 2
        rows, columns = np.rint(np.linspace(start, end, count)).astype(np.int64).T
        np.bitwise_or.at(bits, (rows // 4, columns // 2), DOTS[rows % 4, columns % 2])
    ground[bits > 0] = BRAILLE + bits[bits > 0]
