from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.report.jobs import one_line
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.shared import Shared

KEYS = {"l": "Tour", "v": "Side by side", "e": "Steer", "[]": "Field", "s": "Save", "a": "Queue"}
STEERING = {
    "←↑↓→": "Move",
    "enter": "Paint",
    "x": "Pin",
    "i": "Prompt",
    "[]": "Field",
    "esc": "Done",
}
FOR_LATTICES = ("v", "e", "[]")


class Hints(Static):
    """The queue's state, and the keys for which the footer has no room."""

    def show(self, shared: Shared, *, lattice: bool, steering: bool) -> None:
        parts = [
            Content.assemble((key, "bold $primary"), f" {name}")
            for key, name in (STEERING if steering else KEYS).items()
            if lattice or key not in FOR_LATTICES
        ]
        if state := printable(shared.trouble) or (shared.jobs and one_line(shared.jobs)):
            parts.insert(len(parts) * steering, Content.assemble(("Queue ", "bold"), state))
        if self.content != (line := Content("  ").join(parts)):
            self.update(line, layout=False)
