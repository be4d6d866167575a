"""Findings as text and plots for the terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.report import listings
from llm_lattice_tui.report.focus import Focus
from llm_lattice_tui.report.listings import Listing
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.report.plots import comparisons_of, plots_of
from llm_lattice_tui.report.terminal_plot import draw, legend
from llm_lattice_tui.studies.findings import Findings
from llm_lattice_tui.studies.fit import Fitted
from llm_lattice_tui.text import counted, printable

PLOT_HEIGHT = 12
NARROWEST_PLOT, WIDEST_PLOT = 38, 70
# More studies than this go on in another table.
MAX_COLUMNS = 4


def table(listing: Listing) -> RenderableType:
    if not listing.rows:
        return Group()
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name in listing.headings:
        grid.add_column(Text(printable(name)), justify="right", overflow="fold")
    for row in listing.rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    return Group("", Text(listing.title, "bold"), grid)


def warnings(caveats: list[Caveat]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="yellow", no_wrap=True)
    for caveat in caveats:
        grid.add_row(Text(f"! {caveat.code}"), Text(printable(caveat.message)))
    return Group("", grid) if caveats else Group()


def heading(findings: Findings, label: str) -> Text:
    manifest = findings.folder.manifest
    text = Text.assemble((printable(label), "bold"), "  ", printable(listings.origin(findings)))
    if manifest.reason:
        text.append(f"\nauto chose {manifest.mode}: {printable(manifest.reason)}", "dim")
    return text


def verdict(findings: Findings) -> RenderableType:
    """The warnings and the conclusion. They come last, where a terminal leaves the eye."""
    headline, *rest = findings.conclusion.sentences
    return Group(warnings(findings.caveats), "", Text(headline, "bold"), *map(Text, rest))


def plot_grid(plots: Sequence[Plot], width: int) -> Iterator[RenderableType]:
    across = 2 if width >= 2 * NARROWEST_PLOT + 2 else 1
    each = min(WIDEST_PLOT, (width - 2) // across)
    for first in range(0, len(plots), across):
        grid = Table.grid(padding=(0, 2))
        for _ in range(across):
            grid.add_column(width=each)
        row = plots[first : first + across]
        grid.add_row(*(Text(plot.title, "bold") for plot in row))
        grid.add_row(
            *(Text("\n").join([*draw(p, each, PLOT_HEIGHT), *legend(p, each)]) for p in row)
        )
        yield from ("", grid)


def run_summary(studies: Sequence[Focus]) -> RenderableType:
    parts: list[RenderableType] = []
    for focus in studies:
        found = focus.findings
        parts += [heading(found, focus.label), table(listings.points(found)), verdict(found)]
        parts += [Rule(style="dim")] * (len(studies) > 1)
    return Group(*parts, *(_side_by_side(studies) if len(studies) > 1 else ()))


def _side_by_side(studies: Sequence[Focus]) -> Iterator[RenderableType]:
    for first in range(0, len(studies), MAX_COLUMNS):
        yield table(listings.comparison(studies[first : first + MAX_COLUMNS]))


def study_report(focus: Focus, width: int) -> RenderableType:
    findings = focus.findings
    couplings = [each for each in findings.couplings if each.size == focus.size]
    return Group(
        heading(findings, focus.label),
        *plot_grid(list(plots_of(focus).values()), width),
        table(listings.points(findings, focus.size)),
        table(listings.couplings(couplings, findings.fingerprints, findings.pool)),
        table(listings.peaks(findings)),
        verdict(findings),
    )


def comparison_report(studies: Sequence[Focus], width: int) -> RenderableType:
    parts: list[RenderableType] = []
    for focus in studies:
        parts += [heading(focus.findings, focus.label), verdict(focus.findings), Rule(style="dim")]
    parts += plot_grid(list(comparisons_of(studies).values()), width)
    return Group(*parts, *_side_by_side(studies))


def fit_summary(fitted: Fitted, pool: int) -> RenderableType:
    updates = sum(each.updates for each in fitted.couplings)
    flip = "no flip to undo" if fitted.flip == "none" else f"flip undone as {fitted.flip}"
    about = [
        counted(len(fitted.paths), "file"),
        *([counted(updates, "update")] * (pool == 1)),
        flip,
    ]
    title = Text.assemble((printable(fitted.name), "bold"), "  ", " · ".join(about))
    return Group(
        title, table(listings.couplings(fitted.couplings, {}, pool)), warnings(fitted.caveats)
    )
