from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.studies.watch import Watch
from llm_lattice_tui.text import printable


class TopBar(Horizontal):
    """The preset, and where the answers come from."""

    def compose(self) -> ComposeResult:
        yield Static("llm-lattice", id="brand")
        yield Static(id="preset")
        yield Static(id="source")

    def show(self, watch: Watch) -> None:
        source = watch.source
        mode = f" ({source.mode})" if source.model and source.mode and not source.live else ""
        origin = Content.assemble(printable(source.name), " · ", (source.kind + mode, "bold"))
        for name, content in (
            ("preset", Content(printable(watch.preset.name))),
            ("source", origin),
        ):
            if (line := self.query_one(f"#{name}", Static)).content != content:
                line.update(content)
