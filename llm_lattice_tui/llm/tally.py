"""Counting calls on disk before they go out, so that the count survives a kill."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from llm_lattice_tui.llm.model import Budget

# Each count overwrites the last, so all have one width.
DIGITS = 20


def left_by_a_kill(path: Path) -> int:
    """Return the count in a tally's file, or 0 if the work ended in order and removed it."""
    try:
        with path.open("rb") as file:
            return int(file.read(DIGITS))
    except (OSError, ValueError):
        return 0


@contextmanager
def tallying(budget: Budget, path: Path, earlier: int) -> Iterator[None]:
    """Keep in a file the `earlier` calls, plus those that the budget pays for within the block."""
    file, start = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), earlier - budget.spent

    def write() -> None:
        # Again if the count has moved, since another thread's write may have come first.
        written = None
        with suppress(OSError):  # a full disk stops the work by itself
            while written != budget.spent:
                written = budget.spent
                os.pwrite(file, b"%*d" % (DIGITS, start + written), 0)

    # A thread that a stop left behind may still be writing.
    weakref.finalize(write, os.close, file)
    try:
        with budget.watched_by(write):
            yield
    finally:
        path.unlink(missing_ok=True)
