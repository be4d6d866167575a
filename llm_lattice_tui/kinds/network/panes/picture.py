"""The picture of a network, and the brush that paints and pins its agents."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from rich.segment import Segment
from rich.style import Style
from textual.events import MouseEvent
from textual.strip import Strip

from llm_lattice_tui.app.themes import palette
from llm_lattice_tui.app.widgets.steering import Steerable, Steering
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.kinds.network.panes.canvas import Canvas, Look, canvas_of

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.network.live.crowd import LiveNetwork, Picture

# On a grid, the brush reaches about this share of the agents. In a laid-out graph it takes one.
REACH = 0.025
PIN, CURSOR = "×", "◆"


def paint_for(shares: Floats) -> int:
    """Return the label to paint with: the last, which the stubborn hold, unless that leads."""
    last = len(shares) - 1
    return 0 if shares.argmax() == last else last


def _around(crowd: "LiveNetwork", agents: Sequence[int]) -> Ints:
    """Return these agents, with whole rings of their neighbours until the brush is full."""
    assert crowd.network
    lists, ring, reached = crowd.network.graph.neighbours, {*agents}, {*agents}
    wanted = 0 if crowd.layout.grid is None else min(REACH * crowd.network.agents, 20_000)
    while ring and len(reached) < wanted:
        ring = {other for agent in ring for other in lists.of_agent(agent).tolist()} - reached
        if len(reached) + len(ring) > 2 * wanted:
            break
        reached |= ring
    return np.array([*reached])


def paint_agents(
    crowd: "LiveNetwork", agents: Sequence[int], label: int, *, pin: bool | None = None
) -> None:
    # The size may have changed since the agents were drawn.
    if crowd.network and agents and max(agents) < crowd.network.agents:
        crowd.steer(_around(crowd, agents), label, pin=pin)


def toggle_pins(crowd: "LiveNetwork", agent: int, label: int) -> None:
    if crowd.network and crowd.network.seating.stubborn[agent : agent + 1].any():
        crowd.steer(_around(crowd, [agent]), None, pin=False)
    else:
        paint_agents(crowd, [agent], label, pin=True)


def free_all(crowd: "LiveNetwork") -> None:
    if crowd.network and crowd.network.seating.stubborn.any():
        crowd.steer(np.arange(crowd.network.agents), None, pin=False)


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
agents are marked ×. **[** and **]** turn an outside field, which favours the first label.
"""

    _picture: "Picture | None" = None
    _looks: Sequence[Look] = ()
    _paint = 0
    _canvas: Canvas | None = None
    _canvas_for: object = None

    def show(self, picture: "Picture | None", looks: Sequence[Look], paint: int) -> None:
        self._picture, self._looks, self._paint = picture, looks, paint
        if picture and self.cursor is not None and self.cursor >= len(picture.held):
            self.cursor = self.middle() or 0
        self._say_what_is_left_out()
        self.changed()

    def on_resize(self) -> None:
        self._say_what_is_left_out()

    def _say_what_is_left_out(self) -> None:
        notes = [self._picture.layout.note if self._picture else ""]
        if (canvas := self.canvas) and canvas.hidden:
            notes.append(f"{canvas.hidden:,} unseen")
        if (text := " · ".join(filter(None, notes))) != self.border_subtitle:
            self.border_subtitle = text

    @property
    def canvas(self) -> Canvas | None:
        if not (self._picture and self.size.area):
            return None
        if (state := (self._picture.layout, self.size)) != self._canvas_for:
            self._canvas, self._canvas_for = canvas_of(self._picture.layout, *self.size), state
        return self._canvas

    @property
    def minority(self) -> int:
        return self._paint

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

    def painting(self, start: int, end: int, paint: int | None, *, pin: bool | None) -> Steering:
        label = self._paint if paint is None else paint
        return lambda crowd: paint_agents(crowd, [start, end], label, pin=pin)

    def pinning(self, site: int) -> Steering:
        label = self._paint
        return lambda crowd: toggle_pins(crowd, site, label)

    def _styles(self, *, filled: bool) -> list[Style]:
        """Return the style of each label, and then those of the cursor and of the ground."""
        theme, blank = self.app.current_theme, self.rich_style
        colours = [palette(theme)[look.colour] for look in self._looks]
        labels = [Style(color=colour, bold=True) for colour in colours]
        if self.app.no_color:
            labels = [Style(bold=True)] * len(colours)
        elif filled:
            labels = [Style(color=theme.background, bgcolor=colour) for colour in colours]
        ground = Style(dim=True) if self.app.no_color else Style(color=theme.variables["frame"])
        return [blank + each for each in (*labels, Style(bold=True, reverse=not filled), ground)]

    def draw(self) -> list[Strip]:
        if not ((picture := self._picture) and (canvas := self.canvas)):
            return []
        agents, labels = canvas.agents, len(self._looks)
        held = picture.held[agents]
        glyphs = np.array([ord(look.glyph) for look in self._looks])[held]
        glyphs[picture.pinned[agents]] = ord(PIN)
        kinds = np.where(agents >= 0, held, labels + 1)
        if self.cursor is not None:
            glyphs[agents == self.cursor], kinds[agents == self.cursor] = ord(CURSOR), labels
        codes = np.where((agents >= 0) & (canvas.marked > 0), glyphs, canvas.ground)
        styles, strips = self._styles(filled=picture.layout.grid is not None), []
        for row, sorts in zip(codes.tolist(), kinds, strict=True):
            line = "".join(map(chr, row))
            cuts = [0, *(np.flatnonzero(np.diff(sorts)) + 1).tolist(), len(line)]
            runs = [Segment(line[a:b], styles[sorts[a]]) for a, b in pairwise(cuts)]
            strips.append(Strip(runs, len(line)))
        return strips
