"""Findings as text and plots for the terminal."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console, ConsoleOptions, Group, JustifyMethod, RenderableType
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from llm_lattice_tui.base.text import printable
from llm_lattice_tui.report.document import Chapter, Document, Listing
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.report.render.terminal_plot import draw, legend
from llm_lattice_tui.report.warnings import merged, one_line
from llm_lattice_tui.stats.estimate import Caveat

# A short report keeps to so many lines at this width, and its table to so many rows.
SHORT_LINES, SHORT_WIDTH, SHORT_ROWS = 40, 100, 12
# Of more studies than this, it gives the first and the last in words, and all in a table.
SHORT_STUDIES = 2
PLOT_HEIGHT = 12
NARROWEST_PLOT, WIDEST_PLOT = 38, 70


def table(listing: Listing) -> RenderableType:
    if not listing.rows:
        return Group()
    title = [Text(printable(listing.title), "bold")] if listing.title else []
    return Group("", *title, grid_of(listing))


def grid_of(listing: Listing) -> Table:
    """Return a table without its title."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    grid.show_header = not listing.prose
    for name in listing.headings:
        side: JustifyMethod = "left" if listing.prose else "right"
        grid.add_column(Text(printable(name)), justify=side, overflow="fold")
    for row in listing.rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    return grid


def warnings(caveats: list[Caveat]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="yellow", no_wrap=True)
    for caveat in caveats:
        grid.add_row(Text(f"! {caveat.code}"), Text(printable(caveat.message)))
    return Group("", grid) if caveats else Group()


def heading(chapter: Chapter) -> Text:
    return Text.assemble((printable(chapter.label), "bold"), "  ", printable(chapter.origin))


def short_warnings(caveats: list[Caveat]) -> RenderableType:
    """Return each warning in one line."""
    codes = max((len(each.code) for each in caveats), default=0)
    # Two warnings of one code may have the same gist.
    gists = dict.fromkeys((each.code, one_line(each, SHORT_WIDTH - codes - 4)) for each in caveats)
    lines = [Text.assemble((f"! {code:{codes}}  ", "yellow"), gist) for code, gist in gists]
    return Group("", *lines) if lines else Group()


def paragraph(sentences: Sequence[str], *, headline: bool = False) -> RenderableType:
    """Return the sentences, each on lines of its own, after an empty line."""
    lines = [
        _Sentence(text, "bold" if headline and not n else "") for n, text in enumerate(sentences)
    ]
    return Group("", *lines) if lines else Group()


@dataclass(frozen=True)
class _Sentence:
    """Text that is wrapped without parting "T = 0.5" or "1.2 ± 0.1"."""

    text: str
    style: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        glued = re.sub(" ([=±]) ", "\0\\1\0", printable(self.text))
        for line in textwrap.wrap(glued, options.max_width, break_on_hyphens=False):
            yield Text(line.replace("\0", " "), self.style)


def _keyed(listing: Listing) -> RenderableType:
    """Return a table with what its headings mean below it."""
    if not (listing.rows and listing.key):
        return table(listing)
    return Group(
        table(listing), *(Text(printable(line), "dim") for line in listing.key.split("\n"))
    )


def plot_grid(plots: Sequence[Plot], width: int) -> Iterator[RenderableType]:
    across = 2 if width >= 2 * NARROWEST_PLOT + 2 else 1
    console = Console()
    marked = console.no_color or not console.color_system
    each = min(WIDEST_PLOT, (width - 2) // across)
    for first in range(0, len(plots), across):
        grid = Table.grid(padding=(0, 2))
        for _ in range(across):
            grid.add_column(width=each)
        row = plots[first : first + across]
        grid.add_row(*(Text(printable(plot.title), "bold") for plot in row))
        grid.add_row(
            *(
                Text("\n").join(
                    [*draw(p, each, PLOT_HEIGHT, marked=marked), *legend(p, each, marked=marked)]
                )
                for p in row
            )
        )
        yield from ("", grid)


def short_report(document: Document, closing: Sequence[str] = ()) -> RenderableType:
    """Return the answers, one table, the warnings in a line each, and the closing lines.

    For one chapter, the table is thinned until all of that fits in `SHORT_LINES`.
    """
    # A closing line is never wrapped, so that a path in it can be copied.
    ending = Group(
        "", *(Text(printable(line), no_wrap=True, overflow="ignore") for line in closing)
    )
    tables = [each for each in document.listings if not each.detail]
    if len(document.chapters) > 1:
        if document.opening_plots:
            return _short_models(document, tables, ending)
        report = Group(*_headline(document), *_comparison(document), *_several(document, tables))
        report = Group(report, ending)
        few = len(document.chapters) <= SHORT_STUDIES
        if document.scan and (document.by_number or not (few or _fits(report))):
            return _short_scan(document, document.scan, tables, ending)
        return report
    ending = Group(*map(_keyed, tables), short_warnings(document.caveats), ending)
    (chapter,) = document.chapters
    for rows in range(SHORT_ROWS, 1, -1):
        report = Group(
            heading(chapter),
            paragraph(chapter.answer, headline=True),
            _keyed(chapter.summary.thinned(rows)) if chapter.summary else Group(),
            table(chapter.aside) if chapter.aside else Group(),
            paragraph(chapter.notes),
            Text(printable(chapter.reason), "dim") if chapter.reason else Group(),
            short_warnings(chapter.caveats),
            ending,
        )
        if _fits(report):
            break
    return report


def _short_models(
    document: Document, tables: Sequence[Listing], ending: RenderableType
) -> RenderableType:
    """Return each model's verdict, the plots that compare the models, and what their crowds did."""
    if len(document.chapters) <= SHORT_STUDIES:
        return Group(*_comparison(document), *_several(document, tables), ending)
    caveats = merged({each.label: each.caveats for each in document.chapters}) + document.caveats
    return Group(*_comparison(document), *map(_keyed, tables), short_warnings(caveats), ending)


@dataclass(frozen=True)
class _Plots:
    """Plots that take the width of the terminal that they are shown in."""

    plots: Sequence[Plot]

    def __rich_console__(
        self, console: Console, options: ConsoleOptions
    ) -> Iterator[RenderableType]:
        yield from plot_grid(self.plots, options.max_width)


def _headline(document: Document) -> list[RenderableType]:
    lines: list[RenderableType] = [_Sentence(text, "bold") for text in document.headline]
    return [*lines, ""] if lines else []


def _comparison(document: Document) -> list[RenderableType]:
    if not document.answer:
        return []
    plots = document.plots() if document.opening_plots else {}
    return [
        Text("Side by side", "bold"),
        paragraph(document.answer, headline=not document.opening_plots),
        _Plots([plots[name] for name in document.opening_plots if name in plots]),
        Rule(style="dim"),
    ]


def _fits(report: RenderableType) -> bool:
    return len(Console(width=SHORT_WIDTH).render_lines(report)) <= SHORT_LINES


def _short_scan(
    document: Document, scan: Chapter, tables: Sequence[Listing], ending: RenderableType
) -> RenderableType:
    """Return the scan's answer and tables, and the tables of its studies if those fit too."""
    assert scan.summary
    own = [scan.summary, *(each for each in scan.brief if each.rows)]
    caveats = merged({each.label: each.caveats for each in document.chapters}) + document.caveats
    choices = [[*own, *tables]] if len(document.chapters) <= SHORT_ROWS else []
    choices += [[each.thinned(rows) for each in own] for rows in range(2 * SHORT_ROWS, 4, -1)]
    choices += [[scan.summary.thinned(rows)] for rows in range(SHORT_ROWS, 1, -1)]
    for shown in choices:
        opening = *_headline(document), heading(scan), paragraph(scan.answer, headline=True)
        report = Group(*opening, *map(_keyed, shown), short_warnings(caveats), ending)
        if _fits(report):
            break
    return report


def _several(document: Document, tables: Sequence[Listing]) -> Iterator[RenderableType]:
    """Yield the answers of several chapters, and the tables that compare them."""
    named = {row[0] for listing in tables for row in listing.rows}
    tabled = [each for each in document.chapters if each.folder and each.label in named]
    if len(tabled) <= SHORT_STUDIES:
        tabled = []
    caveats = {each.label: each.caveats for each in tabled}
    unworded = {each.label for each in tabled[1:-1]}
    for each in document.chapters:
        if each.label not in unworded:
            own = [] if each.label in caveats else each.caveats
            yield from (heading(each), paragraph(each.answer, headline=True))
            yield from (short_warnings(own), Rule(style="dim"))
    yield from map(_keyed, tables)
    yield short_warnings(merged(caveats) + document.caveats)


def full_report(document: Document, width: int, *, every_size: bool = False) -> RenderableType:
    """Return all that the document holds. Of several chapters, only the comparisons are drawn."""
    parts = _headline(document) + _comparison(document)
    others = [plot for name, plot in document.plots().items() if name not in document.opening_plots]
    plots = plot_grid(others, width)
    if scan := document.scan:
        parts += [heading(scan), paragraph(scan.answer, headline=True), *plots]
        parts += [*map(_keyed, filter(None, [scan.summary, *scan.listings])), Rule(style="dim")]
    for chapter in document.chapters:
        parts += [heading(chapter), paragraph(chapter.answer, headline=True)]
        reason = [chapter.reason] if chapter.reason else []
        if chapter.summary:
            parts.append(_keyed(chapter.summary))
        parts += [paragraph(chapter.notes + chapter.details + reason), warnings(chapter.caveats)]
        if len(document.chapters) == 1:
            parts += plot_grid([*chapter.plots().values()], width)
        parts += map(_keyed, chapter.listings if every_size else chapter.brief or chapter.listings)
        if len(document.chapters) > 1:
            parts.append(Rule(style="dim"))
    if not scan:
        parts += plots
    return Group(*parts, *map(_keyed, document.listings), warnings(document.caveats))
