"""Making the keys that were typed ahead wait for an answer that they depend on."""

import asyncio
from contextlib import suppress
from typing import Any

from textual.widget import Widget
from textual.worker import Worker

# After so long the keys go on, so that a silent server cannot keep anyone from leaving.
LONGEST_SECONDS = 4.0
POLL_SECONDS = 0.01


def hold_keys(focused: Widget, worker: Worker[Any]) -> None:
    """Keep the next key from the app until the worker has ended.

    The app hands over a key only when the focused widget has dealt with all its messages.
    """

    async def wait() -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_SECONDS):
                while not worker.is_finished and focused.app.is_running:
                    await asyncio.sleep(POLL_SECONDS)

    focused.call_later(wait)
