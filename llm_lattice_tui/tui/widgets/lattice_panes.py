from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.analysis.lattice.fingerprint import verdict
from llm_lattice_tui.live.comparison import TWINS
from llm_lattice_tui.live.crowd import Snapshot
from llm_lattice_tui.live.session import LiveSession
from llm_lattice_tui.report.plot import Axis, Curve, Plot
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.widgets.adoption import AdoptionPane
from llm_lattice_tui.tui.widgets.lattice import LatticePane
from llm_lattice_tui.tui.widgets.plot import PlotPane
from llm_lattice_tui.tui.widgets.steering import SteeredPane
from llm_lattice_tui.tui.widgets.traces import Traces

SPINS = ["+1", "−1"]
TWIN_HELP = """
### The twin
A second lattice at the same temperature, which started from the first one's spins. **v** changes
what it is. Below each stand its mean m over the later half of the time since the last change, and
its policy's own J̃ and h̃. Steering acts on the left lattice only.
""" + "".join(f"\n- **{twin.title}**: {twin.about}." for twin in TWINS.values())
BOTH_HELP = """
### m(t) of both
Each crowd's mean answer, from −1 to +1, against the number of sweeps.
"""


def _labels(watch: LiveSession, picture: Snapshot) -> list[str]:
    """What +1 and −1 are called in its sector. A rule has no words that a flip could swap."""
    return SPINS if watch.preset.agent.rule else watch.source.labels[:: picture.sector]


class Summary(Widget):
    """The numbers under one lattice of a pair."""

    _text = Content()

    def show(self, picture: Snapshot) -> None:
        mean = "–" if picture.mean_m is None else f"{picture.mean_m:+z.2f}"
        chi = "–" if picture.chi is None else f"{picture.chi:,.2f}"
        lines = [Content.assemble((f"mean m {mean}", "bold"), f"   χ {chi}")]
        if own := picture.own:
            values = f"J̃ {own.coupling.value:z.2f}  h̃ {own.field.value:z.2f}"
            values = f"({values})" if own.saturated else values
            lines.append(Content.assemble(values, "  ", (verdict(own.coupling, own.field), "bold")))
        self._text = Content("\n").join(lines)
        self.refresh()

    def render(self) -> Content:
        return self._text


class LatticePanes(Vertical):
    """The lattice with its readings, or with its twin."""

    def compose(self) -> ComposeResult:
        with Horizontal(id="panes"):
            yield SteeredPane()
            with Vertical(id="readings"):
                yield Traces()
                yield AdoptionPane()
            yield LatticePane(TWIN_HELP, id="twin")
        with Horizontal(id="summaries"):
            yield Summary()
            yield Summary()
        yield PlotPane(BOTH_HELP, id="both")

    def show(
        self, picture: Snapshot, twin: Snapshot | None, watch: LiveSession, *, readings: bool
    ) -> None:
        own, other = self.query_one(SteeredPane), self.query_one("#twin", LatticePane)
        self.set_class(twin is not None, "-paired")
        own.show(picture)
        if twin:
            other.show(twin)
        if not readings:
            return
        size, source = len(picture.spins), watch.source
        sweep = f"sweep {picture.updates // size**2:,}"
        time = f"update {picture.updates:,}" if source.live else sweep
        title = f"Lattice {size}×{size} · {time}"
        if 0 < own.size.width < len(title) + 4:
            title = title.removeprefix("Lattice ")
        own.describe(title, picture, _labels(watch, picture))
        if not twin:
            self.query_one(Traces).show(picture, watch.dials)
            self.query_one(AdoptionPane).show(picture.adoption, source.labels[0])
            return
        title, ising = TWINS[watch.dials.beside].title, watch.dials.beside == "ising"
        other.describe(title, twin, SPINS if ising else _labels(watch, twin))
        for summary, each in zip(self.query(Summary), (picture, twin), strict=True):
            summary.show(each)
        curves = [Curve(printable(source.name), *picture.m_trace), Curve(title, *twin.m_trace)]
        plot = Plot(curves, y=Axis(limits=(-1, 1)))
        self.query_one("#both", PlotPane).show(plot, "m(t)", key=True)
