"""The dialog that asks how a file is to be read, and shows its first rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.app.screens.form import FormDialog
from llm_lattice_tui.app.shared import in_background
from llm_lattice_tui.app.widgets.form import first_rows
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.jobs.fields import FieldError, Texts, named_in
from llm_lattice_tui.jobs.inputs import (
    DataFile,
    FileReading,
    as_saved,
    read_as,
    reading_fields,
    ways_to_read,
)
from llm_lattice_tui.study.form import Field

WAY = "way"


class Settled(NamedTuple):
    """A file's reading, and the texts of the fields that led to it."""

    reading: FileReading
    texts: Texts


class DataFileScreen(FormDialog[Settled, FileReading]):
    def __init__(self, file: DataFile) -> None:
        self._file, self._progress = file, Progress()
        self._ways = {what: way for way, what in ways_to_read().items()}
        way = next(iter(file.likely), "")
        outcome = file.outcomes.get(way)
        # The question that the command line would ask is the first to be answered.
        asked = (
            named_in(reading_fields(way), str(outcome)) if isinstance(outcome, InputError) else []
        )
        texts = {WAY: ways_to_read().get(way, "")}
        keys = "↑↓ field · ←→ value · space list · enter go on"
        super().__init__(f"Open {file.path.name}", keys, texts, asked[0].key if asked else WAY)
        if outcome:
            self.know(texts, outcome)

    def on_unmount(self) -> None:
        self._progress.cancel()

    def fields(self) -> Sequence[Field]:
        about = self._file.doubt() or "Questions start a committee, and a graph a network."
        way = self._ways.get(self.texts[WAY])
        holds = Field(WAY, "The file holds", about, "choice", [*self._ways])
        return [holds, *(reading_fields(way) if way else ())]

    def panes(self) -> ComposeResult:
        yield TextPane(id="rows")

    def file(self, texts: Texts) -> Path:
        return self._file.path

    def check(self, texts: Texts) -> FileReading:
        if not (way := self._ways.get(texts[WAY])):
            raise FieldError(WAY, f"{self._file.doubt()} Press space to choose.".strip())
        return read_as(self._file.path, way, texts, self._progress)

    def show(self, outcome: FileReading | None) -> None:
        self._show_rows(outcome)

    @work(exclusive=True, group="rows")
    async def _show_rows(self, outcome: FileReading | None) -> None:
        path, pane = self._file.path, self.query_one("#rows")
        understood = outcome.understood if outcome else await in_background(lambda: as_saved(path))
        title = "as they stand in the file" if understood.is_raw else "as they are understood"
        pane.border_title = Content(f"The first rows, {title}")
        pane.query_one(Static).update(first_rows(understood))

    async def accept(self, outcome: FileReading, seen: FileReading | None) -> None:
        keys = [field.key for field in reading_fields(outcome.way)]
        self.dismiss(Settled(outcome, {key: self.texts.get(key, "") for key in keys}))
