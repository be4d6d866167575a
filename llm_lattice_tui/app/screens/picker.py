"""The file picker, which stays open until what was picked has been read."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, TypeVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList, Static

from llm_lattice_tui.app.screens.search import SearchDialog
from llm_lattice_tui.app.shared import in_background
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.base.paths import expanded
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.picking import (
    WHOLE_FOLDER,
    Offer,
    first_offers,
    matching,
    offers_in,
    split_typed,
)

# Drawing more lines would slow each key down, and nobody pages through them.
MAX_LINES = 200
NAME_WIDTH = 22
Result = TypeVar("Result")


def _is_study(target: str) -> bool:
    from llm_lattice_tui.study.folder import is_study

    return is_study(expanded(target))


class Picker(SearchDialog[Result]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "complete", "Complete the name", id="complete", priority=True),
    ]

    def __init__(
        self,
        title: str,
        read: Callable[[str, Progress], Result],
        recent: Sequence[str],
        *,
        presets: bool = True,
        typed: str = "",
        at_once: bool = False,
    ) -> None:
        """`read` makes the result of a path or a bundled name, or raises LatticeError.

        With `at_once`, the `typed` path is read without waiting for a key.
        """
        keys = "↑↓ choose · tab complete · enter open"
        super().__init__(title, keys, "Type a part of a name, or a path", typed)
        self._read, self._recent, self._presets, self._at_once = read, recent, presets, at_once
        self._progress = Progress()
        # What each folder holds, or why it cannot be listed, by its name as it was typed.
        self._listed: dict[str, list[Offer] | str] = {}
        self._found: list[Offer] = []
        self._searched = typed
        # The texts that escape comes back to.
        self._earlier: list[str] = []

    def below(self) -> ComposeResult:
        yield Static(id="note")

    @on(OptionList.OptionHighlighted)
    def _show_note(self) -> None:
        """Repeat the note of the selected line, since a narrow list cuts it short."""
        index = self.hits.highlighted
        note = "" if index is None else self._found[index].note
        self.query_one("#note", Static).update(Content(printable(note)))

    def on_mount(self) -> None:
        if self._at_once:
            keys_wait_for(self._open(Offer(self.line.value, self.line.value)))

    def on_unmount(self) -> None:
        self._progress.cancel()

    def search(self) -> None:
        if self.line.value != self._searched:
            self._searched = self.line.value
            self.remark("")
        folder, query = split_typed(self.line.value)
        if (offers := self._listed.get(folder)) is None:
            self._found = []
            self.hits.show([], "Looking…")
            keys_wait_for(self._list(folder))
            return
        if isinstance(offers, str):
            self._found = []
            self.hits.show([], offers)
            return
        found = matching(offers, query)
        self._found = found[:MAX_LINES]
        self.hits.show([*map(_line_of, self._found)])
        self._show_note()
        more = f"the first {MAX_LINES} of {len(found):,}" if len(found) > MAX_LINES else ""
        title = " · ".join(filter(None, [self._heading, more]))
        self.query_one(".dialog").border_title = Content(title)

    @work(exclusive=True, group="list")
    async def _list(self, folder: str) -> None:
        first = partial(first_offers, self._recent, presets=self._presets)
        try:
            offers = await in_background(partial(offers_in, folder) if folder else first)
            if not self._presets:  # then only one file is of use
                offers = [each for each in offers if each.name != WHOLE_FOLDER]
            self._listed[folder] = offers
        except LatticeError as error:
            self._listed[folder] = str(error)
        self.search()

    def _typed_in_full(self, offer: Offer) -> str:
        """Return the text that leads to the offer."""
        folder, _ = split_typed(self.line.value)
        if offer.is_elsewhere:
            return offer.target + "/" * offer.is_folder
        if offer.name == "../" and folder:
            return os.path.join(os.path.normpath(folder + offer.name), "")  # noqa: PTH118
        return folder if folder and offer.name == WHOLE_FOLDER else folder + offer.name

    def _type(self, text: str) -> None:
        self.line.value = text
        self.line.cursor_position = len(text)
        self.search()

    def action_complete(self) -> None:
        if (index := self.hits.highlighted) is not None:
            self._type(self._typed_in_full(self._found[index]))

    def action_back(self) -> None:
        if self.line.disabled:
            self.workers.cancel_group(self, "open")
            self._progress.cancel()
            self._progress = Progress()
            self._take_keys("")
        elif self._earlier:
            self._type(self._earlier.pop())
        else:
            self.dismiss()

    def choose(self, index: int | None) -> None:
        typed = self.line.value.strip()
        if not self.line.disabled and (index is not None or typed):
            keys_wait_for(self._open(Offer(typed, typed) if index is None else self._found[index]))

    def _take_keys(self, error: str) -> None:
        self.remark(error, "$error")
        self.line.disabled = False
        self.line.focus()

    @work(exclusive=True, group="open")
    async def _open(self, offer: Offer) -> None:
        self.remark(f"Reading {offer.name}…", "dim")
        self.line.disabled = True
        try:
            if await self._leads_deeper(offer):
                self._earlier.append(self.line.value)
                self._take_keys("")
                self._type(self._typed_in_full(offer))
                return
            result = await in_background(partial(self._read, offer.target, self._progress))
        except (LatticeError, OSError) as error:
            self._take_keys(str(error))
            return
        self.dismiss(result)

    async def _leads_deeper(self, offer: Offer) -> bool:
        """Return whether the offer is a folder to look into, and not one to open as a whole."""
        if not offer.is_folder or offer not in self._found:
            return False
        if offer.name in (WHOLE_FOLDER, "../"):
            return offer.name == "../" or not offer.target
        return not (self._presets and await in_background(partial(_is_study, offer.target)))


def _line_of(offer: Offer) -> Content:
    style = "bold $primary" if offer.is_folder else "bold" if offer.note else ""
    name = Content.styled(printable(offer.name), style)
    gap = " " * max(2, NAME_WIDTH - name.cell_length)
    return Content.assemble(name, gap, (printable(offer.note), "dim"))
