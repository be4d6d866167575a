from textual.app import ComposeResult
from textual.containers import Grid
from textual.content import Content

from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.lattice.crowd import LatticeSnapshot
from llm_lattice_tui.report.plot import Axis, Curve, Plot, floats
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.widgets.plot import PlotPane

FROM_ZERO = Axis(limits=(0, None))
EXPLANATIONS = {
    "m": """
### m(t)
**m** is the crowd's mean answer, from −1 to +1, over the time **t** in sweeps. Near either end
the crowd agrees. That alone cannot tell cooperation from a shared bias.
""",
    "chi": """
### χ|m|(t)
**χ**, the susceptibility, is how much the agreement |m| fluctuates: its variance, times the
number of agents, over T. This is the running estimate since the last change of a setting.
""",
    "curve": """
### χ|m|(T)
**χ**, the susceptibility, at each temperature **T** that you have stayed at. The dot is the
present one. The crowd is easiest to steer where χ peaks.
""",
}


class Traces(Grid):
    """m(t), the running χ, and χ(T) as the temperature moves."""

    def compose(self) -> ComposeResult:
        for name, explanation in EXPLANATIONS.items():
            yield PlotPane(explanation, id=name)

    def show(self, snapshot: LatticeSnapshot, controls: Controls, labels: list[str]) -> None:
        m, chi, curve = self.query(PlotPane)
        m_plot = Plot([Curve("m", *snapshot.m_trace)], y=Axis(limits=(-1, 1)))
        # Only where it has the whole width is there room to say what m is.
        alone = not self.screen.classes & {"-details", "-lesson"}
        name = "Mean answer m, by sweep" if alone else "m(t)"
        m.show(m_plot if snapshot.updates else "not started", f"{name}  {snapshot.m:+z.2f}")
        if alone:
            up, down = (printable(label)[:8] for label in labels)
            m.border_subtitle = Content(f"top: all say {up} · bottom: all {down}")
        value = (
            "–" if snapshot.chi is None else f"{snapshot.chi:,.{1 if snapshot.chi >= 1 else 3}f}"
        )
        if snapshot.chi is None:
            chi.show("gathering" if controls.temperature else "χ divides by T", "χ|m|(t)")
        else:
            running = Curve("χ", snapshot.chi_trace[0], snapshot.chi_trace[1], colour=1)
            chi.show(Plot([running], y=FROM_ZERO), f"χ|m|(t)  {value}")
        visited = snapshot.chi_curve.shape[1] > 1
        # A small screen has room for one of the two, and the stylesheet picks by this class.
        self.set_class(visited, "-visited")
        if visited:
            now = Curve(
                "now", floats([controls.temperature]), floats([snapshot.chi]), style="points"
            )
            curve.show(
                Plot([Curve("χ", *snapshot.chi_curve), now], y=FROM_ZERO), f"χ|m|(T)  {value}"
            )
        else:
            curve.show("fills in as you change T with ← and →", "χ|m|(T)")
