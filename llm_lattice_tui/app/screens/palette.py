"""The command palette. Unlike Textual's own, it searches at once, and shows each action's key."""

from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.fuzzy import Matcher
from textual.style import Style
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from llm_lattice_tui.app.keys import Action
from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.app.widgets.lists import ChoiceList

KEY_WIDTH = 11


class Hits(ChoiceList, can_focus=False):
    """The actions that match. The focus stays in the search field."""


class Palette(Dialog[Action]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,ctrl+p", "dismiss", "Close", id="close-palette"),
        Binding("down", "move('cursor_down')", "Next", id="next-action"),
        Binding("up", "move('cursor_up')", "Previous", id="previous-action"),
        Binding("pagedown", "move('page_down')", "Next page"),
        Binding("pageup", "move('page_up')", "Previous page"),
    ]

    def __init__(self, offered: Sequence[Action]) -> None:
        super().__init__()
        self._offered = self._found = offered

    def compose(self) -> ComposeResult:
        with framed(Vertical(), "Commands", "↑↓ choose · enter run"):
            yield Input(placeholder="Type a part of its name", compact=True)
            yield Hits(compact=True)

    def on_mount(self) -> None:
        self._search()

    @on(Input.Changed)
    def _search(self) -> None:
        query = self.query_one(Input).value.strip()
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
        hits = self.query_one(Hits)
        hits.set_options(lines or [Option("No action has such a name.", disabled=True)])
        hits.action_first()

    async def action_move(self, how: str) -> None:
        await self.query_one(Hits).run_action(how)

    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _choose(self) -> None:
        if self._found and (index := self.query_one(Hits).highlighted) is not None:
            self.dismiss(self._found[index])
