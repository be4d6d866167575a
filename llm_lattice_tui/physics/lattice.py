"""A periodic square lattice of spins, with sites numbered row by row."""

import numpy as np

from llm_lattice_tui.arrays import Ints
from llm_lattice_tui.physics.crowd import Crowd, Start
from llm_lattice_tui.physics.patterns import PATTERNS, pattern_of


class Lattice(Crowd):
    situations = PATTERNS

    def __init__(self, size: int, start: Start, key: int) -> None:
        super().__init__(size, size * size, start, key)

    def neighbours(self, site: int) -> list[int]:
        """Return the sites right, left, down and up. The kernel finds the same for many at once."""
        size = self.size
        row, column = divmod(site, size)
        places = (row, column + 1), (row, column - 1), (row + 1, column), (row - 1, column)
        return [y % size * size + x % size for y, x in places]

    def around(self, site: int) -> Ints:
        return np.asarray(2 * self.spins[self.neighbours(site)].astype(np.int64) - 1)

    def situation(self, spins: Ints, *, swapped: bool = False) -> int:
        return pattern_of(spins)
