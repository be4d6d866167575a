"""The panes beside a lattice: m(t), χ and the adoption table."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Grid
from textual.content import Content

from llm_lattice_tui.app.themes import NEUTRAL
from llm_lattice_tui.app.widgets.guide import verdict_name
from llm_lattice_tui.app.widgets.pane import Pane
from llm_lattice_tui.app.widgets.plot import MeanAnswerPane, PlotPane
from llm_lattice_tui.base.text import bar, counted, printable
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.kinds.lattice.live.crowd import LatticeSnapshot
from llm_lattice_tui.kinds.lattice.live.running import WINDOW_SWEEPS, Bin, RunningAdoption
from llm_lattice_tui.report.plot import Axis, Curve, Plot, floats
from llm_lattice_tui.stats.estimate import Estimate

# The columns beside the bar, and those that the details add.
TABLE_WIDTH, FIT_WIDTH = 21, 5
SHORTEST_BAR = 4
# The heading, five rows and the fit. With fewer lines, the table lies on its side.
UPRIGHT_LINES = 7
# The frame takes so many columns from a title.
FRAME = 6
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


def _share(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _rounded(estimate: Estimate) -> str:
    """Return the value to two decimals, with an error that covers the rounding."""
    return f"{estimate.value:z.2f} ± {max(estimate.err or 0, 0.01):.2f}"


def _k(row: Bin) -> str:
    return f"{row.k:+d}" if row.k else " 0"


class AdoptionPane(Pane):
    """How often agents gave the first label at each k, and the J̃ and h̃ that follow."""

    HELP = f"""
### Adoption
How often agents gave the first label in the last {WINDOW_SWEEPS} sweeps, by what their neighbours
said. A staircase means that they follow each other, and a lopsided one that they share a bias.

- **sees** is an agent's four neighbours, **k** their sum from −4 to +4, and **n** counts updates.
- **J̃**, the coupling, is how much agents follow their neighbours. A lattice orders near 0.44.
- **h̃**, the bias or field, is how much they prefer the first label, whatever the neighbours say.
- **fit**, which **d** adds, is the share that J̃ and h̃ predict.

J̃ and h̃ are fitted to these updates, and start anew at each change. Where no fit can be trusted,
as in a crowd that hardly ever meets dissent, the cause stands in their place. The frame has the
verdict and the **policy**'s own values, which are read off the agent's odds, in brackets if they
are only bounds. A live model has no policy.
"""

    adoption: RunningAdoption | None = None
    _label = ""

    def show(self, adoption: RunningAdoption, verdict: Verdict | None, label: str) -> None:
        self.adoption, self._label = adoption, printable(label)[:8]
        room = self.outer_size.width - FRAME
        title = "Adoption by neighbours, k"
        for part in self._remarks(adoption):
            if len(longer := f"{title} · {part}") <= room:
                title = longer
        self.border_title = title
        parts = [verdict_name(verdict)] if verdict else []
        if own := adoption.own:
            values = f"J̃ {own.coupling.value:z.2f}  h̃ {own.field.value:z.2f}"
            parts.append(Content(f"policy ({values})" if own.saturated else f"policy {values}"))
        self.border_subtitle = Content(" · ").join(parts)
        self.refresh()

    def _remarks(self, adoption: RunningAdoption) -> list[str]:
        """Return what the title says if it has the room, the weightiest first."""
        remarks = []
        if adoption.unusable:
            share = adoption.unusable / adoption.replies
            remarks.append(f"{share:.1%} unusable")
        if adoption.sweeps >= 5:
            remarks.append(f"last {adoption.sweeps:.0f} sweeps")
        elif updates := sum(row.n for row in adoption.bins):
            remarks.append(f"last {counted(updates, 'update')}")
        return remarks

    def render(self) -> Content:
        if not (adoption := self.adoption):
            return Content()
        table = self._upright if self.size.height >= UPRIGHT_LINES else self._on_its_side
        return Content("\n").join([*table(adoption.bins), self._fit(adoption)])

    def _upright(self, bins: list[Bin]) -> list[Content]:
        details, plain = self.screen.has_class("-details"), self.app.no_color
        width = max(SHORTEST_BAR, self.size.width - TABLE_WIDTH - FIT_WIDTH * details)
        says = Content(f"then says {self._label}").truncate(width + 5, pad=True)
        heading = Content.assemble("sees  k ", says, f"{'n':>8}", "  fit" * details)
        lines = [heading.stylize("$text-muted")]
        for row in bins:
            first = (row.k + 4) // 2
            count = f"{row.n:,}" if row.n < 10**6 else f"{row.n / 1e6:.1f}M"
            colours = "" if plain or row.p_up is None else "$up on $down"
            line = Content.assemble(
                ("■" * first, "$up"),
                (("□" if plain else "■") * (4 - first), "$down"),
                f" {_k(row)} {_share(row.p_up):>4} ",
                (bar(row.p_up or 0, width), colours),
                (f"{count:>8}", "$text-muted"),
                f"{_share(row.fit):>5}" * details,
            )
            lines.append(line)
        return lines

    def _on_its_side(self, bins: list[Bin]) -> list[Content]:
        name = f"says {self._label}"
        ks = "".join(f"{_k(row):>6}" for row in bins)
        shares = "".join(f"{_share(row.p_up):>6}" for row in bins)
        return [Content.styled("k".ljust(len(name)) + ks, "$text-muted"), Content(name + shares)]

    def _fit(self, adoption: RunningAdoption) -> Content:
        if not (fit := adoption.fit):
            return Content.assemble(("J̃, h̃: ", "bold"), (f"no fit, {adoption.obstacle}", "italic"))
        exact = (f"J̃ {fit.coupling}", f"h̃ {fit.field}")
        rounded = (f"J̃ {_rounded(fit.coupling)}", f"h̃ {_rounded(fit.field)}")
        for coupling, field in (exact, rounded):
            line = Content.assemble("coupling ", (coupling, "bold"), "  bias ", (field, "bold"))
            if line.cell_length <= self.size.width:
                return line
        return Content.styled("  ".join(rounded), "bold")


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
        self.query_one(MeanAnswerPane).follow(snapshot.trace, snapshot.m, labels, swapped=swapped)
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
