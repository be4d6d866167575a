"""The lattice as coloured cells, which the viewer can steer."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.events import MouseEvent
from textual.geometry import Size
from textual.strip import Strip

from llm_lattice_tui.app.widgets.pane import DrawnPane, shares, styled_runs
from llm_lattice_tui.app.widgets.steering import CURSOR, PIN, Steerable
from llm_lattice_tui.crowd.live import Snapshot
from llm_lattice_tui.kinds.lattice.live.crowd import LatticeSnapshot

# By 2·upper + lower. One style serves the whole lattice, which also reads without colour.
GLYPHS = np.array([" ", "▄", "▀", "█"])
# The lattice takes at most this share of the screen's width.
WIDTH_SHARE = 0.55
# Cells of equal size are worth a margin, if they fill this share of the pane.
EVEN_FILL = 0.85


def sampled(size: int, side: int) -> NDArray[np.int64]:
    """Return the row of agents that each of at most `side` pixels shows."""
    if side // size * size >= EVEN_FILL * side:
        side = side // size * size
    return ((np.arange(side) + 0.5) * size / side).astype(np.int64)


class LatticePane(DrawnPane):
    """Draws the agents as square cells, two to a character."""

    HELP = """
### Lattice
Each cell is an agent. It sees its four neighbours, and answers with one of two labels. The frame
gives each label's colour and its share of the agents. In one **sweep**, each agent is asked once
on average. A lattice with more agents than there is room for shows a regular sample of them.
"""
    COMPONENT_CLASSES: ClassVar[set[str]] = {"lattice--cells"}

    # The selected agent.
    cursor: int | None = None
    snapshot: Snapshot | None = None
    _swapped = False

    @property
    def side(self) -> int:
        return len(self.snapshot.held) if self.snapshot else 1

    def get_content_width(self, container: Size, viewport: Size) -> int:
        return min(2 * container.height, int(WIDTH_SHARE * viewport.width))

    def show(self, snapshot: LatticeSnapshot, *, swapped: bool) -> None:
        """Draw each agent in its label's colour. With `swapped`, +1 is the second label."""
        if self.cursor is not None and len(snapshot.held) != self.side:
            self.cursor = len(snapshot.held) // 2 * (len(snapshot.held) + 1)
        self.snapshot, self._swapped = snapshot, swapped
        self.changed()

    def describe(self, title: str, snapshot: LatticeSnapshot, labels: Sequence[str]) -> None:
        self.border_title = Content(title)
        m = -snapshot.m if self._swapped else snapshot.m
        self.border_subtitle = shares(m, labels, plain=self.app.no_color)

    def _layout_of_cells(self) -> tuple[NDArray[np.int64], int, int]:
        """Return the agents' rows by pixel, and the margins to the left and above."""
        width, height = self.size
        index = sampled(self.side, min(width, 2 * height))
        return index, (width - len(index)) // 2, (height - (len(index) + 1) // 2) // 2

    def site_at(self, event: MouseEvent) -> int | None:
        index, left, top = self._layout_of_cells()
        if (offset := event.get_content_offset(self)) is None:
            return None
        row, column = 2 * (offset.y - top), offset.x - left
        inside = 0 <= row < len(index) and 0 <= column < len(index)
        return int(index[row] * self.side + index[column]) if inside else None

    def draw(self) -> list[Strip]:
        if not (snapshot := self.snapshot):
            return []
        index, left, top = self._layout_of_cells()
        rows = np.concatenate([index, index[-1:]])[: len(index) + len(index) % 2]
        upper, lower = (np.ix_(rows[half::2], index) for half in (0, 1))
        first = 1 - snapshot.held if self._swapped else snapshot.held
        glyphs = GLYPHS[2 * first[upper] + first[lower]]
        # A mark fills a whole character: 1 and 2 are pins on either colour, and 3 is the cursor.
        marks = np.zeros(glyphs.shape, np.uint8)
        for half in (lower, upper):
            marks = np.where(snapshot.pinned[half], 1 + first[half], marks)
        glyphs[marks > 0] = PIN
        if self.cursor is not None and len(index):
            gaps = (np.abs(index - each) for each in divmod(self.cursor, self.side))
            down, across = (np.flatnonzero(gap == gap.min()) for gap in gaps)
            marks[block := np.ix_(down // 2, across)], glyphs[block] = 3, CURSOR
        cells, blank = self.get_component_rich_style("lattice--cells"), self.rich_style
        plain = Style(color=cells.color, bgcolor=cells.bgcolor)
        styles = [plain, plain, plain + Style(reverse=True), blank + Style(bold=True)]
        strips, width = [Strip([])] * top, self.size.width
        before, after = (Segment(" " * gap, blank) for gap in (left, width - left - len(index)))
        for line, kinds in zip(glyphs.tolist(), marks, strict=True):
            runs = styled_runs("".join(line), kinds, styles)
            strips.append(Strip([before, *runs, after], width))
        return strips


class SteeredPane(LatticePane, Steerable):
    """The lattice that the viewer can select from, paint and pin."""

    HELP = f"""{LatticePane.HELP}
### Steering
Click an agent, or press **e**, to see its prompt and its odds. The arrows then move the cursor ◆.
**enter**, or a drag, paints agents against the majority. **x**, or a drag with the right button,
pins them so that they never change: these stubborn agents are marked ×. **h** and **H** turn an
outside field, which is added to h̃. A crowd yields most to any of these where χ peaks.
Without a cursor, **x** makes 1% more agents stubborn, and **X** frees as many.
"""

    def middle(self) -> int:
        return self.side // 2 * (self.side + 1)

    def beside(self, site: int, down: int, across: int) -> int:
        row, column = divmod(site, self.side)
        return (row + down) % self.side * self.side + (column + across) % self.side
