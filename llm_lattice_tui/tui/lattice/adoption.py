from textual.content import Content

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.verdict import Verdict
from llm_lattice_tui.live.lattice.running_fit import Adoption, Bin
from llm_lattice_tui.live.lattice.running_stats import WINDOW_SWEEPS
from llm_lattice_tui.text import bar, counted, printable
from llm_lattice_tui.tui.widgets.guide import verdict_name
from llm_lattice_tui.tui.widgets.pane import Pane

# The columns beside the bar, and those that the details add.
TABLE_WIDTH, FIT_WIDTH = 21, 5
SHORTEST_BAR = 4
# The heading, five rows and the fit. With fewer lines, the table lies on its side.
UPRIGHT_LINES = 7
# The frame takes so many columns from a title.
FRAME = 6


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

    adoption: Adoption | None = None
    _label = ""

    def show(self, adoption: Adoption, verdict: Verdict | None, label: str) -> None:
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

    def _remarks(self, adoption: Adoption) -> list[str]:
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

    def _fit(self, adoption: Adoption) -> Content:
        if not (fit := adoption.fit):
            return Content.assemble(("J̃, h̃: ", "bold"), (f"no fit, {adoption.obstacle}", "italic"))
        exact = (f"J̃ {fit.coupling}", f"h̃ {fit.field}")
        rounded = (f"J̃ {_rounded(fit.coupling)}", f"h̃ {_rounded(fit.field)}")
        for coupling, field in (exact, rounded):
            line = Content.assemble("coupling ", (coupling, "bold"), "  bias ", (field, "bold"))
            if line.cell_length <= self.size.width:
                return line
        return Content.styled("  ".join(rounded), "bold")
