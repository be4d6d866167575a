from rich.text import Text
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from llm_lattice_tui.report.plot import PALETTE, Plot
from llm_lattice_tui.report.terminal_plot import colour_of, draw


class PlotPane(Widget):
    """Draws when it is looked at, and once for each plot and size."""

    _plot: Plot | str = ""
    _strips: list[Strip] | None = None

    def show(self, plot: Plot | str, title: str, *, key: bool = False) -> None:
        """A text in place of a plot says why there is none. `key` names the curves below it."""
        curves = plot.curves if key and isinstance(plot, Plot) else ()
        palette = self._palette()
        self.border_subtitle = Content(" ").join(
            Content.styled(curve.label.replace(" = ", "="), colour_of(curve, index, palette))
            for index, curve in enumerate(curves)
        )
        self.border_title = Content(title)
        self._plot, self._strips = plot, None
        self.refresh()

    def _palette(self) -> list[str]:
        theme = self.app.current_theme
        return [theme.primary, theme.secondary or PALETTE[1], *PALETTE[2:4], *PALETTE[:4:-1]]

    def on_resize(self) -> None:
        self._strips = None

    def render_line(self, y: int) -> Strip:
        if self._strips is None:
            self._strips = self._draw()
        strip = self._strips[y] if y < len(self._strips) else Strip([])
        return strip.adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def _draw(self) -> list[Strip]:
        (width, height), console = self.size, self.app.console
        if isinstance(self._plot, str):
            lines = Text(self._plot, "dim").wrap(console, max(1, width), justify="center")
            texts = [Text()] * ((height - len(lines)) // 2) + list(lines)
        else:
            texts = draw(self._plot, width, height, self._palette())
        return [
            Strip(text.render(console)).apply_style(console.get_style(text.style)) for text in texts
        ]
