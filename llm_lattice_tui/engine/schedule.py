"""The course of one run: its burn-in, and the late window in which it is measured."""

from abc import ABC, abstractmethod

from llm_lattice_tui.engine import length
from llm_lattice_tui.engine.history import Window
from llm_lattice_tui.preset.grid import RunSettings
from llm_lattice_tui.progress import Progress

# Keeps the arrays of one stretch of updates small when the crowd is.
MAX_STRETCH_SWEEPS = 2**16


class Schedule(ABC):
    """Decides how many sweeps a run makes. A subclass makes them, and keeps what it needs."""

    def __init__(self, settings: RunSettings, agents: int, progress: Progress) -> None:
        self._settings = settings
        self._agents = agents
        self._progress = progress

    @abstractmethod
    def _sweep(self, sweeps: int, window: Window | None, *, late: bool) -> None:
        """Make so many sweeps, and add the order after each to the window."""

    def whole_run(self) -> Window:
        """Make all sweeps, and return the window over the late ones."""
        if sweeps := length.fixed_sweeps(self._settings, self._agents):
            late = length.late_sweeps(self._settings, sweeps)
            return self.measure(sweeps - late, late)
        # Fresh sweeps: the window that passed the test is one that fluctuated little.
        return self.measure(0, self._settle())

    def measure(self, early: int, late: int) -> Window:
        """Make `early` sweeps and then `late` ones, and return the window over the late ones."""
        self._sweep(early, None, late=False)
        window = Window()
        self._sweep(late, window, late=True)
        return window

    def _settle(self) -> int:
        """Double the run until its late window is long against τ, and return its length."""
        history = Window()
        planned = length.sweep_range(self._settings, self._agents)[0]
        for trial in length.auto_trials(self._settings, self._agents):
            late = length.late_sweeps(self._settings, trial)
            self._progress.extend((trial + late - planned) * self._agents)
            planned = trial + late
            self._sweep(trial - history.length, history, late=False)
            # Near a transition, a window alone can miss the rare large swings that set τ.
            tau = max(history.tau(last) or 0 for last in (late, trial * 7 // 8))
            if late >= length.AUTO_TAUS * tau:
                break
        return late
