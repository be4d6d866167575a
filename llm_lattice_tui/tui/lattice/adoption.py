from itertools import zip_longest

from textual.content import Content

from llm_lattice_tui.analysis.verdict import Verdict, field_over_coupling
from llm_lattice_tui.live.lattice.running_stats import Adoption, Bin
from llm_lattice_tui.text import bar, counted, printable
from llm_lattice_tui.tui.widgets.guide import verdict_name
from llm_lattice_tui.tui.widgets.pane import Pane

# The columns around the bar, and those of the results beside the table when there is room.
TABLE_WIDTH, SIDE_WIDTH = 27, 27
SHORTEST_BAR = 4


def _row(row: Bin, width: int) -> Content:
    p_up, fit = ("–" if value is None else f"{value:.2f}" for value in (row.p_up, row.fit))
    n = f"{row.n:,}" if row.n < 10**6 else f"{row.n / 1e6:.1f}M"
    line = Content.assemble(
        f"{row.k:+d} {n:>7} {p_up:>8} ".replace("+0", " 0", 1),
        (bar(row.p_up or 0, width), "$primary"),
        f" {fit:>5}",
    )
    return line if row.fitted else line.stylize("dim")


class AdoptionPane(Pane):
    """How often agents gave the first label at each k, and the J̃ and h̃ that follow."""

    HELP = """
### Adoption
How often agents gave the first label, by what their neighbours said.

- **k** is an agent's four neighbours added up, from −4 to +4, and **n** counts such updates.
- **J̃**, the coupling, is how much agents follow their neighbours. A lattice orders near 0.44.
- **h̃**, the field, is how much they prefer one label, whatever the neighbours say.
- **fit** is the share that a straight fit to the rows predicts. Dimmed rows lack five of each
  answer, and stay out of it.

Where that fit is impossible, curved or too noisy, J̃ and h̃ are *the policy's own*: read off the
agent's odds for all 16 patterns. A live model has no policy, and then gets a *rough fit*.
"""

    adoption: Adoption | None = None
    _verdict: Verdict | None = None
    _label = ""

    def show(self, adoption: Adoption, verdict: Verdict | None, label: str) -> None:
        self.adoption, self._verdict, self._label = adoption, verdict, printable(label)[:5]
        updates = sum(row.n for row in adoption.bins)
        span = (
            counted(updates, "update") if adoption.sweeps < 5 else f"{adoption.sweeps:.0f} sweeps"
        )
        about = f"last {span}"
        if adoption.obstacle and adoption.coupling:  # why the policy's own values are shown
            fitted = adoption.bins[0].fit is not None
            about = f"{about} · {adoption.obstacle}" if fitted else f"{adoption.obstacle} to fit"
        self.border_title = f"Adoption · {about}" if updates else "Adoption"
        if not self.screen.has_class("-details"):
            self.border_title = Content(
                f"Who says {self._label}, by k: neighbours for, less against"
            )
        share = adoption.unusable / (adoption.replies or 1)
        unusable = f"{adoption.unusable:,} unusable ({share:.1%})"
        self.border_subtitle = unusable if adoption.unusable else ""
        self.refresh()

    def render(self) -> Content:
        if not (adoption := self.adoption):
            return Content()
        beside = self.size.width >= TABLE_WIDTH + SIDE_WIDTH + 12
        room = max(SHORTEST_BAR, self.size.width - TABLE_WIDTH - (SIDE_WIDTH if beside else 0))
        heading = Content.styled(
            f" k {'n':>7} {f'P({self._label})':>8} {'':{room}} {'fit':>5}", "bold"
        )
        table = [heading, *(_row(row, room) for row in adoption.bins)]
        values, remark = self._results(adoption)
        if beside:
            side = [Content(), *values, *remark]
            rows = zip_longest(table, side, fillvalue=Content())
            return Content("\n").join(left + "   " + right for left, right in rows)
        lines = [Content("   ").join(values), Content(" · ").join(remark)]
        return Content("\n").join([*table, *lines])

    def _results(self, adoption: Adoption) -> tuple[list[Content], list[Content]]:
        coupling, field = adoption.coupling, adoption.field
        obstacle = Content.styled(f"{adoption.obstacle} to fit", "$warning")
        if not (coupling and field):
            return [Content("J̃ –"), Content("h̃ –")], [obstacle]
        values = [
            Content.assemble((f"{name} ", "bold"), str(each))
            for name, each in (("J̃", coupling), ("h̃", field))
        ]
        remark = [verdict_name(self._verdict)] if self._verdict else []
        if adoption.obstacle:
            own = "the policy's bounds" if adoption.bounds else "the policy's own"
            remark.insert(0, Content.styled(own, "$warning"))
        elif adoption.curved:
            remark.insert(0, Content.styled("rough fit", "$warning"))
        elif ratio := field_over_coupling(coupling, field):
            remark.insert(0, Content(f"|h̃|/J̃ {ratio.value:.2f}"))
        return values, remark
