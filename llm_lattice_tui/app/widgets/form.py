"""The lines of a form, each with a place for its error, and a file's first rows."""

from dataclasses import dataclass
from typing import ClassVar

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Label, Static

from llm_lattice_tui.base.text import printable, shortened
from llm_lattice_tui.study.form import Field, Understood

# Of a file's first rows, so many columns are shown, and so much of a cell.
MAX_COLUMNS, MAX_CELL = 8, 60
UNSET = "not set"


class Choice(Widget, can_focus=True):
    """A field whose value is picked: the arrows step through its list, and space opens that."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "step(-1)", "Previous value", id="previous-value"),
        Binding("right", "step(1)", "Next value", id="next-value"),
        Binding("space", "list", "List the values", id="list-values"),
        Binding("backspace,delete", "clear", "Empty the field", id="clear-value"),
    ]

    @dataclass
    class Asked(Message):
        """The viewer wants a neighbour of the value, or without a step the whole list."""

        field: Field
        step: int = 0
        # The start of a search in the list.
        typed: str = ""

    @dataclass
    class Cleared(Message):
        field: Field

    def __init__(self, field: Field, value: str) -> None:
        super().__init__()
        self.field, self.value, self.placeholder = field, value, ""

    def render(self) -> Content:
        text, room = printable(self.value or self.placeholder or UNSET), max(2, self.size.width - 2)
        if len(text) > room and self.field.holds in ("file", "preset"):
            text = "…" + text[1 - room :]  # a path's end says the most
        shown = Content.styled(text, "" if self.value else "dim")
        return Content.assemble(shown.truncate(room, ellipsis=True), (" ▾", "$primary"))

    def action_step(self, by: int) -> None:
        self.post_message(self.Asked(self.field, by))

    def action_list(self) -> None:
        self.post_message(self.Asked(self.field))

    def action_clear(self) -> None:
        self.post_message(self.Cleared(self.field))

    def on_click(self) -> None:
        self.action_list()

    def on_key(self, event: events.Key) -> None:
        if event.is_printable and event.key != "space":
            event.stop()
            self.post_message(self.Asked(self.field, typed=event.character or ""))

    def on_paste(self, event: events.Paste) -> None:
        self.post_message(self.Asked(self.field, typed=event.text.strip()))


class FormLine(Vertical):
    """A field with its label, and below them its error or, given room, what it is for."""

    def __init__(self, field: Field, text: str) -> None:
        super().__init__()
        self.field = field
        self.control = Choice(field, text) if field.is_picked else Input(text, compact=True)
        self._below = Static(Content(field.about), classes="below")
        self.display = bool(text) or not field.is_rare

    def compose(self) -> ComposeResult:
        yield Horizontal(Label(self.field.label), self.control)
        yield self._below

    def fill(self, text: str) -> None:
        self.control.value = text
        self.control.refresh()

    def show_default(self, text: str) -> None:
        self.control.placeholder = printable(text)
        self.control.refresh()

    def show_error(self, message: str) -> None:
        self._below.update(Content(printable(message) or self.field.about))
        self.set_class(bool(message), "-wrong")


def first_rows(understood: Understood) -> Group:
    """Return how a file was read, above a table of its first rows."""
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="bold")
    for heading in understood.headings[:MAX_COLUMNS]:
        table.add_column(_cell(heading))
    for row in understood.rows:
        table.add_row(*map(_cell, row[:MAX_COLUMNS]))
    sentences = understood.sentences
    if (hidden := len(understood.headings) - MAX_COLUMNS) > 0:
        sentences += f" Columns not shown here: {hidden}."
    return Group(*([Text(printable(sentences.strip()))] if sentences else []), table)


def _cell(text: str) -> Text:
    return Text(printable(shortened(text, MAX_CELL)), no_wrap=True, overflow="ellipsis")
