from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Grid

from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.lattice.crowd import LatticeSnapshot
from llm_lattice_tui.report.plot import Axis, Curve, Plot, floats
from llm_lattice_tui.tui.themes import NEUTRAL
from llm_lattice_tui.tui.widgets.mean_answer import MeanAnswerPane
from llm_lattice_tui.tui.widgets.plot import PlotPane

FROM_ZERO = Axis(limits=(0, None))
# With so many lines, m(t) stands above both plots of χ.
TWO_ROWS = 18
CHI_HELP = """
### Wavering χ
**χ**, the susceptibility, is how much the agreement |m| wavers: its variance, times the number of
agents, over T. It is large where the crowd sways together, and is easiest to steer there. This is
the running estimate since the last change of a setting. **d** shows χ at each temperature.
"""
CURVE_HELP = """
### χ by temperature
**χ**, the susceptibility, at each temperature **T** that you have stayed at. The dot is the
present one. The crowd is easiest to steer where χ peaks.
"""


def _figure(chi: float) -> str:
    return f"{chi:,.0f}" if chi >= 100 else f"{chi:.{1 if chi >= 1 else 3}f}"


class Traces(Grid):
    """m(t), the running χ, and χ(T) as the temperature moves."""

    def compose(self) -> ComposeResult:
        yield MeanAnswerPane(id="m")
        yield PlotPane(CHI_HELP, id="chi")
        yield PlotPane(CURVE_HELP, id="curve")

    def on_resize(self) -> None:
        self.set_class(self.size.height >= TWO_ROWS, "-two-rows")

    def show(
        self, snapshot: LatticeSnapshot, controls: Controls, labels: Sequence[str], *, swapped: bool
    ) -> None:
        _, chi, curve = self.query(PlotPane)
        self.query_one(MeanAnswerPane).follow(snapshot.m_trace, snapshot.m, labels, swapped=swapped)
        value = "" if snapshot.chi is None else f" {_figure(snapshot.chi)}"
        if snapshot.chi is None:
            chi.show("gathering" if controls.temperature else "χ divides by T", "Wavering χ")
        else:
            running = Curve("χ", snapshot.chi_trace[0], snapshot.chi_trace[1], colour=NEUTRAL[0])
            chi.show(Plot([running], y=FROM_ZERO), f"Wavering χ{value}")
        visited = snapshot.chi_curve.shape[1] > 1
        # One row has room for one plot of χ, and the stylesheet picks by this class.
        self.set_class(visited, "-visited")
        if not visited:
            curve.show("fills in as you change T with ← and →", "χ by temperature")
            return
        temperatures, chis = snapshot.chi_curve
        by_temperature = Curve("χ", temperatures, chis, colour=NEUTRAL[0])
        here = floats([controls.temperature]), floats([snapshot.chi])
        now = Curve("now", *here, style="points", colour=NEUTRAL[1])
        curve.show(Plot([by_temperature, now], y=FROM_ZERO), "χ by temperature")
