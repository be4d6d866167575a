"""What the app's forms share: fields that are checked as one types, and no key that is lost."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Static

from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.app.screens.search import ChoiceScreen
from llm_lattice_tui.app.shared import in_background
from llm_lattice_tui.app.terminal import came_after, keys_wait_for
from llm_lattice_tui.app.widgets.form import Choice, FormLine
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.fields import NONE, FieldError, Texts, in_form_words, named_in, offered
from llm_lattice_tui.jobs.inputs import as_saved
from llm_lattice_tui.study.form import Field

# Typing that pauses this long is checked.
SETTLE_SECONDS = 0.25
Result = TypeVar("Result")
Outcome = TypeVar("Outcome")


class FormDialog(Dialog[Result], Generic[Result, Outcome]):
    """Fields beside panes that show what comes of them.

    The fields are checked in the background. Enter waits for that, and so do the keys after it.
    """

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Close", id="close-form"),
        Binding("enter", "submit", "Go ahead", id="submit", priority=True),
        Binding("down", "go(1)", "Next field", id="next-field", priority=True),
        Binding("up", "go(-1)", "Previous field", id="previous-field", priority=True),
    ]

    def __init__(self, title: str, keys: str, texts: Texts, first: str) -> None:
        """`first` is the key of the field that has the focus at first."""
        super().__init__()
        self._heading, self._keys = title, keys
        # They also hold the texts of fields that are not shown now, so that nothing typed is lost.
        self.texts = dict(texts)
        self.lines: dict[str, FormLine] = {}
        self._first = self._last_changed = first
        # The texts that were last checked, and what came of that.
        self._checked: tuple[Texts, Outcome | LatticeError] | None = None
        self._checked_at = 0.0
        # The messages so far, since what one offers must stay on the list once it is answered.
        self._messages: list[str] = []
        # The field that was changed last when each message first came.
        self._blamed: dict[str, str] = {}

    def fields(self) -> Sequence[Field]:
        """Return the fields that go with the present texts."""
        raise NotImplementedError

    def panes(self) -> ComposeResult:
        raise NotImplementedError

    def check(self, texts: Texts) -> Outcome:
        """On a thread, return what comes of these texts, or raise LatticeError."""
        raise NotImplementedError

    def show(self, outcome: Outcome | None) -> None:
        """Fill the panes. There is no outcome while a field is wrong."""
        raise NotImplementedError

    async def accept(self, outcome: Outcome, seen: Outcome | None) -> None:
        """Do what enter does. `seen` is what stood on the screen when the key was pressed."""
        raise NotImplementedError

    def file(self, texts: Texts) -> Path | None:
        """Return the file whose columns the fields can name."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with framed(Vertical(), self._heading, self._keys):
            with Container(id="form"):
                yield VerticalScroll(*self._new_lines(), id="fields", can_focus=False)
                with Container(id="outcome"):
                    yield from self.panes()
            yield Static(id="purpose")

    def _new_lines(self) -> list[FormLine]:
        self.lines = {f.key: FormLine(f, self.texts.get(f.key, "")) for f in self.fields()}
        return list(self.lines.values())

    def on_mount(self) -> None:
        self.app.clear_notifications()  # they would cover its panes
        self.lines[self._first].control.focus()
        self._recheck(0)

    async def fill(self, changes: Texts) -> None:
        """Change the texts of some fields, and bring in the fields that then belong."""
        self.texts |= changes
        self._last_changed = next(iter(changes))
        if [*self.fields()] == [line.field for line in self.lines.values()]:
            for key in changes.keys() & self.lines.keys():
                self.lines[key].fill(changes[key])
        else:
            holder = self.query_one("#fields")
            await holder.remove_children()
            await holder.mount_all(self._new_lines())
            self.lines[self._last_changed].control.focus()
        self._recheck(0)

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        for key, line in self.lines.items():
            if line.control is event.input and event.value != self.texts.get(key, ""):
                self.texts[key], self._last_changed = event.value, key
                self._recheck(SETTLE_SECONDS)

    def _recheck(self, delay: float) -> None:
        self._mark_stale(True)
        self._check_after(delay)

    def _mark_stale(self, stale: bool) -> None:
        self.query_one("#outcome").set_class(stale, "-stale")
        for pane in self.query("#outcome > .pane"):
            pane.border_subtitle = "out of date" if stale else ""

    @work(exclusive=True, group="check")
    async def _check_after(self, delay: float) -> None:
        await asyncio.sleep(delay)
        await self.outcome()

    async def outcome(self) -> Outcome | LatticeError:
        """Return what comes of the present texts, and show it."""
        texts = dict(self.texts)
        if not (self._checked and self._checked[0] == texts):
            self.know(texts, await in_background(partial(_attempt, partial(self.check, texts))))
        assert self._checked
        if texts == self.texts:
            outcome = self._checked[1]
            self._mark_stale(False)
            self.show(None if isinstance(outcome, LatticeError) else outcome)
            self.show_error(outcome if isinstance(outcome, LatticeError) else None)
        return self._checked[1]

    def know(self, texts: Texts, outcome: Outcome | LatticeError) -> None:
        """Take note of what comes of these texts."""
        self._checked, self._checked_at = (texts, outcome), time.monotonic()
        if isinstance(outcome, LatticeError):
            self._messages.append(str(outcome))

    def blame(self, error: LatticeError) -> str:
        """Return the key of the field that an error stands beside."""
        if isinstance(error, FieldError) and error.key in self.lines:
            return error.key
        named = named_in([line.field for line in self.lines.values()], str(error))
        return named[0].key if named else self._last_changed

    def worded(self, error: LatticeError, key: str) -> str:
        """Return the error's message as it stands beside this field."""
        message, file = str(error), self.file(self.texts)
        if file:
            message = message.replace(str(file), file.name)
        return in_form_words(self.fields(), message)

    def show_error(self, error: LatticeError | None) -> FormLine | None:
        """Show an error beside its field, and return that field's line."""
        key = self.blame(error) if error else ""
        if error and key == self._last_changed and not isinstance(error, FieldError):
            # An error that outlasts a change to another field is not that field's.
            first = self._blamed.setdefault(str(error), key)
            key = first if first in self.lines else key
        for line in self.lines.values():
            line.show_error(self.worded(error, key) if error and line.field.key == key else "")
            line.display |= bool(error and named_in([line.field], str(error)))
        wrong = self.lines.get(key)
        if wrong and wrong.has_focus_within:
            self.call_after_refresh(wrong.scroll_visible, animate=False)
        self._explain()
        return wrong

    @on(events.DescendantFocus)
    def _explain(self) -> None:
        """Say what the focused field is for, or else which other field is wrong."""
        lines = self.lines.values()
        focused = next((line for line in lines if line.control is self.focused), None)
        text = Content(focused.field.about if focused else "")
        if wrong := next((line for line in lines if line.has_class("-wrong")), None):
            if wrong is not focused:
                text = Content.styled(f"See {wrong.field.label}. ", "$error") + text
        self.query_one("#purpose", Static).update(text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # In a pane, the arrows scroll.
        return action != "go" or not (self.focused and self.focused.has_class("pane"))

    def action_go(self, by: int) -> None:
        lines = [line for line in self.lines.values() if line.display]
        at = next((at for at, line in enumerate(lines) if line.control is self.focused), -1)
        line = lines[(at + by) % len(lines)]
        self.set_focus(line.control, scroll_visible=False)
        line.scroll_visible(animate=False)

    def action_submit(self) -> None:
        keys_wait_for(self.go_ahead(self.accept))

    @work(group="submit")
    async def go_ahead(self, act: Callable[[Outcome, Outcome | None], Awaitable[None]]) -> None:
        """Hand the outcome of the present texts to `act`, or go to the field that is wrong."""
        seen = None
        if (
            self._checked
            and not self.query_one("#outcome").has_class("-stale")
            and came_after(self.app, self._checked_at)
        ):
            seen = None if isinstance(self._checked[1], LatticeError) else self._checked[1]
        self.workers.cancel_group(self, "check")
        self._checked = None  # a file may have been changed or mended meanwhile
        try:
            if isinstance(outcome := await self.outcome(), LatticeError):
                raise outcome
            await act(outcome, seen)
        except (LatticeError, OSError) as error:
            if wrong := self.show_error(_told(error)):
                wrong.control.focus()
                self.call_after_refresh(wrong.scroll_visible, animate=False)

    def choices(self, field: Field, texts: Texts) -> list[str]:
        """On a thread, return the list of a picked field, or raise LatticeError."""
        found = [value for message in self._messages for value in offered(field, message)]
        if field.holds == "choice":
            return [*dict.fromkeys([*found, *field.choices])]
        if field.holds != "answers" and (file := self.file(texts)):
            found += as_saved(file).headings
        return [*dict.fromkeys([*found, NONE])]

    @on(Choice.Cleared)
    async def _cleared(self, event: Choice.Cleared) -> None:
        await self.picked(event.field, "")

    @on(Choice.Asked)
    def _asked(self, event: Choice.Asked) -> None:
        keys_wait_for(self._offer(event))

    @work(exclusive=True, group="offer")
    async def _offer(self, event: Choice.Asked) -> None:
        await self.offer(event.field, event.step, event.typed)

    async def offer(self, field: Field, step: int, typed: str) -> None:
        """Step through a field's list, or open it."""
        found = await in_background(
            partial(_attempt, partial(self.choices, field, dict(self.texts)))
        )
        values = [] if isinstance(found, LatticeError) else found
        if step and values:
            line = self.lines[field.key].control
            now = line.value or line.placeholder
            at = values.index(now) if now in values else min(0, -step)
            await self.picked(field, values[(at + step) % len(values)])
            return
        about = printable(str(found)) if isinstance(found, LatticeError) else field.about
        several = field.holds in ("models", "columns", "answers")
        any_text = field.holds != "choice"
        choice = ChoiceScreen(
            field.label, about, values, typed=typed, several=several, any_text=any_text
        )

        async def chosen(value: str | None) -> None:
            if value is not None:
                await self.picked(field, value)

        self.app.push_screen(choice, chosen)

    async def picked(self, field: Field, value: str) -> None:
        await self.fill({field.key: value})


def _attempt(work: Callable[[], Outcome]) -> Outcome | LatticeError:
    try:
        return work()
    except (LatticeError, OSError) as error:
        return _told(error)


def _told(error: LatticeError | OSError) -> LatticeError:
    # A typed path can be too long, or lie in a closed folder.
    if isinstance(error, OSError):
        return LatticeError(f"{error.filename}: {error.strerror}")
    return error
