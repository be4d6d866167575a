"""A group in which every agent sees all the others."""

from typing import Any

import numpy as np

from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.spins import SpinCrowd, starting_spins
from llm_lattice_tui.kinds.group.settings import GroupSettings
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import Start


class Group(SpinCrowd):
    """A group, whose situation is the number of others at +1, plus N if labels were swapped."""

    def __init__(self, size: int, start: Start, key: int, stubborn: int = 0) -> None:
        """Make a group whose last `stubborn` agents always hold −1. `start` is that of the rest."""
        held = np.append(starting_spins(size - stubborn, start, key), np.zeros(stubborn, np.uint8))
        super().__init__(size, held, key)
        self.pin(np.arange(size) >= size - stubborn)
        self.situations = 2 * size
        # A run ends at unanimity. The Live screen lifts that to show whether a flip lasts.
        self.stops = True

    @property
    def finished(self) -> bool:
        return self.stops and abs(self.m) == 1

    def _update(self, thresholds: Any, updates: int, ups: Ints, log: Any) -> Ints:
        from llm_lattice_tui.kinds.group.kernel import update

        counts = np.zeros(self.situations * 4, np.int64)
        chance = (thresholds, np.uint64(self.key), np.uint64(self.step))
        update(self.held, self.free, self.stops, *chance, updates, counts, ups, *log)
        return counts

    def around(self, site: int) -> Ints:
        return np.asarray(2 * np.delete(self.held, site).astype(np.int64) - 1)

    def situation(self, spins: Ints, *, swapped: bool = False) -> int:
        return int(np.count_nonzero(spins > 0)) + self.size * swapped


def make_crowd(preset: Preset, size: int, key: int, sector: int) -> Group:
    """Return a group at its start, with its stubborn agents. `key` seeds this run."""
    stubborn = min(GroupSettings.of(preset).stubborn_agents(size), size - 1)
    return Group(size, preset.run.start, key, stubborn)
