"""The plot of m(t), in the colour of the label that leads at each time."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.strip import Strip

from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.report.plot import Axis, Curve, Plot
from llm_lattice_tui.tui.widgets.pane import chip
from llm_lattice_tui.tui.widgets.plot import PlotPane

# From this width on, the frame has room for whole phrases.
WORDY = 48
# A plot with so many lines has one for its axis, as well as one for its ticks.
LINES_WITH_AXIS = 8


def _is_curve(segment: Segment) -> bool:
    return any("⠁" <= each <= "⣿" or each == "●" for each in segment.text)


class MeanAnswerPane(PlotPane):
    HELP = """
### Mean answer m(t)
**m** is the crowd's mean answer, from −1 to +1, over the time **t** in sweeps. At 0 the crowd is
split. At the top or the bottom all hold the label that the frame names, and the curve has the
colour of the one that leads. Agreement alone cannot tell cooperation from a shared bias.
"""

    # The colours of the upper and the lower half, as the theme names them.
    _sides = ("up", "down")

    def follow(
        self, trace: Floats, m: float, labels: Sequence[str], *, swapped: bool = False
    ) -> None:
        """Show m over time. With `swapped`, +1 stands for the second label."""
        self._sides = ("down", "up") if swapped else ("up", "down")
        plot = Plot([Curve("m", *trace)], y=Axis(limits=(-1, 1)))
        wordy = self.size.width >= WORDY
        name = "Mean answer by sweep, m(t)" if wordy else "Mean answer m(t)"
        self.show(plot if trace[0, -1] else "not started", f"{name} {m:+z.2f}")
        chips = [chip(label, index, 8) for index, label in enumerate(labels)]
        top, bottom = chips[::-1] if swapped else chips
        words = ("top: all say ", " · bottom: all ") if wordy else ("↑ all ", " ↓ all ")
        self.border_subtitle = Content.assemble(words[0], top, words[1], bottom)

    def draw(self) -> list[Strip]:
        strips, variables = super().draw(), self.app.current_theme.variables
        rows = self.size.height - (2 if self.size.height >= LINES_WITH_AXIS else 1)
        upper, lower = (Style(color=variables[side]) for side in self._sides)
        even = Style(color=self.app.current_theme.foreground)
        styles = [upper] * (rows // 2) + [even] * (rows % 2) + [lower] * (rows // 2)
        for row, (strip, style) in enumerate(zip(strips, styles, strict=False)):
            strips[row] = Strip(
                Segment(each.text, (each.style or Style()) + style) if _is_curve(each) else each
                for each in strip
            )
        return strips
