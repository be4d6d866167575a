from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from textual.signal import Signal

from llm_lattice_tui.files.jobs import Job
from llm_lattice_tui.studies.queue import Queue


@dataclass
class Shared:
    """What all screens have in common."""

    hosts: Sequence[str]
    model: str | None
    queue: Queue
    # Published after each look at the queue, which `poll` asks for at once.
    polled: Signal[None]
    poll: Callable[[], object]
    jobs: list[Job] = field(default_factory=list)
    # Why the queue cannot be read.
    trouble: str = ""
