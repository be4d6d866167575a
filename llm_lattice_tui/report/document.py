"""A report's contents, which the terminal, the figure files and the page each lay out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.report.listings import Listing
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.store.folder import Folder

# Plots are made only when they are shown, since some read long series.
Plots = Callable[[], dict[str, Plot]]


@dataclass(frozen=True)
class Chapter:
    """The part of a report on one study, one probe, or the logs of one model."""

    label: str
    origin: str
    caveats: list[Caveat]
    # Two or three plain sentences, of which the first is the headline.
    answer: list[str]
    # All the tables. `brief` has them for one size, where they are long.
    listings: list[Listing]
    brief: list[Listing] = field(default_factory=list)
    plots: Plots = dict
    folder: Folder | None = None
    methods: Callable[[], str] = str
    # Why `auto` chose its mode.
    reason: str = ""
    # The one small table that follows the answer, and the few sentences that follow the table.
    summary: Listing | None = None
    notes: list[str] = field(default_factory=list)
    # The sentences that only a full report has.
    details: list[str] = field(default_factory=list)
    # The pictures of the crowd. Only exports have them, since runs are repeated for them.
    pictures: Plots = dict

    @property
    def sentences(self) -> list[str]:
        """The whole conclusion, the answer first."""
        return self.answer + self.notes + self.details


@dataclass(frozen=True)
class Document:
    """The chapters, and what sets them beside each other."""

    chapters: list[Chapter]
    listings: list[Listing] = field(default_factory=list)
    plots: Plots = dict
    caveats: list[Caveat] = field(default_factory=list)
    # Further keys of the JSON output.
    json: dict[str, Any] = field(default_factory=dict)
    # The answer and the tables of the scan that the chapters make. Its plots are among `plots`.
    scan: Chapter | None = None
    # Whether the scan runs along a number. Categories, such as models, matter one by one.
    by_number: bool = False
    # What the comparison of the chapters shows, in sentences that stand before them.
    answer: list[str] = field(default_factory=list)
    # The names of the `plots` that follow those sentences even in a short report.
    opening_plots: tuple[str, ...] = ()

    def joined(self, other: "Document") -> "Document":
        """Return a document with the contents of this one, and then those of the other."""
        return Document(
            self.chapters + other.chapters,
            self.listings + other.listings,
            lambda: self.plots() | other.plots(),
            self.caveats + other.caveats,
            self.json | other.json,
            self.scan or other.scan,
            self.by_number or other.by_number,
            self.answer + other.answer,
            self.opening_plots + other.opening_plots,
        )
