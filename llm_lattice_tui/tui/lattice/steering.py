from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from llm_lattice_tui.live.lattice import brush
from llm_lattice_tui.live.lattice.crowd import LiveLattice
from llm_lattice_tui.tui.lattice.cells import LatticePane

MOVES = {"left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}


class SteeredPane(LatticePane):
    """The lattice that the viewer can select from, paint and pin."""

    HELP = f"""{LatticePane.HELP}
### Steering
Click an agent, or press **e**, to see its prompt and its odds. The arrows then move the cursor ◆.
**enter**, or a drag, paints agents against the majority. **x**, or a drag with the right button,
pins them so that they never change: these stubborn agents are marked ×. **[** and **]** turn an
outside field, which is added to h̃. A crowd yields most to any of these where χ peaks.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(key, f"move{by}", f"Move the cursor {key}", show=False, id=f"cursor-{key}")
            for key, by in MOVES.items()
        ),
        Binding("enter", "paint", "Paint agents against the majority", show=False, id="paint"),
        Binding("x", "pin", "Pin agents as stubborn, or free them", show=False, id="pin"),
        Binding("escape", "leave", "Put the cursor away", show=False, id="leave-cursor"),
    ]

    @dataclass
    class Steered(Message):
        """Asks for a change to the lattice. Without an action, only the cursor has moved."""

        action: Callable[[LiveLattice], None] | None = None

    # Where a button went down, and the spin that its drag paints.
    _pressed: int | None = None
    _stroke = 0

    def select(self, site: int | None) -> None:
        self.cursor = site
        self.refresh_bindings()
        self.post_message(self.Steered())

    def toggle_cursor(self) -> None:
        self.focus()
        self.select(self.side // 2 * (self.side + 1) if self.cursor is None else None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.cursor is not None

    def action_move(self, down: int, across: int) -> None:
        row, column = divmod(self.cursor or 0, self.side)
        self.select((row + down) % self.side * self.side + (column + across) % self.side)

    def action_paint(self) -> None:
        site = self.cursor or 0
        self.post_message(self.Steered(lambda lattice: brush.paint(lattice, site, site)))

    def action_pin(self) -> None:
        site = self.cursor or 0
        self.post_message(self.Steered(lambda lattice: brush.toggle_pins(lattice, site)))

    def action_leave(self) -> None:
        self.select(None)

    def on_blur(self) -> None:
        if self.screen.is_current and self.app.app_focus:
            self.select(None)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._pressed, self._stroke = self.site_at(event), 0

    def on_mouse_move(self, event: events.MouseMove) -> None:
        site, pin = self.site_at(event), True if event.button == 3 or event.ctrl else None
        if not event.button or self._pressed is None or site is None:
            return
        if site != self._pressed or self._stroke:
            # One colour for the whole stroke, also once that is the majority's.
            spin = self._stroke = self._stroke or self.minority
            start, self._pressed = self._pressed, site
            self.post_message(
                self.Steered(lambda lattice: brush.paint(lattice, start, site, spin, pin=pin))
            )

    def on_mouse_up(self, event: events.MouseUp) -> None:
        site, self._pressed = self._pressed, None
        if site is not None and not self._stroke:
            self.select(site)
            if event.button == 3 or event.ctrl:
                self.action_pin()
