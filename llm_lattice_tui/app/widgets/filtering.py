"""The filter that `/` puts on any list."""

from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.base.text import printable

# The keys that keep their meaning while a filter is typed.
PASSING = ("up", "down", "pageup", "pagedown", "home", "end", "tab", "shift+tab", "escape")


def has_words(text: str, query: str) -> bool:
    """Return whether the text holds every word of the query, in any order and letter case."""
    return all(word in text.casefold() for word in query.casefold().split())


class Filtered(Widget):
    """A list that `/` narrows down. Enter ends the typing, and escape brings all rows back.

    What was typed stands in the title of the list's frame.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "Filter", id="filter", tooltip="Filter this list"),
        Binding("escape", "unfilter", "Show all", id="unfilter", tooltip="End the filter"),
    ]

    query_text = ""
    _is_typing = False
    _plain_title = ""

    def refilter(self) -> None:
        """Show the rows that match `query_text`."""
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "unfilter":
            return self._is_typing or bool(self.query_text)
        return super().check_action(action, parameters)

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return self._is_typing and key not in PASSING and not key.startswith("ctrl+")

    def action_filter(self) -> None:
        self._set_filter(self.query_text, typing=True)

    def action_unfilter(self) -> None:
        self._set_filter("", typing=False)

    def on_key(self, event: events.Key) -> None:
        if not self.check_consume_key(event.key, event.character):
            return
        event.stop()
        if event.key == "enter":
            self._set_filter(self.query_text, typing=False)
        elif event.key == "backspace":
            self._set_filter(self.query_text[:-1], typing=True)
        elif event.is_printable:
            self._set_filter(f"{self.query_text}{event.character}", typing=True)

    def on_paste(self, event: events.Paste) -> None:
        if self._is_typing:
            self._set_filter(self.query_text + event.text.strip(), typing=True)

    def on_blur(self) -> None:
        if self._is_typing and self.app.app_focus:
            self._set_filter(self.query_text, typing=False)

    def _set_filter(self, text: str, *, typing: bool) -> None:
        frame = next(each for each in self.ancestors_with_self if each.has_class("pane"))
        assert isinstance(frame, Widget)
        self._plain_title = self._plain_title or str(frame.border_title)
        self.query_text, self._is_typing = text, typing
        shown = f" /{printable(text)}{'▏' if typing else ''}" if text or typing else ""
        frame.border_title = Content.assemble(self._plain_title, (shown, "bold $warning"))
        self.refilter()
        self.refresh_bindings()
