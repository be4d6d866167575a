import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from textual.worker import get_current_worker

Result = TypeVar("Result")


async def in_background(work: Callable[[], Result]) -> Result:
    """Run work on a daemon thread, so that a silent server cannot hold up the app's exit.

    Only a Textual worker may wait for it. That worker ends here if its screen has closed meanwhile.
    """
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(future)
    finally:
        # Textual removes a closing screen's widgets before it cancels the screen's workers.
        node = get_current_worker().node
        if not (node.is_running and node.app.is_running):
            raise asyncio.CancelledError
