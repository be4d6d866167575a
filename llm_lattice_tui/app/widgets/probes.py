"""The panes of the Models screen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rich.console import Group
from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.app.model_rows import ProbeRow, Row, TuneRow
from llm_lattice_tui.app.themes import palette
from llm_lattice_tui.app.view import VIEWS
from llm_lattice_tui.app.widgets.filtering import has_words
from llm_lattice_tui.app.widgets.lists import RowList
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.app.widgets.plot import PlotPane
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.report.render.terminal_plot import MARKS

if TYPE_CHECKING:
    from llm_lattice_tui.report.plot import Curve, Plot

UNPROBED = "fills in with each probe"


class ModelList(RowList[Row]):
    HELP = """
### Models
The server's models, and below them the recordings (◉): the bundled ones, and those that
`probe --save` or `fit --save` left in the working folder. A game's can only be watched, with **o**.
**enter** probes a model under the lattice paper's prompt, and gives it the colour and the glyph of
its path in the plot. An edited prompt, a search for one and a download each get a row. *Mixed*
means that the verdict differs between temperatures. The plot holds the rows that the filter lets
through.
"""

    @property
    def shown_rows(self) -> Sequence[Row]:
        """The rows that the filter lets through."""
        return self._passed

    def on_resize(self) -> None:
        self.show(self.rows)

    def show(self, rows: Sequence[Row], wanted: Row | None = None) -> None:
        lines = [*map(self._line, rows)]
        if wanted and not has_words(self._line(wanted).plain, self.query_text):
            self.action_unfilter()
        self.show_rows(rows, lines, wanted)

    def _line(self, row: Row) -> Content:
        swatch = Content(" ")
        if row.colour is not None:
            colour = row.colour % len(palette(self.app.current_theme))
            swatch = Content.styled(MARKS[row.colour % len(MARKS)], f"$curve-{colour}")
        state, sign = row.state, "" if row.address else "◉ "
        room = max(8, self.size.width - len(state[0]) - 4)
        name = Content(sign + printable(row.name)).truncate(room, ellipsis=True, pad=True)
        return Content.assemble(swatch, " ", name, " ", state)


def probed_like(selected: Row | None, rows: Sequence[Row]) -> list[ProbeRow]:
    """Return the probed rows that can be compared with the selected one, being of its kind."""
    probes = [row for row in rows if isinstance(row, ProbeRow)]
    if isinstance(selected, TuneRow):
        selected = selected.parent
    if not isinstance(selected, ProbeRow):
        selected = next(iter(probes), None)
    kind = selected.target.preset.kind if selected else None
    return [row for row in probes if row.probed and row.target.preset.kind == kind]


class PathsPane(PlotPane):
    HELP = """
### The (J̃, h̃) plane
Each path is one agent as its temperature **T** rises, which takes it towards the origin. It has the
colour and the glyph of its row. Where the marks crowd, the selected row's come first.
To the right agents follow each other, and beyond the critical coupling, 0.44, that alone orders a
lattice. Up and down they lean to one label. Agreement is worth most near the line of no bias.

For a search, each point is a prompt that was tried. The lower right is best.
"""

    _plotted: object = None

    def compare(self, rows: Sequence[ProbeRow], selected: Row | None, *, named: bool) -> None:
        """Draw these rows, or the selected search. With `named`, the legend names each path."""
        search = selected.so_far if isinstance(selected, TuneRow) else None
        state = [(row, id(row.probed)) for row in rows], selected, named, search
        if state == self._plotted:
            return
        self._plotted = state
        if isinstance(selected, TuneRow):
            plot = next(iter(search.chapter.plots().values()), None) if search else None
            self.show(plot or "fills in with each usable prompt", "Prompts", with_legend=True)
            return
        title = VIEWS[rows[0].target.preset.kind].probe_title if rows else "Paths"
        plot = _paths(sorted(rows, key=lambda row: row is selected), named=named)
        self.show(plot or UNPROBED, title, with_legend=True)


def _paths(rows: Sequence[ProbeRow], *, named: bool) -> "Plot | None":
    """Return the rows' paths in one plot, each in its row's colour. The last lies on top."""
    from llm_lattice_tui.crowd.probing.report import paths

    plot, curves = None, list["Curve"]()
    for row in rows:
        for plot in paths([row.probed] if row.probed else []).values():
            curves += [
                replace(each, colour=row.colour, label=each.label if named else "")
                for each in plot.curves
            ]
    return plot and replace(plot, curves=curves)


class RankingPane(TextPane):
    HELP = """
### Side by side
All that have been probed, best first, as `llm-lattice probe` ranks them. A value in brackets is
only a bound, and the plot leaves it out.
"""

    _ranked: object = None

    def compare(self, rows: Sequence[ProbeRow]) -> None:
        from llm_lattice_tui.crowd.probing.report import ranking
        from llm_lattice_tui.report.render.terminal import grid_of

        probes = [row.probed for row in rows if row.probed]
        if (state := [*map(id, probes)]) != self._ranked:
            self._ranked = state
            # A recording may have the name of a model on the server.
            marked = [
                replace(p, target=replace(p.target, name=p.target.marked_name)) for p in probes
            ]
            listing = ranking(sorted(marked, key=lambda each: each.merit, reverse=True))
            self.border_title = listing.title
            self.query_one(Static).update(grid_of(listing) if probes else UNPROBED)


class DetailsPane(TextPane):
    HELP = """
### Details
A probe's prompt, what five such agents do, their odds for each pattern of neighbours, and detailed
balance. For a search, the best prompts and their wordings.
"""


class ProbePane(TextPane):
    HELP = """
### Probe
The verdict says what five such agents would do, from their odds for all 16 patterns of neighbours.

- *cooperative*: they agree, and their own opinions decide on what.
- *amplified-bias*: they follow each other, but their shared bias picks the answer.
- *bias-dominated*: the bias outweighs the others. *copying*: they repeat one neighbour.
- *weak*: they listen, but only weakly.

**J̃** is how much an agent follows its neighbours, and **h̃** how much it prefers the first label.
A value in brackets is only a bound. For groups, **β** and the bias take their place. Scroll, or
zoom, for the model's replies and how each was read, the patterns, and detailed balance.
"""

    _shown: object = None

    def show(self, row: Row | None, beside: DetailsPane | None) -> None:
        """Show the row's answer, with its details in the pane beside it, or else below."""
        state = row, row and (id(row.outcome), row.status), beside
        if state == self._shown:
            return
        self._shown = state
        self.border_title = Content(printable(row.name) if row else "")
        answer, details = row.texts() if row else ("", "")
        self.query_one(Static).update(answer if beside else Group(answer, "", details))
        self.scroll_home(animate=False)
        if beside:
            beside.query_one(Static).update(details)
            beside.scroll_home(animate=False)
