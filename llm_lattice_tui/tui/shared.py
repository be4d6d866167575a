import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from textual.signal import Signal

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.database import Job
from llm_lattice_tui.jobs.queue import Queue
from llm_lattice_tui.live.base import Session
from llm_lattice_tui.tui.settings import Settings, update_settings
from llm_lattice_tui.tui.terminal import Link

# The screens, in the order of their keys.
TABS = ("live", "sweeps", "results", "models")


@dataclass
class Shared:
    """What all screens have in common."""

    hosts: Sequence[str]
    model: str | None
    queue: Queue
    # Published after each look at the queue, which `poll` asks for at once.
    polled: Signal[None]
    poll: Callable[[], object]
    link: Link
    # Goes to the Live screen, and puts this in the place of what it shows.
    show_live: Callable[[Session[Any]], Awaitable[None]]
    warn: Callable[[str], None]
    settings: Settings = field(default_factory=Settings)
    # Set when the app may draw.
    started: asyncio.Event = field(default_factory=asyncio.Event)
    jobs: list[Job] = field(default_factory=list)
    # Why the queue cannot be read.
    trouble: str = ""

    def remember(self, **changes: Any) -> None:
        """Change some settings, now and for the next start."""
        self.settings = Settings.model_validate(self.settings.model_dump() | changes)
        try:
            update_settings(changes)
        except LatticeError as error:
            self.warn(f"This will not be remembered: {error}")
