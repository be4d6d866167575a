"""The small dialogs: a choice, a long text and the list of presets."""

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import OptionList, Static

from llm_lattice_tui.app.keys import actions
from llm_lattice_tui.app.widgets.lists import ChoiceList
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.preset.loading import Entry, catalogue

Result = TypeVar("Result")
Frame = TypeVar("Frame", bound=Widget)


class Dialog(ModalScreen[Result]):
    def dismiss(self, result: Any = None) -> AwaitComplete:
        # A double click asks for this twice.
        if not self.is_active:
            return AwaitComplete()
        # Otherwise its workers would outlive its widgets.
        self.workers.cancel_node(self)
        return super().dismiss(result)


def framed(widget: Frame, title: str, keys: str) -> Frame:
    widget.add_class("dialog")
    widget.border_title, widget.border_subtitle = Content(printable(title)), f"{keys} · esc close"
    return widget


class ChoiceScreen(Dialog[str]):
    """Asks a question, and returns the chosen answer, or None if it is closed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Close", id="close-choice"),
    ]

    def __init__(self, title: str, question: str, answers: Sequence[str]) -> None:
        super().__init__()
        self._heading, self._question, self._answers = title, question, answers

    def compose(self) -> ComposeResult:
        with framed(Vertical(), self._heading, "↑↓ choose · enter"):
            yield Static(Content(printable(self._question)))
            yield ChoiceList(*(Content(printable(each)) for each in self._answers), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._answers[event.option_index])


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


def _row(entry: Entry, width: int) -> Table:
    """Return a grid, so that a long description wraps within its own column."""
    row = Table.grid()
    row.add_column(width=width + 1, no_wrap=True)
    mark = "*" if entry.agent == "model" else ""
    name = Text.assemble((entry.name.ljust(width - 1), "bold"), mark)
    row.add_row(name, Text(entry.description))
    return row


class PresetScreen(Dialog[Entry]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,p,q", "dismiss", "Close", id="close-presets"),
    ]

    def __init__(self, current: str) -> None:
        super().__init__()
        self._current = current
        self._entries = sorted(catalogue(), key=lambda e: (e.agent != "lesson", e.name != "tour"))

    def compose(self) -> ComposeResult:
        width = max(len(entry.name) for entry in self._entries) + 2
        options = ChoiceList(*(_row(entry, width) for entry in self._entries))
        names = [entry.name for entry in self._entries]
        options.highlighted = names.index(self._current) if self._current in names else 0
        yield framed(options, "Presets", "* needs a server · enter open")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._entries[event.option_index])
