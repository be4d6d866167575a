"""Keeping keys in order when they arrive in a burst, as they do over a slow link."""

import asyncio
from collections import deque
from contextlib import suppress
from functools import cached_property

from textual import events, work
from textual.app import App
from textual.dom import DOMNode

# A widget that is stuck, or gone, holds the next key back for no longer than this.
PATIENCE_SECONDS = 5.0


class OrderedInputApp(App[None]):
    """Holds all input back until the key before it has had its effect.

    Textual sends each key at once to the widget that has the focus. A key that opens a dialog or
    moves a cursor takes several messages to do so, and the next key would overtake it.
    """

    _handling_key = False

    @cached_property
    def _held(self) -> deque[events.Event]:
        return deque()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded:
            self._held.append(event)
            await self._deliver()
        else:
            await super().on_event(event)

    async def _deliver(self) -> None:
        while self._held and not self._handling_key:
            await super().on_event(event := self._held.popleft())
            if isinstance(event, events.Key):
                self._handling_key = True
                self._await_effect()

    def _focus_path(self) -> list[DOMNode]:
        return (self.focused or self.screen).ancestors_with_self if self.is_running else []

    @work(group="input")
    async def _await_effect(self) -> None:
        """Follow the key from the focus up to the app, and then the messages that it caused.

        The key has had its effect when two such rounds have left the focus where it was.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                rounds = 0
                while rounds < 2:
                    for node in (path := self._focus_path()):
                        if node.call_later((reached := asyncio.Event()).set):
                            await reached.wait()
                    rounds = rounds + 1 if path == self._focus_path() else 0
        self._handling_key = False
        if self._held:
            self.call_later(self._deliver)
