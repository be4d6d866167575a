"""The app's terminal: keeping keys in order, and leaving when the link drops."""

import asyncio
import codecs
import copy
import os
import select
import signal
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from functools import cached_property
from typing import Any

from textual import events, work
from textual.app import App
from textual.dom import DOMNode
from textual.driver import Driver
from textual.drivers.linux_driver import LinuxDriver
from textual.worker import Worker

SLOW_BYTES_PER_SECOND = 20_000
POLL_SECONDS = 0.1
# A widget that is stuck holds the next key back for no longer than this. On a busy machine, a
# screen can take several seconds to open.
PATIENCE_SECONDS = 30.0
# These keys end a wait for slow work, and with it the keys that were typed ahead.
WAYS_OUT = ("escape", "ctrl+q")
WAIT_SECONDS = 0.01


class TolerantDriver(LinuxDriver):
    """Reads bytes that are not UTF-8 as U+FFFD, where Textual's own driver stops the app.

    A Latin-1 terminal sends such bytes, and so does an old-style mouse report past column 95.
    """

    def run_input_thread(self) -> None:
        # Textual's decoder cannot be set, so a copy of the driver reads mended text from a pipe.
        reader = copy.copy(self)
        reader.fileno, pipe = os.pipe()
        reader.process_message = self.process_message  # type: ignore[method-assign]
        relay = threading.Thread(target=self._relay, args=[pipe], daemon=True)
        relay.start()
        LinuxDriver.run_input_thread(reader)
        os.close(reader.fileno)
        relay.join()
        os.close(pipe)

    def _relay(self, pipe: int) -> None:
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        with suppress(OSError):  # the terminal has gone, or the app is leaving
            while not self.exit_event.is_set():
                if select.select([self.fileno], [], [], POLL_SECONDS)[0]:
                    if not (data := os.read(self.fileno, 1024)):
                        return
                    os.write(pipe, decode(data).encode())


class Link:
    """On a slow link, whatever moves by itself waits until the last frame has gone through."""

    def __init__(self, *, slow: bool) -> None:
        self.slow = slow
        self._busy_until = 0.0

    @property
    def ready(self) -> bool:
        return time.monotonic() >= self._busy_until

    def sent(self, count: int) -> None:
        self._busy_until = max(self._busy_until, time.monotonic()) + count / SLOW_BYTES_PER_SECOND

    def driver(self) -> type[Driver]:
        """Return a driver that counts what it writes, so that the limit holds for every pane."""
        sent = self.sent

        class Metered(TolerantDriver):
            def write(self, data: str) -> None:
                sent(len(data.encode(errors="replace")))
                super().write(data)

        return Metered if self.slow else TolerantDriver


def exit_with_the_terminal() -> None:
    """Exit as soon as the terminal hangs up.

    No SIGHUP comes under nohup, or to a process that outlives its session's leader.
    Textual's own way out waits for output that nothing takes any more. Queued work is another
    process, and replies are journalled as they come, so leaving at once loses nothing.
    """
    terminal = sys.stdin.fileno()

    def poll() -> None:
        # A terminal that has hung up refuses to give its settings.
        while os.isatty(terminal):
            time.sleep(POLL_SECONDS)
        os._exit(128 + signal.SIGHUP)

    threading.Thread(target=poll, daemon=True).start()


class OrderedInputApp(App[None]):
    """Holds all input back until the key before it has had its effect.

    Textual sends each key at once to the widget that has the focus. A key that opens a dialog or
    moves a cursor takes several messages to do so, and the next key would overtake it.
    """

    _handling_key = False
    # When the input that is being handled came, which may be long before its turn.
    input_time = 0.0

    @cached_property
    def _held(self) -> deque[tuple[events.Event, float]]:
        return deque()

    @cached_property
    def _awaited(self) -> list[Worker[Any]]:
        return []

    def hold_keys(self, worker: Worker[Any]) -> None:
        """Hold input back until the worker has ended, since the next key needs its outcome."""
        self._awaited.append(worker)
        if not self._handling_key:
            self._handling_key = True
            self._await_effect()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded:
            if self._awaited and isinstance(event, events.Key) and event.key in WAYS_OUT:
                self._held.clear()
                self._awaited.clear()
            self._held.append((event, time.monotonic()))
            await self._deliver()
        else:
            await super().on_event(event)

    async def _deliver(self) -> None:
        while self._held and not self._handling_key:
            event, self.input_time = self._held.popleft()
            # Set first, or a key that calls `hold_keys` at once would start a second wait, whose
            # end would let a later key overtake the one before it.
            self._handling_key = is_key = isinstance(event, events.Key)
            await super().on_event(event)
            if is_key:
                self._await_effect()

    def _focus_path(self) -> list[DOMNode]:
        return (self.focused or self.screen).ancestors_with_self if self.is_running else []

    @work(group="input")
    async def _await_effect(self) -> None:
        await self._follow_messages()
        while self._awaited:
            if self._awaited[0].is_finished:
                del self._awaited[0]
                await self._follow_messages()
            else:
                await asyncio.sleep(WAIT_SECONDS)
        self._handling_key = False
        if self._held:
            self.call_later(self._deliver)

    async def _follow_messages(self) -> None:
        """Follow a key from the focus up to the app, and then the messages that it caused.

        The key has had its effect when two such rounds have left the focus where it was.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                rounds = 0
                while rounds < 2:
                    for node in (path := self._focus_path()):
                        await _messages_handled(node)
                    rounds = rounds + 1 if path == self._focus_path() else 0


async def _messages_handled(node: DOMNode) -> None:
    """Wait until the node has handled the messages that it has now, or is gone."""
    if node.call_later((reached := asyncio.Event()).set):
        while node.is_attached and not reached.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(reached.wait(), POLL_SECONDS)


def came_after(app: App[Any], moment: float) -> bool:
    """Return whether the key at hand was pressed after a moment of `time.monotonic`."""
    assert isinstance(app, OrderedInputApp)
    return app.input_time > moment


def keys_wait_for(worker: Worker[Any]) -> None:
    """Let the keys that follow take effect only once this worker has ended."""
    app = worker.node.app
    assert isinstance(app, OrderedInputApp)
    app.hold_keys(worker)
