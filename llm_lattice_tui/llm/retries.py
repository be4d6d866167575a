"""Trying a call again, for as long as its kind of failure deserves."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import RetryableError, ServerAway
from llm_lattice_tui.llm.server import Reply

if TYPE_CHECKING:
    from tenacity import RetryCallState


# Tries for a call that a reachable server fails.
ATTEMPTS = 6
# In seconds. Each wait before a retry is twice the last.
FIRST_WAIT, LONGEST_WAIT = 0.25, 10


def retried(call: Callable[[], Reply], patience: float, progress: Progress) -> Reply:
    """Return the call's reply. A server that is away is waited for `patience` seconds."""
    from tenacity import Retrying, retry_if_exception_type

    failures = 0

    def give_up(state: "RetryCallState") -> bool:
        nonlocal failures
        failure = state.outcome.exception() if state.outcome else None
        progress.notice = f"Waiting, because {failure}"
        if isinstance(failure, ServerAway):
            return (state.seconds_since_start or 0) > patience
        failures += 1
        return failures >= ATTEMPTS

    retrying = Retrying(
        retry=retry_if_exception_type(RetryableError),
        stop=give_up,
        wait=_wait,
        sleep=progress.sleep,
        reraise=True,
    )
    reply = retrying(call)
    progress.notice = ""
    return reply


def _wait(state: "RetryCallState") -> float:
    from tenacity import wait_exponential

    backoff = wait_exponential(multiplier=FIRST_WAIT, max=LONGEST_WAIT)(state)
    failure = state.outcome.exception() if state.outcome else None
    return max(backoff, failure.retry_after if isinstance(failure, ServerAway) else 0)
