"""A periodic square lattice of spins, with sites numbered row by row."""

import threading
from functools import cache
from typing import Any

import numpy as np
from numpy import uint32, uint64

from llm_lattice_tui.agents.policy import PATTERNS, pattern_of
from llm_lattice_tui.agents.rules import voter
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.spins import KERNEL_LOADING, SpinCrowd, random_bits, starting_spins
from llm_lattice_tui.kinds.lattice.settings import LatticeSettings
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import Start, in_sector
from llm_lattice_tui.preset.prompt import Protocol

# More updates than this at once wait for the kernel, since plain Python would take a second.
MAX_UNCOMPILED = 2**18


class Lattice(SpinCrowd):
    situations = PATTERNS

    def __init__(self, size: int, start: Start, key: int) -> None:
        super().__init__(size, starting_spins(size * size, start, key), key)
        self.shape = (size, size)

    def _update(self, thresholds: Any, updates: int, ups: Ints, log: Any) -> Ints:
        if updates <= MAX_UNCOMPILED and KERNEL_LOADING.is_set() and not log.size:
            return update_uncompiled(self, thresholds, updates, ups)
        from llm_lattice_tui.kinds.lattice.kernel import update

        return update(self, thresholds, updates, ups, log)

    def neighbours(self, site: int) -> list[int]:
        """Return the sites right, left, down and up. The kernel finds the same for many at once."""
        size = self.size
        row, column = divmod(site, size)
        places = (row, column + 1), (row, column - 1), (row + 1, column), (row - 1, column)
        return [y % size * size + x % size for y, x in places]

    def around(self, site: int) -> Ints:
        return np.asarray(2 * self.held[self.neighbours(site)].astype(np.int64) - 1)

    def situation(self, spins: Ints, *, swapped: bool = False) -> int:
        return pattern_of(spins)


def update_uncompiled(lattice: Lattice, thresholds: Any, updates: int, ups: Ints) -> Ints:
    """Make the very updates of the kernel in plain Python, which keeps the app moving meanwhile."""
    steps = np.arange(lattice.step, lattice.step + updates, dtype=uint64)
    bits = random_bits(uint64(lattice.key), steps)
    free = lattice.free if len(lattice.free) else np.arange(lattice.agents, dtype=uint32)
    sites = free[(bits >> uint64(32)) * uint64(len(free)) >> uint64(32)]
    spins, limits, counts = lattice.held.data, thresholds.tolist(), [0] * (PATTERNS * 4)
    made = lattice.step % lattice.agents
    for site, uniform in zip(sites.tolist(), bits.astype(uint32).tolist(), strict=True):
        situation = 0
        for seen in (*lattice.neighbours(site), site):
            situation = 2 * situation + spins[seen]
        spins[site] = int(uniform < limits[situation])
        counts[2 * situation + spins[site]] += 1
        made += 1
        if made % lattice.agents == 0:
            ups[made // lattice.agents - 1] = np.count_nonzero(lattice.held)
    return np.array(counts)


def warm_up() -> None:
    """Load the kernel, and compile it if this is its first use."""
    # Only the kernel keeps a log.
    Lattice(2, "up", 0).follow(Table.of(voter(1, noise=0.5), Protocol()), log=True).advance(1)


@cache
def warm_up_in_background() -> None:
    """Start to load the kernel. Until it is ready, updates are made in plain Python."""

    def load() -> None:
        try:
            warm_up()
        finally:
            KERNEL_LOADING.clear()

    KERNEL_LOADING.set()
    threading.Thread(target=load, daemon=True).start()


def make_crowd(preset: Preset, size: int, key: int, sector: int) -> Lattice:
    """Return a lattice at its start, with its stubborn agents. `key` seeds this run."""
    settings = LatticeSettings.of(preset)
    crowd = Lattice(size, in_sector(preset.run.start, sector), key)
    if settings.stubborn:
        # The same places in every run of a size, or χ would measure their arrangement too.
        order = np.random.default_rng([preset.seed, size]).permutation(crowd.agents)
        pinned = order < min(settings.stubborn_agents(size), crowd.agents - 1)
        crowd.held[pinned] = sector < 0
        crowd.pin(pinned)
    return crowd
