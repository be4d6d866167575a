"""The command palette. Unlike Textual's own, it searches at once, and shows each action's key."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.fuzzy import Matcher
from textual.style import Style

from llm_lattice_tui.app.keys import Action
from llm_lattice_tui.app.screens.search import SearchDialog

KEY_WIDTH = 11


class Palette(SearchDialog[Action]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+p", "dismiss", "Close")]

    def __init__(self, offered: Sequence[Action]) -> None:
        super().__init__("Commands", "↑↓ choose · enter run", "Type a part of its name")
        self._offered = self._found = offered

    def search(self) -> None:
        query = self.line.value.strip()
        matcher = Matcher(query, match_style=Style(bold=True, underline=True))
        scores = {each: matcher.match(each.title) if query else 1 for each in self._offered}
        self._found = sorted(filter(scores.get, self._offered), key=lambda each: -scores[each])
        lines = [
            Content.assemble(
                (each.key.ljust(KEY_WIDTH), "dim"),
                matcher.highlight(each.title) if query else each.title,
            )
            for each in self._found
        ]
        self.hits.show(lines, "No action has such a name.")

    def choose(self, index: int | None) -> None:
        if index is not None:
            self.dismiss(self._found[index])
