from llm_lattice_tui.live.lattice import brush
from llm_lattice_tui.tui.lattice.cells import LatticePane
from llm_lattice_tui.tui.widgets.steering import Steerable, Steering


class SteeredPane(LatticePane, Steerable):
    """The lattice that the viewer can select from, paint and pin."""

    HELP = f"""{LatticePane.HELP}
### Steering
Click an agent, or press **e**, to see its prompt and its odds. The arrows then move the cursor ◆.
**enter**, or a drag, paints agents against the majority. **x**, or a drag with the right button,
pins them so that they never change: these stubborn agents are marked ×. **[** and **]** turn an
outside field, which is added to h̃. A crowd yields most to any of these where χ peaks.
"""

    def middle(self) -> int:
        return self.side // 2 * (self.side + 1)

    def beside(self, site: int, down: int, across: int) -> int:
        row, column = divmod(site, self.side)
        return (row + down) % self.side * self.side + (column + across) % self.side

    def painting(self, start: int, end: int, paint: int | None, *, pin: bool | None) -> Steering:
        return lambda lattice: brush.paint(lattice, start, end, paint, pin=pin)

    def pinning(self, site: int) -> Steering:
        return lambda lattice: brush.toggle_pins(lattice, site)
