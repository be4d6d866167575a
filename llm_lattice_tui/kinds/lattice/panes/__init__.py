"""A lattice's part of the Live screen."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.app.crowd_session import SpinSession
from llm_lattice_tui.app.keys import hidden
from llm_lattice_tui.app.themes import NEUTRAL
from llm_lattice_tui.app.view import KindView
from llm_lattice_tui.app.widgets.guide import GuidePane, no_verdict, tally, verdict_name
from llm_lattice_tui.app.widgets.plot import PlotPane
from llm_lattice_tui.app.widgets.steering import FIELD_KEYS, STEER_KEY, STUBBORN_KEYS, SteeredPanes
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.kinds.lattice.live import TWINS, twins_for
from llm_lattice_tui.kinds.lattice.live.crowd import LatticeSnapshot
from llm_lattice_tui.kinds.lattice.panes import words
from llm_lattice_tui.kinds.lattice.panes.cells import LatticePane, SteeredPane
from llm_lattice_tui.kinds.lattice.panes.readings import AdoptionPane, Traces
from llm_lattice_tui.report.plot import Axis, Curve, Plot

if TYPE_CHECKING:
    from llm_lattice_tui.study.folder import Folder

HINTS = {"v": "Side by side", "e": "Steer"}
TWIN_HELP = """
### The twin
A second lattice at the same temperature, which started from the first one's spins. **v** changes
what it is. Below each stand its mean m over the later half of the time since the last change, its
coupling J̃ and bias h̃, the verdict on five such agents, and who has won the restarts. Painting,
pins and the outside field act on the left lattice only.
""" + "".join(f"\n- **{twin.title}**: {twin.about}." for twin in TWINS.values())
BOTH_HELP = """
### m(t) of both
Each crowd's mean answer, from −1 to +1, against the number of sweeps.
"""


def _strengths(snapshot: LatticeSnapshot) -> str:
    """Return J̃ and h̃ as they act, in brackets if they are only bounds."""
    verdict = snapshot.verdict
    if not (verdict and verdict.coupling and verdict.field):
        return ""
    values = f"J̃ {verdict.coupling.value:z.2f}  h̃ {verdict.field.value:z.2f}"
    return f"({values})" if snapshot.bounds else values


class SummaryLines(Widget):
    """The numbers under one lattice of a pair."""

    _text = Content()

    def show(self, snapshot: LatticeSnapshot, labels: list[str], *, swapped: bool) -> None:
        mean = "–" if snapshot.mean_m is None else f"{snapshot.mean_m:+z.2f}"
        chi = "–" if snapshot.chi is None else f"{snapshot.chi:,.2f}"
        lines = [Content.assemble((f"mean m {mean}", "bold"), f"   χ {chi}"), Content(), Content()]
        if snapshot.verdict:
            lines[1] = Content.assemble(_strengths(snapshot), "  ", verdict_name(snapshot.verdict))
        if snapshot.wins:
            wins = words.wins_by_label(snapshot, swapped=swapped)
            lines[2] = tally(wins, labels, plain=self.app.no_color)
        self._text = Content("\n").join(lines)
        self.refresh()

    def render(self) -> Content:
        return self._text


class LatticePanes(SteeredPanes):
    """The lattice with its readings, or with its twin."""

    session: SpinSession
    PICTURE = SteeredPane
    TERMS = words.TERMS
    KEYS = (
        Binding("f", "flip", "Flip", id="flip", tooltip="Flip: swap what the two labels mean"),
        hidden("v", "beside", "Side by side: the next kind of twin"),
        STEER_KEY,
        *STUBBORN_KEYS,
        *FIELD_KEYS,
    )

    def compose(self) -> ComposeResult:
        with Horizontal(id="panes"):
            yield SteeredPane()
            with Vertical(id="readings"):
                yield GuidePane()
                yield Traces()
                yield AdoptionPane()
            yield LatticePane(TWIN_HELP, id="twin")
        yield words.VerdictLines()
        with Horizontal(id="summaries"):
            yield SummaryLines()
            yield SummaryLines()
        yield PlotPane(BOTH_HELP, id="both")

    @property
    def hints(self) -> dict[str, str]:
        return HINTS if self.selected is None else super().hints

    def in_words(self) -> Content:
        return words.in_full(self.session, self.session.snapshot(), plain=self.app.no_color)

    def action_flip(self) -> None:
        self.session.change(sector=-self.session.controls.sector)

    async def action_beside(self) -> None:
        await self.run_action("screen.unzoom")
        twins = twins_for(self.session.preset)
        following = (twins.index(self.session.controls.beside) + 1) % len(twins)
        self.session.change(beside=twins[following])

    def show(self, snapshot: LatticeSnapshot, *, readings: bool) -> None:
        session, twin = self.session, snapshot.twin
        own, other = self.query_one(SteeredPane), self.query_one("#twin", LatticePane)
        self.set_class(twin is not None, "-paired")
        own.show(snapshot, swapped=words.is_swapped(session, snapshot))
        if twin:
            other.show(twin, swapped=words.is_swapped(session, twin))
        if not readings:
            return
        size = len(snapshot.held)
        sweep = f"sweep {snapshot.updates // size**2:,}"
        time = f"update {snapshot.updates:,}" if session.source.live else sweep
        title = f"Lattice {size}×{size} · {time}"
        if 0 < own.size.width < len(title) + 4:
            title = title.replace("sweep ", "t=").replace("update ", "#")
        if 0 < own.size.width < len(title) + 4:
            title = title.removeprefix("Lattice ")
        own.describe(title, snapshot, words.labels_of(session))
        if twin:
            self._show_pair(snapshot, twin)
        else:
            self._show_readings(snapshot)

    def _show_readings(self, snapshot: LatticeSnapshot) -> None:
        session, labels = self.session, words.labels_of(self.session)
        swapped = words.is_swapped(session, snapshot)
        self.query_one(GuidePane).show(words.in_full(session, snapshot, plain=self.app.no_color))
        self.query_one(words.VerdictLines).show(session, snapshot)
        self.query_one(Traces).show(snapshot, session.controls, labels, swapped=swapped)
        verdict = None if no_verdict(snapshot, session) else snapshot.verdict
        self.query_one(AdoptionPane).show(snapshot.adoption, verdict, labels[0])

    def _show_pair(self, snapshot: LatticeSnapshot, twin: LatticeSnapshot) -> None:
        session, labels = self.session, words.labels_of(self.session)
        title = TWINS[session.controls.beside].title
        twins_labels = words.SPINS if session.controls.beside == "ising" else labels
        self.query_one("#twin", LatticePane).describe(title, twin, twins_labels)
        left, right = self.query(SummaryLines)
        left.show(snapshot, labels, swapped=words.is_swapped(session, snapshot))
        right.show(twin, twins_labels, swapped=words.is_swapped(session, twin))
        curves = [
            Curve(
                printable(session.source.name),
                snapshot.trace[0],
                snapshot.trace[1],
                colour=NEUTRAL[0],
            ),
            Curve(title, twin.trace[0], twin.trace[1], colour=NEUTRAL[1]),
        ]
        plot = Plot(curves, y=Axis(limits=(-1, 1)))
        self.query_one("#both", PlotPane).show(plot, "Mean answer m(t)", key=True)


def _progress_plot(study: "Folder") -> Plot | None:
    from llm_lattice_tui.crowd.scaling.plots import susceptibility_of
    from llm_lattice_tui.kinds.lattice.analysis import points_of

    return susceptibility_of(points) if (points := points_of(study)) else None


VIEW = KindView(
    panes=LatticePanes,
    progress_plot=_progress_plot,
    progress_title="χ|m|(T)",
    names_curves=True,
    probe_title="Paths as T rises",
    edits_prompt=True,
)
