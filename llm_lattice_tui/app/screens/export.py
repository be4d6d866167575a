"""The dialog that writes a report's page and figures."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, Static

from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.app.shared import in_background
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.text import counted, printable, slug
from llm_lattice_tui.errors import LatticeError

if TYPE_CHECKING:
    from llm_lattice_tui.report.document import Document


ABOUT = "Writes report.html, and the figures as PNG, PDF and CSV, to a new folder:"


class ExportScreen(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "close", "Close", id="close-export"),
    ]

    def __init__(self, document: "Document", name: str) -> None:
        super().__init__()
        self._document = document
        self._suggested = paths.unused(Path(f"{slug(name)}-report")).absolute()

    def compose(self) -> ComposeResult:
        with framed(Vertical(), "Export", "enter write"):
            yield Static(ABOUT)
            yield Input(str(self._suggested), placeholder="a folder", compact=True)
            yield Static(id="outcome")

    def action_close(self) -> None:
        # While it writes, the dialog stays to say how that went.
        if not self.query_one(Input).disabled:
            self.dismiss()

    @on(Input.Submitted)
    @work
    async def _write(self) -> None:
        from llm_lattice_tui.app.reading import export

        field, outcome = self.query_one(Input), self.query_one("#outcome", Static)
        if field.disabled or not field.value.strip():
            return
        field.disabled = True
        outcome.update("Drawing the figures…")
        try:
            folder = paths.typed(field.value)
            figures = await in_background(lambda: export(self._document, folder))
        except LatticeError as error:
            outcome.update(Content.styled(printable(str(error)), "$error"))
            field.disabled = False
            field.focus()
            return
        wrote = f"Wrote the page and {counted(figures, 'figure')} to {folder}"
        self.notify(printable(wrote), timeout=10, markup=False)
        self.dismiss()
