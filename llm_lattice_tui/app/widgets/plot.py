"""A pane with a plot, and the plot of a crowd's mean answer."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.content import Content
from textual.strip import Strip

from llm_lattice_tui.app.themes import palette
from llm_lattice_tui.app.widgets.pane import DrawnPane, chip
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.report.plot import Axis, Curve, Plot
from llm_lattice_tui.report.render.terminal_plot import colour_of, draw, legend, symbol_of

# From this width on, the frame has room for whole phrases.
WORDY = 48
# A plot with so many lines has one for its axis, as well as one for its ticks.
LINES_WITH_AXIS = 8
NOT_STARTED = "fills in as it runs"


class PlotPane(DrawnPane):
    _plot: Plot | str = ""
    _with_legend = False

    def show(
        self, plot: Plot | str, title: str, *, key: bool = False, with_legend: bool = False
    ) -> None:
        """Show a plot, or a text that says why there is none.

        `key` names the curves in the frame. A legend takes lines, and names axes and marks too.
        """
        curves = plot.curves if key and isinstance(plot, Plot) else ()
        colours = [f"$curve-{index}" for index in range(len(palette(self.app.current_theme)))]
        plain = self.app.no_color
        self.border_subtitle = Content(" ").join(
            Content.styled(
                (f"{symbol_of(curve, index, marked=True)} " if plain else "")
                + curve.label.replace(" = ", "="),
                colour_of(curve, index, colours),
            )
            for index, curve in enumerate(curves)
        )
        self.border_title = Content(title)
        self._plot, self._with_legend = plot, with_legend
        self.changed()

    def draw(self) -> list[Strip]:
        (width, height), console = self.size, self.app.console
        if isinstance(self._plot, str):
            lines = Text(self._plot).wrap(console, max(1, width), justify="center")
            texts = [Text()] * ((height - len(lines)) // 2) + list(lines)
        else:
            colours, marked = palette(self.app.current_theme), self.app.no_color
            below = legend(self._plot, width, colours, marked=marked) if self._with_legend else []
            if len(below) > (most := max(1, height // 2)):
                below[most - 1 :] = [Text("… zoom with z, or export, for the whole legend", "dim")]
            texts = draw(self._plot, width, height - len(below), colours, marked=marked) + below
        base = self.rich_style
        styles = (base + console.get_style(text.style) for text in texts)
        return [
            Strip(text.render(console)).apply_style(style)
            for text, style in zip(texts, styles, strict=True)
        ]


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
        self.show(plot if trace[0, -1] else NOT_STARTED, f"{name} {m:+z.2f}")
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
