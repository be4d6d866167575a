"""The frame of a pane, and the colours of the labels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.segment import Segment
from rich.style import Style
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from llm_lattice_tui.base.text import printable, shortened
from llm_lattice_tui.stats.agreement import share_of

# The first and the second label, as text on the colour of their cells.
LABEL_STYLES = ("white on $up", "black on $down")
# For more labels, places in the themes' palette. The sixth there is too near the second.
LABEL_COLOURS = (0, 1, 2, 3, 4, 6)


def chip(label: str, index: int, limit: int) -> Content:
    """Return the first or the second label on its colour, in at most `limit` letters."""
    return Content.styled(shortened(printable(label), limit), LABEL_STYLES[index])


def swatches(labels: Sequence[str], *, plain: bool) -> tuple[Content, Content]:
    """Return the two labels, each after its colour, or with `plain` after its glyph."""
    up, down = (Content(" " + printable(label)).truncate(10, ellipsis=True) for label in labels)
    if plain:
        return Content("■") + up, Content("□") + down
    return Content.styled("■", "$up") + up, Content.styled("■", "$down") + down


def shares(m: float, labels: Sequence[str], *, plain: bool) -> Content:
    """Return the two labels with their colours, and how many agents hold each."""
    up, down = swatches(labels, plain=plain)
    # As in the sentences, a share is never rounded to all.
    most = 100 if abs(m) == 1 else min(99, round(100 * share_of(abs(m))))
    share = most if m >= 0 else 100 - most
    return Content.assemble(up, f" {share}%  ", down, f" {100 - share}%")


def styled_runs(line: str, kinds: NDArray[Any], styles: Sequence[Style]) -> list[Segment]:
    """Return a line in as few segments as give each character the style of its kind."""
    cuts = [0, *(np.flatnonzero(np.diff(kinds)) + 1).tolist(), len(line)]
    return [Segment(line[start:end], styles[kinds[start]]) for start, end in pairwise(cuts)]


class Pane(Widget, can_focus=True):
    """A framed part of a screen, which takes the focus, zooms, and explains itself.

    `HELP` is Markdown. Panes of one class that show different things each get an `explanation`.
    """

    DEFAULT_CLASSES = "pane"
    ALLOW_SELECT = False

    def __init__(self, explanation: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.explanation = explanation


class DrawnPane(Pane):
    """Draws all its lines when it is looked at, and once for each content, size and theme."""

    _strips: list[Strip] | None = None
    _drawn_for: object = None

    def draw(self) -> list[Strip]:
        raise NotImplementedError

    def changed(self) -> None:
        self._strips = None
        self.refresh(self.size.region)  # not the frame, whose titles are dear to draw

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual works these out anew each time, which is too dear to do for each line.
        state = size, style, _ = self.size, self.rich_style, self.app.theme
        if self._strips is None or state != self._drawn_for:
            strips = self.draw()
            strips += [Strip([])] * (size.height - len(strips))
            self._strips = [strip.adjust_cell_length(size.width, style) for strip in strips]
            self._drawn_for = state
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if self._strips and y < len(self._strips) else Strip([])


class TextPane(VerticalScroll):
    """A pane that scrolls the text of its one Static."""

    DEFAULT_CLASSES = "pane"

    def compose(self) -> ComposeResult:
        yield Static()

    def write(self, text: Content) -> None:
        """Show this text. Unless it is new, that costs no layout."""
        static = self.query_one(Static)
        if not (isinstance(static.content, Content) and static.content.is_same(text)):
            static.update(text)
