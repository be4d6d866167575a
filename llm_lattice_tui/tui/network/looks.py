"""The colour and the glyph of each label, so that either alone tells them apart."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

from llm_lattice_tui.report.plot import named_colours
from llm_lattice_tui.text import printable

GLYPHS = "●○▲□+≈"
# Places in the themes' palette. The sixth there is too near the second to stand beside it.
COLOURS = (0, 1, 2, 3, 4, 6)


class Look(NamedTuple):
    label: str
    glyph: str
    colour: int

    @property
    def swatch(self) -> Content:
        """The glyph in its colour, and then the label."""
        name = Content(printable(self.label)).truncate(12, ellipsis=True)
        return Content.assemble((self.glyph, f"bold $curve-{self.colour}"), "\xa0", name)


def looks_of(labels: Sequence[str]) -> list[Look]:
    return [*map(Look, labels, GLYPHS, named_colours(labels) or COLOURS)]
