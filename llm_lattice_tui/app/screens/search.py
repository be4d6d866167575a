"""Dialogs with a list that narrows as one types, and the one that asks for a choice."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.app.widgets.filtering import has_words
from llm_lattice_tui.app.widgets.lists import NO_MATCH, ChoiceList
from llm_lattice_tui.base.text import printable

Result = TypeVar("Result")


class Hits(ChoiceList, can_focus=False):
    """The lines that match. The focus stays in the search field."""

    def show(self, lines: Sequence[Content], otherwise: str = NO_MATCH) -> None:
        self.set_options(lines or [Option(Content(otherwise), disabled=True)])
        self.highlighted = 0 if lines else None


class SearchDialog(Dialog[Result]):
    """A line to type in, the list of what matches it, and a line for a remark."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Close", id="close-search"),
        Binding("down", "move('cursor_down')", "Next", id="next-hit"),
        Binding("up", "move('cursor_up')", "Previous", id="previous-hit"),
        Binding("pagedown", "move('page_down')", "Next page"),
        Binding("pageup", "move('page_up')", "Previous page"),
    ]

    def __init__(self, title: str, keys: str, placeholder: str, typed: str = "") -> None:
        super().__init__()
        self._heading, self._keys = title, keys
        self.line = Input(typed, placeholder, compact=True, select_on_focus=False)
        self.hits = Hits(compact=True)
        self._remark = Static(id="remark")

    def compose(self) -> ComposeResult:
        with framed(Vertical(), self._heading, self._keys):
            yield from (self._remark, self.line, self.hits, *self.below())

    def below(self) -> ComposeResult:
        """Yield what stands under the list."""
        yield from ()

    def on_mount(self) -> None:
        self.line.cursor_position = len(self.line.value)
        self.search()

    def search(self) -> None:
        """Fill the list with what matches the typed text."""
        raise NotImplementedError

    def choose(self, index: int | None) -> None:
        """Act on the line at this index. There is none if nothing matches."""
        raise NotImplementedError

    def remark(self, text: str, style: str = "") -> None:
        self._remark.update(Content.styled(printable(text), style))
        self._remark.display = bool(text)

    def action_back(self) -> None:
        self.dismiss()

    async def action_move(self, how: str) -> None:
        await self.hits.run_action(how)

    @on(Input.Changed)
    def _typed(self) -> None:
        self.search()

    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _chosen(self) -> None:
        self.choose(self.hits.highlighted)


class ChoiceScreen(SearchDialog[str]):
    """Asks a question, and returns the chosen answer, or None if it is closed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "mark", "Mark this one too", id="mark", priority=True),
    ]

    def __init__(
        self,
        title: str,
        question: str,
        answers: Sequence[str],
        *,
        typed: str = "",
        several: bool = False,
        any_text: bool = False,
    ) -> None:
        """With `several`, the marked answers come back between commas, in the order of marking.

        With `any_text`, what was typed is an answer too.
        """
        keys = "↑↓ choose · tab marks several · enter" if several else "↑↓ choose · enter"
        super().__init__(title, keys, "Type to filter", typed)
        self._question, self._answers = question, answers
        self._several, self._any_text = several, any_text
        self._found: list[str] = []
        self._marked: list[str] = []
        # What had been typed when the last answer was marked.
        self._marked_under = ""

    def search(self) -> None:
        self.remark(self._question)
        # In every other list, a slash starts the filter.
        query = self.line.value.strip().removeprefix("/")
        answers = dict.fromkeys([*self._answers, *self._marked])
        self._found = [each for each in answers if has_words(each, query)]
        self._found.sort(key=lambda each: each != query)
        if self._any_text and query and query not in answers:
            self._found.append(query)
        self.hits.show([*map(self._line_of, self._found)])

    def _line_of(self, answer: str) -> Content:
        mark = ("■ " if answer in self._marked else "□ ") if self._several else ""
        note = "" if answer in self._answers else "  as typed"
        return Content.assemble((mark, "$primary"), printable(answer), (note, "dim"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "mark" or self._several

    def action_mark(self) -> None:
        if (index := self.hits.highlighted) is None:
            return
        if (answer := self._found[index]) in self._marked:
            self._marked.remove(answer)
        else:
            self._marked.append(answer)
        self.hits.replace_option_prompt_at_index(index, self._line_of(answer))
        self._marked_under = self.line.value
        self.line.select_all()  # so that typing starts a new search

    def choose(self, index: int | None) -> None:
        is_new_search = self.line.value.strip() and self.line.value != self._marked_under
        chosen = [*self._marked]
        if index is not None and (is_new_search or not chosen):
            chosen.append(self._found[index])
        if chosen:
            self.dismiss(",".join(dict.fromkeys(chosen)))
