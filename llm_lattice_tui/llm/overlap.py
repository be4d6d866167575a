"""Whether Ollama works on two calls at once. It does not say, so two short calls must show it."""

import threading
import time
from contextlib import suppress

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.llm.ollama import Ollama

# A server that is busy with a study may keep these calls waiting.
PATIENCE = 15.0


def works_side_by_side(server: Ollama, model: str, context: int | None) -> bool | None:
    """Return whether a loaded model worked on two calls at once, or None if that is not known."""
    spans: list[tuple[float, float]] = []

    def ask() -> None:
        with suppress(LatticeError):
            if seconds := server.seconds_of_work(model, context):
                spans.append((time.monotonic(), seconds))

    threads = [threading.Thread(target=ask, daemon=True) for _ in range(2)]
    deadline = time.monotonic() + PATIENCE
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    if len(spans) < len(threads):
        return None
    (first_end, _), (second_end, second_work) = sorted(spans)
    # With one slot, all of the second call's work comes after the first call's end.
    return second_end - first_end < second_work / 2
