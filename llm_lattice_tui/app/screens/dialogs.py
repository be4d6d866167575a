"""What all dialogs share, and the one that shows a long text."""

from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, TypeVar

from rich.table import Table
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.events import ScreenResume
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Static

from llm_lattice_tui.app.keys import actions
from llm_lattice_tui.app.screens.main import add_size_classes
from llm_lattice_tui.base.text import printable

Result = TypeVar("Result")
Frame = TypeVar("Frame", bound=Widget)


class Dialog(ModalScreen[Result]):
    def __init__(self) -> None:
        super().__init__()
        add_size_classes(self)

    @on(ScreenResume)
    def _spare_restyling(self, event: ScreenResume) -> None:
        # When it first shows, every widget has only just been styled.
        event.refresh_styles &= self.stack_updates > 0

    def dismiss(self, result: Any = None) -> AwaitComplete:
        # A double click asks for this twice.
        if not self.is_active:
            return AwaitComplete()
        # Otherwise its workers would outlive its widgets.
        self.workers.cancel_node(self)
        return super().dismiss(result)

    def say(self, text: str, style: str = "") -> None:
        """Write in the line `#outcome`, where a dialog with fields tells what came of them."""
        self.query_one("#outcome", Static).update(Content.styled(printable(text), style))

    def leave_for(self, go: Callable[[], Awaitable[object]]) -> None:
        """Close, and then go to another screen. A closed dialog can do nothing more itself."""
        self.dismiss()
        self.app.call_later(go)


def framed(widget: Frame, title: str, keys: str) -> Frame:
    widget.add_class("dialog")
    widget.border_title, widget.border_subtitle = Content(printable(title)), f"{keys} · esc close"
    return widget


class TextScreen(Dialog[None]):
    """Shows something to read, such as help or a log."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,question_mark,i,l,q,w", "dismiss", "Close", id="close-text"),
    ]

    def __init__(self, title: str, *parts: Widget, from_end: bool = False) -> None:
        super().__init__()
        self._heading = title
        self._parts = parts
        self._from_end = from_end

    def compose(self) -> ComposeResult:
        yield framed(VerticalScroll(*self._parts), self._heading, "↑↓ scroll")

    def on_mount(self) -> None:
        if self._from_end:
            self.query_one(".dialog").scroll_end(animate=False)


def help_on(screen: Screen[Any]) -> TextScreen:
    """Return the help of the focused pane and of all that holds it, and then the keys."""
    from textual.widgets import Markdown  # its parser would delay the first frame

    nodes = (screen if screen.focused is None else screen.focused).ancestors_with_self
    texts = [getattr(node, "explanation", "") or node.HELP for node in nodes]
    keys = Table.grid(padding=(0, 2))
    for action in actions(screen):
        keys.add_row(Text(action.key, "bold"), Text(action.title))
    text = "\n\n".join([*(each.strip() for each in texts if each), "### Keys"])
    return TextScreen("Help", Markdown(text, open_links=False), Static(keys))
