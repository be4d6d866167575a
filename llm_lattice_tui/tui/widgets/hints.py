from collections.abc import Mapping

from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.report.jobs import one_line
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.shared import Shared


class Hints(Static):
    """The queue's state, and the keys for which the footer has no room."""

    def show(self, shared: Shared, own: Mapping[str, str], *, steering: bool) -> None:
        """Show the kind's `own` keys among those of the screen."""
        keys = (
            {**own, "esc": "Done"} if steering else {"l": "Tour", **own, "s": "Save", "a": "Queue"}
        )
        parts = [Content.assemble((key, "bold $primary"), f" {name}") for key, name in keys.items()]
        if state := printable(shared.trouble) or (shared.jobs and one_line(shared.jobs)):
            parts.insert(len(parts) if steering else 0, Content.assemble(("Queue ", "bold"), state))
        if self.content != (line := Content("  ").join(parts)):
            self.update(line, layout=False)
