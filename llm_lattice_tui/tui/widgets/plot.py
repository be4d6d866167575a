from rich.text import Text
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.report.terminal_plot import draw


class PlotPane(Widget):
    """Draws when it is looked at, and once for each plot and size."""

    _plot: Plot | str = ""
    _strips: list[Strip] | None = None

    def show(self, plot: Plot | str, title: str) -> None:
        """A text in place of a plot says why there is none."""
        self.border_title = Content(title)
        self._plot, self._strips = plot, None
        self.refresh()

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
            theme = self.app.current_theme
            texts = draw(self._plot, width, height, [theme.primary, theme.secondary or "white"])
        return [
            Strip(text.render(console)).apply_style(console.get_style(text.style)) for text in texts
        ]
