"""The panes that show a report: its contents, one plot or table of it, and its conclusion."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.app.widgets.lists import RowList
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.app.widgets.sliders import Slider, Sliders, Track, in_a_row
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.report.plot import Plot

if TYPE_CHECKING:
    from llm_lattice_tui.app.reading import FolderReading
    from llm_lattice_tui.report.document import Document, Listing


# The columns that a pane's frame, padding and scroll bar take.
FRAME = 5
# The cells of a slider's track, at most.
TRACK = 17
Page = tuple[str, "Plot | Listing", str]


def _pages(reading: "FolderReading") -> Iterator[Page]:
    """Yield each plot and table, with its name and its help."""
    for key, (name, _) in reading.captions.items():
        if key in reading.plots:
            yield name, reading.plots[key], f"### {name}\n{reading.plots[key].caption}"
    for listing in reading.listings:
        yield f"≡ {listing.title}", listing, TablePane.HELP


class Contents(RowList[Page]):
    """Stays on a page of the same name while the study or the point changes."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.zoom_page", "Zoom this plot or table", show=False, id="zoom-page"),
    ]

    _last = ""

    @property
    def explanation(self) -> str:
        return self.selected[2] if self.selected else ""

    def identity(self, row: Page) -> str:
        return row[0]

    def show(self, reading: "FolderReading | None") -> None:
        self._last = self.selected[0] if self.selected else self._last
        pages = [*_pages(reading)] if reading else []
        self.show_rows(pages, [Content(f" {printable(page[0])}") for page in pages], self._last)


class TablePane(TextPane):
    HELP = """
### Numbers
Each ± is one standard error, and – means that the data cannot support a value. **L** is a
lattice's side, **N** the agents and **T** the temperature. **⟨|m|⟩** is the order, **χ**
how much it fluctuates, and **τ** its memory in sweeps. **J̃** is the coupling to neighbours, **h̃**
the preference for one label, and **β** a group's majority force. *Literal* values follow the
paper's printed recipe, and *the policy's* come from the model's odds, with no simulation.
"""

    def show(self, listing: "Listing") -> None:
        from llm_lattice_tui.report.render.terminal import grid_of

        self.border_title = Content(printable(listing.title))
        self.query_one(Static).update(grid_of(listing))


class ConclusionPane(TextPane):
    HELP = """
### The answer
Do the agents agree? How much of that is left without the coupling? Who picks the answer? Each **!**
is a warning: read them all before you quote a number. Scroll, or zoom, for the warnings in full and
the rest of the conclusion.
"""

    def show(self, document: "Document | None", trouble: str) -> None:
        from llm_lattice_tui.report.warnings import one_line

        chapters = document.chapters if document else []
        answers, rest = list[Content](), list[Content]()
        if trouble:
            answers.append(Content.styled(printable(trouble), "bold $error"))
        for sentence in document.headline if document else ():
            answers.append(Content.styled(printable(sentence), "bold"))
        if document and document.answer:
            answers.append(Content.styled(printable(" ".join(document.answer)), "bold"))
        if document and (scan := document.scan):
            headline, *others = map(printable, scan.answer)
            answers.append(Content.assemble((headline, "bold"), " ", " ".join(others)))
        for chapter in chapters:
            label = Content.styled(printable(chapter.label), "bold $primary")
            headline, *others = [*map(printable, chapter.answer)] or [""]
            answer = Content.assemble((headline, "bold"), " ", " ".join(others))
            answers.append(label + " " + answer if len(chapters) > 1 else answer)
            rest += [Content(), Content.assemble(label, " ", (printable(chapter.origin), "dim"))]
            for caveat in chapter.caveats:
                code = Content.styled(f"! {caveat.code} ", "bold $warning")
                gist = one_line(caveat, self.app.size.width - FRAME - code.cell_length)
                # Two warnings of one code may have the same gist.
                if len(chapters) == 1 and code + gist not in answers:
                    answers.append(code + gist)
                if len(chapters) > 1 or gist != printable(caveat.message):
                    rest.append(code + printable(caveat.message))
            rest.append(Content(printable(" ".join(chapter.notes + chapter.details))))
        shared = document.caveats if document else []
        for caveat in shared:
            code = Content.styled(f"! {caveat.code} ", "bold $warning")
            answers.append(code + printable(caveat.message))
        count = len(shared) + sum(len(chapter.caveats) for chapter in chapters)
        warned = (f" · {counted(count, 'warning')}" if count else "", "bold $warning")
        self.border_title = Content.assemble("The answer", warned)
        self.write(Content("\n").join(answers + rest))


def _slider(control: str, name: str, values: Sequence[float], value: float) -> Slider:
    in_words = "{:.4g}".format if isinstance(value, float) else str
    return Slider(control, name, values, value, [*map(in_words, values)], in_words(value))


class PointLine(Sliders):
    """The size and the temperature that are shown, and the folder."""

    _warning = _where = ""

    def show(self, reading: "FolderReading | None", paths: Sequence[Path]) -> None:
        sliders, self._warning = [], ""
        self._where = printable(str(paths[0])) if len(paths) == 1 else ""
        if reading and reading.place:
            size, at = reading.place
            sizes = sorted({each for each, _ in reading.places})
            sliders.append(_slider("size", reading.symbol, sizes, size))
            if at is not None:
                grid = sorted(each or 0.0 for held, each in reading.places if held == size)
                sliders.append(_slider("temperature", "T", grid, at))
        elif reading and reading.plots and reading.symbol:
            self._warning = "No point in common: each study is at its own"
        self.sliders = sliders
        self.refresh()

    def tracks(self, width: int) -> list[Track]:
        most = max((len(slider.values) for slider in self.sliders), default=0)
        return in_a_row(self.sliders, 0, min(TRACK, 2 * most - 1))

    def note(self, room: int) -> Content:
        room = max(2, room - len(self._warning))
        where = self._where if len(self._where) <= room else "…" + self._where[1 - room :]
        return Content.assemble((self._warning, "$warning"), (where.rjust(room), "dim"))
