"""Asking the user before a measurement makes many model calls."""

from llm_lattice_tui.progress import Progress

POLL_SECONDS = 0.1


class Consent:
    """Holds up a measurement before its many calls, until it is allowed or stopped."""

    def __init__(self, progress: Progress) -> None:
        # While the work waits: how many calls it would make, how long they take, and why.
        self.question = ""
        self._progress = progress
        progress.before_many_calls = self._wait

    def give(self) -> None:
        self.question = ""

    def _wait(self, question: str) -> None:
        self.question = question
        while self.question:
            self._progress.sleep(POLL_SECONDS)
