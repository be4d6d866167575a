"""Trying a call again, for as long as its kind of failure deserves.

tenacity would do this, but its cost for each call grows with the number of threads.
"""

import time
from collections.abc import Callable

from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import RetryableError, ServerAway
from llm_lattice_tui.llm.server import Reply

# Tries for a call that a reachable server fails.
ATTEMPTS = 6
# In seconds. Each wait before a retry is twice the last.
FIRST_WAIT, LONGEST_WAIT = 0.25, 10


def retried(call: Callable[[], Reply], patience: float, progress: Progress) -> Reply:
    """Return the call's reply. A server that is away is waited for `patience` seconds."""
    started, failures, wait = time.monotonic(), 0, min(FIRST_WAIT, LONGEST_WAIT)
    while True:
        try:
            reply = call()
        except RetryableError as failure:
            progress.notice, asked_wait = f"Waiting, because {failure}", 0.0
            if isinstance(failure, ServerAway):
                if time.monotonic() - started > patience:
                    raise
                asked_wait = failure.retry_after
            elif (failures := failures + 1) >= ATTEMPTS:
                raise
        else:
            progress.notice = ""
            return reply
        progress.sleep(max(wait, asked_wait))
        wait = min(2 * wait, LONGEST_WAIT)
