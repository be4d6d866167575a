"""Findings as text and plots for the terminal."""

from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.console import Console, Group, JustifyMethod, RenderableType
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.report.document import Chapter, Document
from llm_lattice_tui.report.listings import Listing
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.report.render.terminal_plot import draw, legend
from llm_lattice_tui.text import printable

PLOT_HEIGHT = 12
NARROWEST_PLOT, WIDEST_PLOT = 38, 70


def table(listing: Listing) -> RenderableType:
    if not listing.rows:
        return Group()
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    grid.show_header = not listing.prose
    for name in listing.headings:
        side: JustifyMethod = "left" if listing.prose else "right"
        grid.add_column(Text(printable(name)), justify=side, overflow="fold")
    for row in listing.rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    return Group("", Text(printable(listing.title), "bold"), grid)


def warnings(caveats: list[Caveat]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="yellow", no_wrap=True)
    for caveat in caveats:
        grid.add_row(Text(f"! {caveat.code}"), Text(printable(caveat.message)))
    return Group("", grid) if caveats else Group()


def heading(chapter: Chapter) -> Text:
    text = Text.assemble((printable(chapter.label), "bold"), "  ", printable(chapter.origin))
    if chapter.reason:
        text.append(f"\n{printable(chapter.reason)}", "dim")
    return text


def verdict(chapter: Chapter) -> RenderableType:
    """Return the warnings and the conclusion."""
    lines = [Text(printable(line), "" if n else "bold") for n, line in enumerate(chapter.sentences)]
    return Group(warnings(chapter.caveats), "", *lines)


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


def _chapters(
    document: Document, tables: Callable[[Chapter], list[Listing]]
) -> Iterator[RenderableType]:
    for chapter in document.chapters:
        yield from (heading(chapter), *map(table, tables(chapter)), verdict(chapter))
        if len(document.chapters) > 1:
            yield Rule(style="dim")


def _closing(document: Document) -> Iterator[RenderableType]:
    yield from map(table, document.listings)
    yield warnings(document.caveats)


def run_summary(document: Document) -> RenderableType:
    return Group(*_chapters(document, lambda chapter: chapter.listings[:1]), *_closing(document))


def fit_summary(document: Document, width: int) -> RenderableType:
    plots = plot_grid(list(document.plots().values()), width)
    return Group(
        *_chapters(document, lambda chapter: chapter.listings), *plots, *_closing(document)
    )


def full_report(document: Document, width: int) -> RenderableType:
    if len(document.chapters) > 1:
        plots = plot_grid(list(document.plots().values()), width)
        return Group(*_chapters(document, lambda _: []), *plots, *_closing(document))
    (chapter,) = document.chapters
    plots = plot_grid([*chapter.plots().values(), *document.plots().values()], width)
    tables = map(table, chapter.brief or chapter.listings)
    return Group(heading(chapter), *plots, *tables, *_closing(document), verdict(chapter))
