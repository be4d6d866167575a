from collections.abc import Mapping

from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.report.jobs import one_line
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.shared import Shared

GAP = "  "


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
