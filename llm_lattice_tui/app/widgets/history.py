"""The last minutes of the GPU's load and of the calls a second, on the Sweeps screen."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import groupby
from time import monotonic
from typing import NamedTuple

from llm_lattice_tui.app.themes import NEUTRAL
from llm_lattice_tui.app.widgets.plot import PlotPane
from llm_lattice_tui.base.machine import Card
from llm_lattice_tui.jobs.database import Job
from llm_lattice_tui.report.plot import Axis, Curve, Plot, floats

# The axis is the shortest of these that holds all readings.
SPANS_IN_MINUTES = (1, 2, 5, 10)
MOST_READINGS = 1200
# No line is drawn across a longer time without a reading, as while the app was suspended.
GAP_SECONDS = 10.0


class TimedReading(NamedTuple):
    time: float
    # Readings with the same number follow each other without a gap.
    stretch: int
    # By the number of the card or the job. One that gave no value is left out.
    values: Mapping[int, float]


class History:
    """The latest readings of a few numbered quantities."""

    def __init__(self) -> None:
        self._readings: deque[TimedReading] = deque(maxlen=MOST_READINGS)

    def note(self, values: Mapping[int, float]) -> None:
        now, readings, stretch = monotonic(), self._readings, 0
        if readings:
            last = readings[-1]
            is_gap = now - last.time > GAP_SECONDS or values.keys() != last.values.keys()
            stretch = last.stretch + is_gap
        readings.append(TimedReading(now, stretch, values))
        while now - readings[0].time > 60 * SPANS_IN_MINUTES[-1]:
            readings.popleft()

    def plot(self, name: str, y: Axis) -> Plot | None:
        """Return a line for each unbroken stretch of each quantity, or None if there is none."""
        curves, colours = [], dict[int, int]()
        for _, group in groupby(self._readings, key=lambda each: each.stretch):
            stretch = list(group)
            minutes = floats([each.time - self._readings[-1].time for each in stretch]) / 60
            for number in stretch[0].values:
                label = "" if number in colours else f"{name} {number}"
                colour = colours.setdefault(number, NEUTRAL[0] + len(colours))
                values = floats([each.values[number] for each in stretch])
                curves.append(Curve(label, minutes, values, colour=colour))
        if not curves:
            return None
        span = next(each for each in SPANS_IN_MINUTES if each >= -curves[0].x[0])
        return Plot(curves, Axis("minutes", limits=(-span, 0)), y)


class HistoryPane(PlotPane):
    """A plot over time, or the reason why there is none."""

    def __init__(self) -> None:
        super().__init__()
        self.history = History()

    def _show(self, plot: Plot | None, title: str, otherwise: str) -> bool:
        self.show(plot or otherwise, f"{title}, by minute" if plot else title, key=True)
        return plot is not None


class LoadPane(HistoryPane):
    HELP = """
### GPU load
How busy each GPU of **this machine** was in the last minutes up to now (0), whoever used it.
A server on another machine does not show here. Readings begin when this screen is first opened.
"""

    _why_empty = "Looking for a GPU…"

    def note(self, cards: Sequence[Card]) -> None:
        loads = {number: card.load for number, card in enumerate(cards) if card.load is not None}
        self.history.note(loads)
        self._why_empty = "The driver tells no load." if cards else "No NVIDIA GPU on this machine."

    def redraw(self) -> bool:
        """Show the readings, and return whether there are any."""
        plot = self.history.plot("GPU", Axis(limits=(0, 100)))
        return self._show(plot, "GPU load in %", self._why_empty)


class CallsPane(HistoryPane):
    HELP = """
### Calls a second
The pace of the job that was running, in the last minutes up to now (0). Each value is a mean over
up to 30 s, and cached replies do not count. The line has a gap where no job that makes calls ran.
Readings begin when this screen is first opened.
"""

    def note(self, jobs: Sequence[Job]) -> None:
        paces = {job.id: job.calls_per_second for job in jobs if job.state == "running"}
        self.history.note({job: pace for job, pace in paces.items() if pace is not None})

    def redraw(self) -> bool:
        """Show the readings, and return whether there are any."""
        plot = self.history.plot("job", Axis(limits=(0, None)))
        return self._show(plot, "Calls a second", "No job is calling a model.")
