"""How the viewer steers a crowd: with stubborn agents, and with a cursor in its picture."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from textual import events, on
from textual.binding import Binding, BindingType
from textual.message import Message

from llm_lattice_tui.app.keys import hidden
from llm_lattice_tui.app.view import CrowdPanes
from llm_lattice_tui.app.widgets.pane import DrawnPane
from llm_lattice_tui.crowd.live import LiveCrowd, Snapshot

MOVES = {"left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}
PIN, CURSOR = "×", "◆"
CURSOR_HINTS = {"←↑↓→": "Move", "enter": "Paint", "x": "Stubborn", "i": "Prompt"}

# Changes a session's crowd.
Steering = Callable[[LiveCrowd], None]
STEER_KEY = hidden("e", "steer", "Steer: select, paint and pin agents")
STUBBORN_KEYS = (
    hidden("x", "stubborn(1)", "More stubborn agents"),
    hidden("X,shift+x", "stubborn(-1)", "Fewer stubborn agents"),
    hidden("backspace", "let_go", "Undo all steering: stubborn agents, field, coupling and bias"),
)
FIELD_KEYS = (
    hidden("h", "field(-1)", "Lower outside field"),
    hidden("H,shift+h", "field(1)", "Higher outside field"),
)


class Steerable(DrawnPane):
    """A picture of a crowd with a cursor, in which the keys and the mouse paint and pin agents."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(key, f"move{by}", f"Move the cursor {key}", show=False, id=f"cursor-{key}")
            for key, by in MOVES.items()
        ),
        Binding("enter", "paint", "Paint agents against the majority", show=False, id="paint"),
        Binding("x", "pin", "Make these agents stubborn, or free them", show=False, id="pin"),
        Binding("escape", "leave", "Put the cursor away", show=False, id="leave-cursor"),
    ]

    @dataclass
    class Steered(Message):
        """Asks for a change to the crowd. Without an action, only the cursor has moved."""

        action: Steering | None = None

    snapshot: Snapshot | None = None
    # The selected agent.
    cursor: int | None = None
    # Where a button went down, and what its drag paints.
    _pressed: int | None = None
    _stroke: int | None = None

    def site_at(self, event: events.MouseEvent) -> int | None:
        raise NotImplementedError

    def middle(self) -> int | None:
        """Return the agent at which the cursor starts."""
        raise NotImplementedError

    def beside(self, site: int, down: int, across: int) -> int:
        """Return the next agent in this direction."""
        raise NotImplementedError

    def select(self, site: int | None) -> None:
        self.cursor = site
        self.refresh_bindings()
        self.post_message(self.Steered())

    def toggle_cursor(self) -> None:
        self.focus()
        self.select(self.middle() if self.cursor is None else None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.cursor is not None

    def action_move(self, down: int, across: int) -> None:
        self.select(self.beside(self.cursor or 0, down, across))

    def action_paint(self) -> None:
        site = self.cursor or 0
        self.post_message(self.Steered(lambda live: live.paint(site, site)))

    def action_pin(self) -> None:
        self.post_message(self.Steered(partial(LiveCrowd.toggle_pins, agent=self.cursor or 0)))

    def action_leave(self) -> None:
        self.select(None)

    def on_blur(self) -> None:
        if self.screen.is_current and self.app.app_focus:
            self.select(None)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._pressed, self._stroke = self.site_at(event), None

    def on_mouse_move(self, event: events.MouseMove) -> None:
        site, pin = self.site_at(event), True if event.button == 3 or event.ctrl else None
        if not event.button or self._pressed is None or site is None or not self.snapshot:
            return
        if site != self._pressed or self._stroke is not None:
            # One colour for the whole stroke, also once that is the majority's.
            self._stroke = self.snapshot.minority if self._stroke is None else self._stroke
            start, self._pressed = self._pressed, site
            paint = partial(LiveCrowd.paint, start=start, end=site, index=self._stroke, pin=pin)
            self.post_message(self.Steered(paint))

    def on_mouse_up(self, event: events.MouseUp) -> None:
        site, self._pressed = self._pressed, None
        if site is not None and self._stroke is None:
            self.select(site)
            if event.button == 3 or event.ctrl:
                self.action_pin()


class StubbornPanes(CrowdPanes):
    """Panes of a crowd whose agents can be made stubborn."""

    @property
    def hints(self) -> dict[str, str]:
        return {"x/X": "Stubborn"}

    def action_stubborn(self, direction: int) -> None:
        self.session.steer(lambda live: live.turn_stubborn(direction))

    def action_let_go(self) -> None:
        self.session.steer(LiveCrowd.free_all)
        self.session.change(outside_field=0.0, coupling=1.0, bias=None)


class SteeredPanes(StubbornPanes):
    """Panes with one `Steerable` among them, whose changes they pass on to the session."""

    PICTURE: ClassVar[type[Steerable]]

    @property
    def selected(self) -> int | None:
        return self.query_one(self.PICTURE).cursor if self.is_mounted else None

    @property
    def hints(self) -> dict[str, str]:
        if self.selected is not None:
            return CURSOR_HINTS | ({"h/H": "Field"} if self.session.offers("field") else {})
        return {"e": "Steer", **super().hints} if self.session.offers("steer") else {}

    def open(self, session: Any) -> None:
        self.query_one(self.PICTURE).cursor = None
        super().open(session)

    def action_field(self, direction: int) -> None:
        self.session.turn("outside_field", direction)

    async def action_steer(self) -> None:
        if self.screen.maximized is not (pane := self.query_one(self.PICTURE)):
            await self.run_action("screen.unzoom")
        pane.toggle_cursor()

    @on(Steerable.Steered)
    def _steered(self, event: Steerable.Steered) -> None:
        change = partial(self.session.steer, event.action) if event.action else None
        self.post_message(self.Changed(change))
