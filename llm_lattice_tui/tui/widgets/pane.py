from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static


class Pane(Widget, can_focus=True):
    """A framed part of a screen, which takes the focus, zooms, and explains itself.

    `HELP` is Markdown. Panes of one class that show different things each get an `explanation`.
    """

    DEFAULT_CLASSES = "pane"
    ALLOW_SELECT = False

    def __init__(self, explanation: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.explanation = explanation


class TextPane(VerticalScroll):
    """A pane that scrolls the text of its one Static."""

    DEFAULT_CLASSES = "pane"

    def compose(self) -> ComposeResult:
        yield Static()
