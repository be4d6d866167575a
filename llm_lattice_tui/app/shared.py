"""What the screens share: the app's state, and work in the background."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from textual.signal import Signal
from textual.worker import get_current_worker

from llm_lattice_tui.app.session import Session
from llm_lattice_tui.app.settings import Settings, update_settings
from llm_lattice_tui.app.terminal import Link
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.database import Job
from llm_lattice_tui.jobs.queue import Queue

if TYPE_CHECKING:
    from llm_lattice_tui.app.reading import FolderReading

Result = TypeVar("Result")
# The screens, in the order of their keys.
TABS = ("live", "sweeps", "results", "models")
MAX_RECENT = 10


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


class Opened(NamedTuple):
    """What the Results screen is to show: a folder, the folder of a job, or a log with its fit."""

    path: Path
    job: int | None = None
    fit: "FolderReading | None" = None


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
    show_sweeps: Callable[[], Awaitable[None]]
    show_results: Callable[[Opened], Awaitable[None]]
    warn: Callable[[str], None]
    settings: Settings = field(default_factory=Settings)
    # Set when the app may draw.
    started: asyncio.Event = field(default_factory=asyncio.Event)
    jobs: list[Job] = field(default_factory=list)
    # The kind of server at `hosts`, once the viewer has said so on the Models screen.
    api: str = ""
    # Why the queue cannot be read.
    trouble: str = ""
    # The number of a job that was just added, until the Sweeps screen has selected it.
    new_job: int | None = None

    def remember(self, **changes: Any) -> None:
        """Change some settings, now and for the next start."""
        self.settings = Settings.model_validate(self.settings.model_dump() | changes)
        try:
            update_settings(changes)
        except LatticeError as error:
            self.warn(f"This will not be remembered: {error}")

    def remember_file(self, path: Path) -> None:
        """Put a file or a folder first among the recent ones."""
        name = str(path.absolute())
        if printable(name) == name:  # the settings can hold only text
            others = [each for each in self.settings.recent if each != name]
            self.remember(recent=[name, *others][:MAX_RECENT])
