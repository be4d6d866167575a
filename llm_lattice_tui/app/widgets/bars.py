"""The lines around the panes: the tabs, the status and the hints."""

import re
import time
from collections.abc import Mapping

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Footer, Static

from llm_lattice_tui.app.shared import TABS, Shared
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.shown import Status
from llm_lattice_tui.jobs.listing import one_line

# A shorter wait, as after each change of a control, is not worth laying out the screen twice.
BUSY_SECONDS = 0.2
GAP = "  "
# The name of a log would leave no room for that of its model.
NAMED_LOG = re.compile(r"(bundled )?recording from the log [^,]*")


class Tab(Static):
    async def on_click(self) -> None:
        await self.app.switch_mode(self.name or "")


class Origin(Widget):
    """Where room is short, the title goes first, then the model's name, and never its kind."""

    parts = ("", "", "")

    def render(self) -> Content:
        title, model, kind = self.parts
        if len(f"{model} · {kind}") > self.size.width:
            kind = NAMED_LOG.sub("recording of a log", kind)
        room = self.size.width - Content(f" · {kind}").cell_length
        name = Content(f"{title} · {model}" if title != model else model)
        if name.cell_length > room:
            name = Content(model).truncate(max(1, room), ellipsis=True)
        return Content.assemble(name, " · ", (kind, "bold")) if kind else Content()


class TopBar(Horizontal):
    """The screens, and where the answers on this one come from."""

    def __init__(self, current: str) -> None:
        super().__init__()
        self._current = current

    def compose(self) -> ComposeResult:
        yield Static("llm-lattice", id="brand")
        for key, name in enumerate(TABS, start=1):
            classes = "-current" if name == self._current else ""
            yield Tab(f"{key} {name.title()}", name=name, classes=classes)
        yield Origin()

    def show(self, title: str = "", model: str = "", kind: str = "") -> None:
        origin = self.query_one(Origin)
        if (parts := (printable(title), printable(model), printable(kind))) != origin.parts:
            origin.parts = parts
            origin.refresh()


class KeyBar(Footer):
    """A footer that is built anew only when its keys change, and not at each move of the focus."""

    _shown: list[object] | None = None

    def _keys(self) -> list[object]:
        return [each[1:] for each in self.screen.active_bindings.values() if each.binding.show]

    def compose(self) -> ComposeResult:
        widgets = list(super().compose())
        self._shown = self._keys() if widgets else None
        yield from widgets

    async def recompose(self) -> None:
        if self.is_attached and self._keys() != self._shown:
            await super().recompose()


class StatusLine(Static):
    # What the line shows.
    status = Status()
    _preparing_since: float | None = None

    def show(self, status: Status) -> bool:
        """Show the status, and return whether the line has anything to say."""
        now = time.monotonic()
        self._preparing_since = (self._preparing_since or now) if status.preparing else None
        if self._preparing_since and now - self._preparing_since < BUSY_SECONDS:
            status = Status()
        if status != self.status:
            self.status = status
            self.update(Content(printable(status.trouble or status.busy)))
            self.set_class(bool(status.trouble), "-trouble")
        return bool(status.trouble or status.busy)


class Hints(Widget):
    """The queue's state, and as many as fit of the keys for which the footer has no room."""

    _parts: tuple[Content, ...] = ()

    def show(self, shared: Shared, keys: Mapping[str, str], *, keys_first: bool) -> None:
        parts = [Content.assemble((key, "bold $primary"), f" {name}") for key, name in keys.items()]
        if state := printable(shared.trouble) or (shared.jobs and one_line(shared.jobs)):
            parts.insert(
                len(parts) if keys_first else 0, Content.assemble(("Queue ", "bold"), state)
            )
        if tuple(parts) != self._parts:
            self._parts = tuple(parts)
            self.refresh()

    def render(self) -> Content:
        parts = list(self._parts)
        while len(parts) > 1 and Content(GAP).join(parts).cell_length > self.size.width:
            parts.pop()
        return Content(GAP).join(parts)
