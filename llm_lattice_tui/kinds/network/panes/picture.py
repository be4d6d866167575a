"""The picture of a network, which the viewer can steer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from rich.style import Style
from textual.events import MouseEvent
from textual.strip import Strip

from llm_lattice_tui.app.themes import DARK, LIGHT, palette
from llm_lattice_tui.app.widgets.pane import styled_runs
from llm_lattice_tui.app.widgets.steering import CURSOR, PIN, Steerable
from llm_lattice_tui.kinds.network.panes.canvas import Canvas, Look, canvas_of

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.network.live.crowd import NetworkSnapshot
    from llm_lattice_tui.kinds.network.live.layout import Positions


class NetworkPane(Steerable):
    """Draws the agents on their grid or graph, each in the colour and the glyph of its label."""

    HELP = """
### Network
Each mark is an agent, and its colour and glyph are its answer. A lattice is drawn as a grid, whose
edges wrap around. Any other graph is laid out so that neighbours lie close, with dotted ties. One
of 500 agents or more gets no layout, and is shown row by row, hubs first. The frame says how many
agents are unseen for lack of room, and **z** makes more. In one **sweep**, each agent is asked once
on average.

### Steering
Click an agent, or press **e**, to see its prompt and its odds. The arrows then move the cursor ◆.
**enter**, or a drag, paints agents with the last label, or with the first if the last one leads.
**x**, or a drag with the right button, also pins them so that they never change: these stubborn
agents are marked × in reverse. Where several agents share a place, a stubborn one is drawn, unless
they would then fill over a quarter of the picture. **[** and **]** turn an outside field, which
favours the first label.
"""

    snapshot: "NetworkSnapshot | None" = None
    _layout_shown: "Positions | None" = None
    _looks: Sequence[Look] = ()
    _canvas: Canvas | None = None
    _canvas_for: object = None
    # The canvas with the stubborn agents in front, and those agents.
    _with_stubborn: Canvas | None = None
    _stubborn = np.empty(0, np.int64)

    def show(self, snapshot: "NetworkSnapshot", looks: Sequence[Look]) -> None:
        self.snapshot, self._looks, self._layout_shown = snapshot, looks, snapshot.layout
        if snapshot.layout and self.cursor is not None and self.cursor >= len(snapshot.held):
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

    @property
    def stubborn_unseen(self) -> int:
        canvas = self.canvas
        return int((~np.isin(self._stubborn, canvas.agents)).sum()) if canvas else 0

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
        if not ((snapshot := self.snapshot) and snapshot.layout and (canvas := self.canvas)):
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
        styles = self._styles(filled=snapshot.layout.grid is not None)
        lines = ("".join(map(chr, row)) for row in codes.tolist())
        return [Strip(styled_runs(*each, styles)) for each in zip(lines, kinds, strict=True)]
