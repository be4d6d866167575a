from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip

from llm_lattice_tui.studies.scene import Picture
from llm_lattice_tui.studies.watch import Watch
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.widgets.pane import Pane

# By 2·upper + lower. One style serves the whole lattice, which also reads without colour.
GLYPHS = np.array([" ", "▄", "▀", "█"])
# The lattice takes at most this share of the screen's width.
WIDTH_SHARE = 0.55
# Cells of equal size are worth a margin, if they fill this share of the pane.
EVEN_FILL = 0.85


def scaled(spins: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    """At most `side` pixels square. A pixel that covers several agents shows one of them."""
    size = len(spins)
    if side // size * size >= EVEN_FILL * side:
        side = side // size * size
    index = ((np.arange(side) + 0.5) * size / side).astype(int)
    return np.asarray(spins[np.ix_(index, index)])


def shares(m: float, watch: Watch, *, plain: bool) -> Content:
    """The two colours, the labels that they stand for, and how many agents hold each."""
    up, down = (printable(label)[:8] for label in watch.source.labels[:: watch.dials.sector])
    share = round(50 * (1 + m))
    return Content.assemble(
        ("■", "" if plain else "$up"),
        f" {up} {share}%  ",
        "□" if plain else ("■", "$down"),
        f" {down} {100 - share}%",
    )


class LatticePane(Pane):
    """Square cells, two to a character."""

    HELP = """
### Lattice
Each cell is an agent. It sees its four neighbours, and answers with one of two labels. The frame
gives each label's colour and its share of the agents. In one **sweep**, each agent is asked once
on average. A lattice with more agents than there is room for shows a regular sample of them.
"""
    COMPONENT_CLASSES: ClassVar[set[str]] = {"lattice--cells"}

    _spins: NDArray[np.uint8] | None = None
    _lines: list[str] | None = None
    _side = 0

    def get_content_width(self, container: Size, viewport: Size) -> int:
        return min(2 * container.height, int(WIDTH_SHARE * viewport.width))

    def show(self, picture: Picture) -> None:
        self._spins, self._lines = picture.spins, None
        self.refresh()

    def describe(self, picture: Picture, watch: Watch) -> None:
        size = len(picture.spins)
        sweep = f"sweep {picture.updates // size**2:,}"
        time = f"update {picture.updates:,}" if watch.source.live else sweep
        self.border_title = f"Lattice {size}×{size} · {time}"
        self.border_subtitle = shares(picture.m, watch, plain=self.app.no_color)

    def render_line(self, y: int) -> Strip:
        width, height = self.size
        side = min(width, 2 * height)
        if (self._lines is None or side != self._side) and self._spins is not None and side:
            pixels, self._side = scaled(self._spins, side), side
            pixels = np.concatenate([pixels, pixels[-1:]])[: len(pixels) + len(pixels) % 2]
            self._lines = ["".join(row) for row in GLYPHS[2 * pixels[::2] + pixels[1::2]].tolist()]
        lines, blank = self._lines or [], self.rich_style
        y -= (height - len(lines)) // 2
        if not 0 <= y < len(lines):
            return Strip.blank(width, blank)
        cells = self.get_component_rich_style("lattice--cells")
        left = (width - len(lines[y])) // 2
        row = Segment(lines[y], Style(color=cells.color, bgcolor=cells.bgcolor))
        return Strip([Segment(" " * left, blank), row]).adjust_cell_length(width, blank)
