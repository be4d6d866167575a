"""The picture of a crowd on a graph, which the viewer can steer."""

from collections.abc import Sequence

import numpy as np
from rich.style import Style
from textual.content import Content
from textual.events import MouseEvent
from textual.strip import Strip

from llm_lattice_tui.app.themes import DARK, LIGHT, palette
from llm_lattice_tui.app.widgets.canvas import GLYPHS, Canvas, Look, canvas_of
from llm_lattice_tui.app.widgets.pane import styled_runs
from llm_lattice_tui.app.widgets.steering import CURSOR, PIN, Steerable
from llm_lattice_tui.base.text import counted, listed, printable, shortened
from llm_lattice_tui.crowd.graphs.layout import Positions
from llm_lattice_tui.crowd.live import Snapshot


class GraphPane(Steerable):
    """Draws the agents on their grid or graph, each in the colour and the glyph of its label."""

    _layout_shown: Positions | None = None
    _looks: Sequence[Look] = ()
    _canvas: Canvas | None = None
    _canvas_for: object = None
    # The canvas with the stubborn agents in front, and those agents.
    _with_stubborn: Canvas | None = None
    _stubborn = np.empty(0, np.int64)

    def show(self, snapshot: Snapshot, layout: Positions | None, looks: Sequence[Look]) -> None:
        """Show the crowd, with a look for each of its values."""
        self.snapshot, self._looks, self._layout_shown = snapshot, looks, layout
        if layout and self.cursor is not None and self.cursor >= len(snapshot.held):
            self.cursor = self.middle() or 0
        if not np.array_equal(stubborn := np.flatnonzero(snapshot.pinned), self._stubborn):
            self._stubborn, self._with_stubborn = stubborn, None
        self._say_what_is_left_out()
        self.changed()

    def on_resize(self) -> None:
        self._say_what_is_left_out()

    def _say_what_is_left_out(self) -> None:
        notes = [self._layout_shown.note if self._layout_shown else ""]
        if (canvas := self.canvas) and canvas.hidden:
            notes.append(f"{canvas.hidden:,} unseen")
        if (text := " · ".join(filter(None, notes))) != self.border_subtitle:
            self.border_subtitle = text

    @property
    def canvas(self) -> Canvas | None:
        if not (self._layout_shown and self.size.area):
            return None
        if (state := (self._layout_shown, self.size)) != self._canvas_for:
            self._canvas, self._canvas_for = canvas_of(self._layout_shown, *self.size), state
            self._with_stubborn = None
        if self._canvas and not self._with_stubborn:
            self._with_stubborn = self._canvas.showing(self._stubborn)
        return self._with_stubborn

    def stubborn_line(self) -> Content:
        """Return how many agents are stubborn, at which labels, and how many the picture lacks."""
        snapshot, layout, canvas = self.snapshot, self._layout_shown, self.canvas
        if not (snapshot and layout and snapshot.pins):
            return Content()
        unseen = int((~np.isin(self._stubborn, canvas.agents)).sum()) if canvas else 0
        held = [self._looks[value] for value in np.unique(snapshot.held[snapshot.pinned])]
        styles = [f"$curve-{look.colour}" for look in held] if layout.grid is None else [""]
        marks = (Content.styled(PIN, f"bold reverse {style}".strip()) for style in styles)
        return Content.assemble(
            *marks,
            f" marks {counted(snapshot.pins, 'stubborn agent')} at ",
            listed(printable(shortened(look.label, 12)) for look in held),
            f"; {unseen:,} unseen." if unseen else ".",
        )

    def _nearest(
        self, row: float, column: float, towards: tuple[int, int] | None = None
    ) -> tuple[int, float] | None:
        """Return the nearest agent and its distance in columns, if need be in one direction."""
        if not (canvas := self.canvas):
            return None
        rows, columns = np.nonzero((canvas.agents >= 0) & (canvas.marked > 0))
        down, across = 2.0 * (rows - row), columns - float(column)
        distance = np.hypot(down, across)
        if towards:
            ahead = down * towards[0] + across * towards[1]
            distance = np.where(ahead > 0, 3 * distance - 2 * ahead, np.inf)
        if not np.isfinite(distance).any():
            return None
        best = distance.argmin()
        return int(canvas.agents[rows[best], columns[best]]), float(distance[best])

    def _place(self, agent: int) -> tuple[int, int] | None:
        if not (canvas := self.canvas):
            return None
        found = np.argwhere((canvas.agents == agent) & (canvas.marked > 0))
        return (int(found[0][0]), int(found[0][1])) if len(found) else None

    def site_at(self, event: MouseEvent) -> int | None:
        if (offset := event.get_content_offset(self)) is None or not (canvas := self.canvas):
            return None
        if (agent := int(canvas.agents[offset.y, offset.x])) >= 0:
            return agent
        near = self._nearest(offset.y, offset.x)
        return near[0] if near and near[1] <= 2 else None

    def middle(self) -> int | None:
        near = self._nearest(self.size.height / 2, self.size.width / 2)
        return near[0] if near else None

    def beside(self, site: int, down: int, across: int) -> int:
        if not (place := self._place(site)):
            return self.middle() or 0
        near = self._nearest(*place, (down, across))
        return near[0] if near else site

    def _styles(self, *, filled: bool) -> list[Style]:
        """Return the styles of the labels, the cursor, the ground and the labels when stubborn."""
        theme, blank = self.app.current_theme, self.rich_style
        colours = [palette(theme)[look.colour] for look in self._looks]
        labels = [Style(color=colour, bold=True) for colour in colours]
        if self.app.no_color:
            labels = [Style(bold=True)] * len(colours)
        elif filled:
            labels = [Style(color=theme.background, bgcolor=colour) for colour in colours]
        ground = Style(dim=True) if self.app.no_color else Style(color=theme.variables["frame"])
        stubborn = [style + Style(bold=True, reverse=True) for style in labels]
        if filled and not self.app.no_color:
            # Among coloured cells only black or white stands out, which the other theme is for.
            other = LIGHT if theme.dark else DARK
            inks = [palette(other)[look.colour] for look in self._looks]
            stubborn = [Style(color=ink, bgcolor=other.background, bold=True) for ink in inks]
        cursor = Style(bold=True, reverse=not filled)
        return [blank + each for each in (*labels, cursor, ground, *stubborn)]

    def draw(self) -> list[Strip]:
        snapshot, layout, canvas = self.snapshot, self._layout_shown, self.canvas
        if not (snapshot and layout and canvas):
            return []
        agents, labels = canvas.agents, len(self._looks)
        held = snapshot.held[agents]
        glyphs = np.array([ord(look.glyph) for look in self._looks])[held]
        kinds = np.where(agents >= 0, held, labels + 1)
        stubborn = snapshot.pinned[agents] & (agents >= 0)
        glyphs[stubborn] = ord(PIN)
        kinds[stubborn] += labels + 2
        if self.cursor is not None:
            glyphs[agents == self.cursor], kinds[agents == self.cursor] = ord(CURSOR), labels
        codes = np.where((agents >= 0) & (canvas.marked > 0), glyphs, canvas.ground)
        styles = self._styles(filled=layout.grid is not None)
        lines = ("".join(map(chr, row)) for row in codes.tolist())
        return [Strip(styled_runs(*each, styles)) for each in zip(lines, kinds, strict=True)]


def wins_line(snapshot: Snapshot, looks: Sequence[Look]) -> Content:
    """Return how many restarts each label has won. Of many labels, only winners are named."""
    if not (wins := snapshot.wins):
        return Content.styled("Restart with r to tally who wins.", "dim")
    named = [label for label in range(len(looks)) if wins[label] or len(looks) <= len(GLYPHS)]
    parts = [looks[label].swatch + f"\xa0{wins[label]}" for label in named]
    nobody = "neither" if len(looks) == 2 else "none"
    parts += [Content(f"{nobody}\xa0{wins[None]}")] if wins[None] else []
    return Content.styled("Wins ", "bold") + Content("  ").join(parts)
