"""The dialog that writes a report's page and figures."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input, Static

from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.app.shared import in_background
from llm_lattice_tui.app.shelf import why_stopped
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.text import counted, printable, slug
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.database import Job

if TYPE_CHECKING:
    from llm_lattice_tui.report.document import Document


ABOUT = "Writes report.html, and the figures as PNG, PDF and CSV, to a new folder:"
TICK = 0.25


class ExportScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "close", "Close", id="close-export"),
        Binding("enter", "submit", "Write", id="write-export", priority=True),
    ]

    def __init__(
        self,
        name: str,
        jobs: Callable[[], list[Job]],
        document: Callable[[], Awaitable["Document"]],
    ) -> None:
        """`jobs` gives the jobs that write the studies, and `document` their latest report."""
        super().__init__()
        self._jobs, self._document = jobs, document
        self._is_waiting = self._is_writing = False
        self._suggested = paths.unused(Path(f"{slug(name)}-report")).absolute()

    def compose(self) -> ComposeResult:
        with framed(Vertical(), "Export", "enter write"):
            yield Static(ABOUT)
            yield Input(str(self._suggested), placeholder="a folder", compact=True)
            yield Static(id="outcome")

    def action_close(self) -> None:
        # While it writes, the dialog stays to say how that went.
        if not self._is_writing:
            self.dismiss()

    def action_submit(self) -> None:
        field = self.query_one(Input)
        if self._is_writing or not field.value.strip():
            return
        field.disabled = True  # a stray key must not change the folder that was confirmed
        if self._is_waiting or not any(job.active for job in self._jobs()):
            self.workers.cancel_group(self, "wait")
            self._is_waiting = False
            keys_wait_for(self._write())
        else:
            self._is_waiting = True
            self._write_when_done()

    @work(group="wait")
    async def _write_when_done(self) -> None:
        awaited = set[int]()
        while active := [job for job in self._jobs() if job.active]:
            awaited |= {job.id for job in active}
            self.say(
                f"Waiting for job {active[0].id}, which has made {active[0].done:,} of "
                f"{counted(active[0].total, 'run')}. Enter writes what there is now."
            )
            await asyncio.sleep(TICK)
        self._is_waiting = False
        if why := why_stopped([job for job in self._jobs() if job.id in awaited]):
            self._refuse(f"{why.removesuffix('.')}. Enter writes what there is.")
        else:
            self._write()

    def _refuse(self, cause: str) -> None:
        self.say(cause, "$error")
        field = self.query_one(Input)
        field.disabled = self._is_writing = False
        field.focus()

    @work(group="write")
    async def _write(self) -> None:
        from llm_lattice_tui.app.reading import export

        field, self._is_writing = self.query_one(Input), True
        self.say("Drawing the figures…")
        try:
            folder, document = paths.typed(field.value), await self._document()
            figures = await in_background(lambda: export(document, folder))
        except LatticeError as error:
            self._refuse(str(error))
            return
        wrote = f"Wrote the page and {counted(figures, 'figure')} to {folder}"
        self.notify(printable(wrote), timeout=10, markup=False)
        self.dismiss()
