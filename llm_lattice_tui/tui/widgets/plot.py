from rich.text import Text
from textual.content import Content
from textual.strip import Strip

from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.report.render.terminal_plot import colour_of, draw, legend, symbol_of
from llm_lattice_tui.tui.themes import palette
from llm_lattice_tui.tui.widgets.pane import DrawnPane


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
