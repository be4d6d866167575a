"""A game that is played under the screen's lock, where no model may be asked."""

import copy
from typing import Self

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.game.crowd import AHEAD, NO_END, UNDECIDED, Game
from llm_lattice_tui.kinds.game.settings import FIRST_VERDICT, WINDOW


class WatchedGame(Game):
    """A study's run, which can also go on beyond its end."""

    # The word on which the last whole sweeps agreed, if any.
    agreed: int | None = None

    @property
    def finished(self) -> bool:
        return self.goal != NO_END and (super().finished or self.step >= self.runs.limit)

    def go_on_for_ever(self) -> None:
        self.goal, self.runs.winners[0] = NO_END, UNDECIDED

    def play_known(self, end: int) -> list[int]:
        """Play up to the step `end`, or else return the states whose odds are lacking."""
        from llm_lattice_tui.kinds.game.kernel import play

        self._take_changes()
        wanted = np.empty(2 * AHEAD, np.uint32)
        _, count = play(self.runs, self.ties, self.table.arrays, self.goal, end, end, wanted)
        self.step = int(self.runs.steps[0])
        self._show()
        return [*dict.fromkeys(wanted[:count].tolist())]

    def close_sweep(self) -> Floats:
        """Judge the sweep that has just ended. Return its shares of words and, last, of matches."""
        from llm_lattice_tui.kinds.game.kernel import verdict

        sweeps, window = self.step // self.agents, self.runs.windows[0]
        if sweeps >= FIRST_VERDICT:
            on_graph, latest = len(self.ties.askers) > 0, int(self.runs.log[-1, 2])
            word = self.confirmed(verdict(window, self.agents, on_graph, latest))
            self.agreed = None if word == UNDECIDED else int(word)
        counts = window[(sweeps - 1) % WINDOW]
        return np.append(counts[:-1] / (2 * self.agents), counts[-1] / self.agents)

    def frozen(self) -> Self:
        """Return a copy whose agents can be asked while the viewer steers these."""
        self._take_changes()
        twin = copy.copy(self)
        twin.held, twin.states = self.held.copy(), self.states.copy()
        return twin
