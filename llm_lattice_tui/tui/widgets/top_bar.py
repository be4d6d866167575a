from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.shared import TABS


class Tab(Static):
    async def on_click(self) -> None:
        await self.app.switch_mode(self.name or "")


class Origin(Widget):
    """Where room is short, the title goes first, then the model's name, and never its kind."""

    parts = ("", "", "")

    def render(self) -> Content:
        title, model, kind = self.parts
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
