"""A report's contents, which the terminal, the figure files and the page each lay out."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from llm_lattice_tui.base.text import percentage, quoted
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.stats.estimate import Caveat, Estimate
from llm_lattice_tui.study.folder import Folder

NONE = "–"
# T = 1 in a sentence. What stands in quotes is the user's text.
_UNIT_TEMPERATURE = re.compile(r'("[^"]*")|\bT = 1(?![.,]?\d)')
# Plots are made only when they are shown, since some read long series.
Plots = Callable[[], dict[str, Plot]]
# Whole tables for a spreadsheet, by the name of their file. The first row has the headings.
Sheets = dict[str, list[Sequence[object]]]


@dataclass(frozen=True)
class Listing:
    title: str
    headings: list[str]
    rows: list[list[str]]
    # A listing of prose has no headings, and is set to the left.
    prose: bool = False
    # What the headings mean, for someone who has not read the papers. It may have several lines.
    key: str = ""
    # Whether only a full report has it.
    detail: bool = False

    def thinned(self, most: int) -> "Listing":
        """Return the table with so many rows at most, evenly spread, and a title that says so."""
        count = len(self.rows)
        if count <= most:
            return self
        rows = [self.rows[round(index * (count - 1) / (most - 1))] for index in range(most)]
        return replace(self, title=f"{self.title} ({most} of {count} rows)", rows=rows)

    @classmethod
    def of(cls, title: str, rows: Sequence[dict[str, str]], key: str = "") -> "Listing":
        """Return a table from rows by heading, without the columns that hold nothing."""
        headings = [
            name for name in (rows[0] if rows else ()) if any(r[name] != NONE for r in rows)
        ]
        return cls(title, headings, [[row[name] for name in headings] for row in rows], key=key)


def cell(estimate: Estimate | None, *, bound: bool = False) -> str:
    """Return an estimate as text. A bound has no error worth showing, and stands in brackets."""
    if not estimate:
        return NONE
    return f"({estimate.value:z.2f})" if bound else str(estimate)


def short_cell(estimate: Estimate | None, *, bound: bool = False) -> str:
    """Return an estimate to two decimals. An error of zero is left out."""
    if not estimate or bound or estimate.err is None:
        return cell(estimate, bound=bound)
    error = f" ± {max(estimate.err, 0.01):.2f}" if estimate.err > 1e-9 else ""
    return f"{estimate.value:z.2f}{error}"


def filled_key(key: str, labels: Sequence[str]) -> str:
    """Return a table's key with the labels in place of {first} and {second}."""
    return key.format(first=quoted(labels[0], 20), second=quoted(labels[1], 20))


def percent(share: float | None) -> str:
    return NONE if share is None else percentage(share)


def place_cells(size: int | None, temperature: float | None) -> list[str]:
    """Return a size and a temperature as text. Other people's logs may lack either."""
    return [str(size or NONE), NONE if temperature is None else f"{temperature:.4g}"]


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
    # A second table of a few lines, with no title, which a short report has after the first.
    aside: Listing | None = None
    sheets: Callable[[], Sheets] = dict

    @property
    def sentences(self) -> list[str]:
        """The whole conclusion, the answer first."""
        return self.answer + self.notes + self.details

    def at_own_temperature(self) -> "Chapter":
        """Return the chapter without its T = 1, for a model that took no temperature."""
        return replace(
            self,
            caveats=[replace(each, message=_own(each.message)) for each in self.caveats],
            answer=[*map(_own, self.answer)],
            notes=[*map(_own, self.notes)],
            details=[*map(_own, self.details)],
            listings=[*map(_own_listing, self.listings)],
            brief=[*map(_own_listing, self.brief)],
            summary=self.summary and _own_listing(self.summary),
            plots=lambda: {name: _own_plot(plot) for name, plot in self.plots().items()},
        )


def _own(text: str) -> str:
    return _UNIT_TEMPERATURE.sub(lambda found: found[1] or "the model's own T", text)


def _own_plot(plot: Plot) -> Plot:
    curves = [
        replace(curve, label=_own(curve.label), ends=(*map(_own, curve.ends),))
        for curve in plot.curves
    ]
    return replace(plot, curves=curves, title=_own(plot.title), caption=_own(plot.caption))


def _own_listing(listing: Listing) -> Listing:
    if listing.prose:
        return listing
    rows = [[_own(text) for text in row] for row in listing.rows]
    if "T" in listing.headings:
        for row in rows:
            row[listing.headings.index("T")] = "own"
    headings = [*map(_own, listing.headings)]
    return replace(listing, title=_own(listing.title), headings=headings, rows=rows)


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
    # What was asked of all the chapters together. It comes first in every layout.
    headline: list[str] = field(default_factory=list)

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
            self.headline + other.headline,
        )
