"""The line to the terminal: what comes in, how much goes out, and whether it is still there."""

import codecs
import copy
import os
import select
import signal
import sys
import threading
import time
from contextlib import suppress

from textual.driver import Driver
from textual.drivers.linux_driver import LinuxDriver

SLOW_BYTES_PER_SECOND = 20_000
POLL_SECONDS = 0.1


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
