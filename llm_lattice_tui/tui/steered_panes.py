"""What the panes of a lattice and of a network share: a picture that can be steered."""

from functools import partial
from typing import Any, ClassVar

from textual import on

from llm_lattice_tui.tui.keys import hidden
from llm_lattice_tui.tui.view import CrowdPanes
from llm_lattice_tui.tui.widgets.steering import CURSOR_HINTS, Steerable

STEERING_KEYS = (
    hidden("e", "steer", "Steer: select, paint and pin agents"),
    hidden("left_square_bracket", "field(-1)", "Lower outside field"),
    hidden("right_square_bracket", "field(1)", "Higher outside field"),
)


class SteeredPanes(CrowdPanes):
    """Panes with one `Steerable` among them, whose changes they pass on to the session."""

    PICTURE: ClassVar[type[Steerable]]

    @property
    def selected(self) -> int | None:
        return self.query_one(self.PICTURE).cursor if self.is_mounted else None

    @property
    def cursor_hints(self) -> dict[str, str]:
        return CURSOR_HINTS | ({"[]": "Field"} if self.session.offers("field") else {})

    def open(self, session: Any) -> None:
        self.query_one(self.PICTURE).cursor = None
        super().open(session)

    def action_field(self, direction: int) -> None:
        self.session.turn_field(direction)

    async def action_steer(self) -> None:
        if self.screen.maximized is not (pane := self.query_one(self.PICTURE)):
            await self.run_action("screen.unzoom")
        pane.toggle_cursor()

    @on(Steerable.Steered)
    def _steered(self, event: Steerable.Steered) -> None:
        change = partial(self.session.steer, event.action) if event.action else None
        self.post_message(self.Changed(change))
