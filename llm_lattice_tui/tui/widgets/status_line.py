"""The line that says what a live session waits for, or what has gone wrong."""

import time

from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.live.shown import Status
from llm_lattice_tui.text import printable

# A shorter wait, as after each change of a control, is not worth laying out the screen twice.
BUSY_SECONDS = 0.2


class StatusLine(Static):
    _status = Status()
    _preparing_since: float | None = None

    def show(self, status: Status) -> bool:
        """Show the status, and return whether the line has anything to say."""
        now = time.monotonic()
        self._preparing_since = (self._preparing_since or now) if status.preparing else None
        if self._preparing_since and now - self._preparing_since < BUSY_SECONDS:
            status = Status()
        if status != self._status:
            self._status = status
            self.update(Content(printable(status.trouble or status.busy)))
            self.set_class(bool(status.trouble), "-trouble")
        return status != Status()
