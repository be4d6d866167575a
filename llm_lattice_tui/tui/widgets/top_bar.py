from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.studies.watch import Watch
from llm_lattice_tui.text import printable

TABS = ("live", "sweeps")


class Tab(Static):
    async def on_click(self) -> None:
        await self.app.switch_mode(self.name or "")


class TopBar(Horizontal):
    """The screens, and on the Live screen where the answers come from."""

    def __init__(self, current: str) -> None:
        super().__init__()
        self._current = current

    def compose(self) -> ComposeResult:
        yield Static("llm-lattice", id="brand")
        for key, name in enumerate(TABS, start=1):
            classes = "-current" if name == self._current else ""
            yield Tab(f"{key} {name.title()}", name=name, classes=classes)
        yield Static(id="origin")
        yield Static(id="source")

    def show(self, watch: Watch) -> None:
        source = watch.source
        mode = f" ({source.mode})" if source.model and source.mode and not source.live else ""
        # The kind of source has a widget of its own, so that a long name cannot push it out.
        texts = {
            "origin": f"{watch.preset.name} · {source.name}",
            "source": f" · {source.kind}{mode}",
        }
        for name, text in texts.items():
            if (line := self.query_one(f"#{name}", Static)).content != (
                new := Content(printable(text))
            ):
                line.update(new)
