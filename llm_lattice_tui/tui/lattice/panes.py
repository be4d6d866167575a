from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.live.crowd import WINNING_SHARE
from llm_lattice_tui.live.lattice.brush import free_all
from llm_lattice_tui.live.lattice.comparison import TWINS, twins_for
from llm_lattice_tui.live.lattice.crowd import LatticeSnapshot
from llm_lattice_tui.live.session import LiveSession
from llm_lattice_tui.report.plot import Axis, Curve, Plot
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.keys import hidden
from llm_lattice_tui.tui.lattice.adoption import AdoptionPane
from llm_lattice_tui.tui.lattice.cells import LatticePane
from llm_lattice_tui.tui.lattice.steering import SteeredPane
from llm_lattice_tui.tui.lattice.traces import Traces
from llm_lattice_tui.tui.steered_panes import STEERING_KEYS, SteeredPanes
from llm_lattice_tui.tui.widgets.guide import GuidePane, tally, verdict_name
from llm_lattice_tui.tui.widgets.plot import PlotPane
from llm_lattice_tui.tui.widgets.steering import CURSOR_HINTS

SPINS = ["+1", "−1"]
SETTING = "Each cell is {agent}. It sees what its 4 neighbours say."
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


def _labels(session: LiveSession, snapshot: LatticeSnapshot) -> list[str]:
    """Return what +1 and −1 are called in this sector. A rule has no words to swap."""
    return SPINS if session.preset.agent.rule else session.source.labels[:: snapshot.sector]


def _strengths(snapshot: LatticeSnapshot, coupling: str = "J̃", bias: str = "h̃") -> str:
    """Return J̃ and h̃ as they act, under these names, and in brackets if they are only bounds."""
    verdict = snapshot.verdict
    if not (verdict and verdict.coupling and verdict.field):
        return ""
    values = f"{coupling} {verdict.coupling.value:z.2f}  {bias} {verdict.field.value:z.2f}"
    return f"({values})" if snapshot.bounds else values


def _note(snapshot: LatticeSnapshot) -> str:
    """Return how this lattice may differ from the five agents of a cooperative verdict."""
    verdict = snapshot.verdict
    if not (verdict and verdict.name == "cooperative" and verdict.field):
        return ""
    if abs(verdict.field.value) >= 0.005:
        return "In a larger crowd, even a small bias can pick the winner."
    agreed = (1 + abs(snapshot.mean_m or 0)) / 2 >= WINNING_SHARE
    return "" if agreed else "This larger crowd has not agreed so far."


class Summary(Widget):
    """The numbers under one lattice of a pair."""

    _text = Content()

    def show(self, snapshot: LatticeSnapshot, labels: list[str]) -> None:
        mean = "–" if snapshot.mean_m is None else f"{snapshot.mean_m:+z.2f}"
        chi = "–" if snapshot.chi is None else f"{snapshot.chi:,.2f}"
        lines = [Content.assemble((f"mean m {mean}", "bold"), f"   χ {chi}"), Content(), Content()]
        if snapshot.verdict:
            lines[1] = Content.assemble(_strengths(snapshot), "  ", verdict_name(snapshot.verdict))
        if snapshot.wins:
            lines[2] = tally(snapshot.wins, labels, plain=self.app.no_color)
        self._text = Content("\n").join(lines)
        self.refresh()

    def render(self) -> Content:
        return self._text


class LatticePanes(SteeredPanes):
    """The lattice with its readings, or with its twin."""

    session: LiveSession
    PICTURE = SteeredPane
    KEYS = (
        Binding("f", "flip", "Flip", id="flip", tooltip="Flip: swap what the two labels mean"),
        hidden("v", "beside", "Side by side: the next kind of twin"),
        *STEERING_KEYS,
        hidden("backspace", "let_go", "Undo all steering: pins, field, coupling and bias"),
    )

    def compose(self) -> ComposeResult:
        with Horizontal(id="panes"):
            yield SteeredPane()
            with Vertical(id="readings"):
                yield GuidePane()
                yield Traces()
                yield AdoptionPane()
            yield LatticePane(TWIN_HELP, id="twin")
        with Horizontal(id="summaries"):
            yield Summary()
            yield Summary()
        yield PlotPane(BOTH_HELP, id="both")

    @property
    def hints(self) -> dict[str, str]:
        return HINTS if self.selected is None else CURSOR_HINTS

    def action_flip(self) -> None:
        self.session.change(sector=-self.session.controls.sector)

    def action_let_go(self) -> None:
        self.session.steer(free_all)
        self.session.change(outside_field=0.0, coupling=1.0, bias=None)

    async def action_beside(self) -> None:
        await self.run_action("screen.unzoom")
        twins = twins_for(self.session.preset)
        following = (twins.index(self.session.controls.beside) + 1) % len(twins)
        self.session.change(beside=twins[following])

    def show(self, snapshot: LatticeSnapshot, *, readings: bool) -> None:
        session, twin = self.session, snapshot.twin
        own, other = self.query_one(SteeredPane), self.query_one("#twin", LatticePane)
        self.set_class(twin is not None, "-paired")
        own.show(snapshot)
        if twin:
            other.show(twin)
        if not readings:
            return
        size, source = len(snapshot.spins), session.source
        sweep = f"sweep {snapshot.updates // size**2:,}"
        time = f"update {snapshot.updates:,}" if source.live else sweep
        title = f"Lattice {size}×{size} · {time}"
        if 0 < own.size.width < len(title) + 4:
            title = title.removeprefix("Lattice ")
        own.describe(title, snapshot, labels := _labels(session, snapshot))
        if not twin:
            guide = self.query_one(GuidePane)
            guide.show(snapshot, session, labels, setting=SETTING, note=_note(snapshot))
            guide.border_subtitle = _strengths(snapshot, "coupling J̃", "bias h̃")
            self.query_one(Traces).show(snapshot, session.controls, labels)
            self.query_one(AdoptionPane).show(snapshot.adoption, snapshot.verdict, source.labels[0])
            return
        title, ising = TWINS[session.controls.beside].title, session.controls.beside == "ising"
        other.describe(title, twin, twins_labels := SPINS if ising else _labels(session, twin))
        left, right = self.query(Summary)
        left.show(snapshot, labels)
        right.show(twin, twins_labels)
        curves = [Curve(printable(source.name), *snapshot.m_trace), Curve(title, *twin.m_trace)]
        plot = Plot(curves, y=Axis(limits=(-1, 1)))
        self.query_one("#both", PlotPane).show(plot, "m(t)", key=True)
