"""A periodic square lattice of spins."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.physics.crowd import Crowd, Start
from llm_lattice_tui.physics.patterns import PATTERNS, Ints, pattern_of


@lru_cache(maxsize=4)
def neighbour_table(size: int) -> NDArray[np.uint32]:
    """[site, (right, left, down, up)], with sites numbered row by row."""
    sites = np.arange(size * size, dtype=np.uint32).reshape(size, size)
    shifts = [(-1, 1), (1, 1), (-1, 0), (1, 0)]
    return np.stack([np.roll(sites, by, axis).ravel() for by, axis in shifts], axis=1)


class Lattice(Crowd):
    situations = PATTERNS

    def __init__(self, size: int, start: Start, key: int) -> None:
        super().__init__(size, size * size, start, key)
        self.neighbours = neighbour_table(size)

    def around(self, site: int) -> Ints:
        return np.asarray(2 * self.spins[self.neighbours[site]].astype(np.int64) - 1)

    def situation(self, spins: Ints, *, swapped: bool = False) -> int:
        return pattern_of(spins)
