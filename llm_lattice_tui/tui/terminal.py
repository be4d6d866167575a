"""The line to the terminal: how much it is sent, and whether it is still there."""

import os
import signal
import sys
import threading
import time

from textual.driver import Driver
from textual.drivers.linux_driver import LinuxDriver

SLOW_BYTES_PER_SECOND = 20_000
HANG_UP_SECONDS = 0.1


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

    def driver(self) -> type[Driver] | None:
        """Return a driver that counts what it writes, so that the limit holds for every pane."""
        sent = self.sent

        class Metered(LinuxDriver):
            def write(self, data: str) -> None:
                sent(len(data.encode(errors="replace")))
                super().write(data)

        return Metered if self.slow else None


def exit_with_the_terminal() -> None:
    """Exit as soon as the terminal hangs up.

    No SIGHUP comes under nohup, or to a process that outlives its session's leader.
    Textual then reads the end of the input over and over, and its own way out waits for output
    that nothing takes any more. Queued work is another process, and replies are journalled as they
    come, so leaving at once loses nothing.
    """
    terminal = sys.stdin.fileno()

    def poll() -> None:
        # A terminal that has hung up refuses to give its settings.
        while os.isatty(terminal):
            time.sleep(HANG_UP_SECONDS)
        os._exit(128 + signal.SIGHUP)

    threading.Thread(target=poll, daemon=True).start()
