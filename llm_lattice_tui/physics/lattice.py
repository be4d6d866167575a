"""A periodic square lattice of spins."""

from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.physics.patterns import Ints

Start = Literal["random", "up", "down", "split"]


@lru_cache(maxsize=4)
def neighbour_table(size: int) -> NDArray[np.uint32]:
    """[site, (right, left, down, up)], with sites numbered row by row."""
    sites = np.arange(size * size, dtype=np.uint32).reshape(size, size)
    shifts = [(-1, 1), (1, 1), (-1, 0), (1, 0)]
    return np.stack([np.roll(sites, by, axis).ravel() for by, axis in shifts], axis=1)


class Lattice:
    """Spins are stored as bytes, 1 for +1 and 0 for −1."""

    def __init__(self, size: int, start: Start, key: int) -> None:
        self.size = size
        self.sites = size * size
        self.key = key
        self.step = 0
        self.neighbours = neighbour_table(size)
        rng = np.random.default_rng(key)
        if start == "random":
            self.spins = rng.integers(0, 2, self.sites, dtype=np.uint8)
        else:
            ups = {"up": self.sites, "down": 0, "split": self.sites // 2}[start]
            self.spins = rng.permutation(np.arange(self.sites) < ups).astype(np.uint8)

    @property
    def m(self) -> float:
        return 2 * int(np.count_nonzero(self.spins)) / self.sites - 1

    def around(self, site: int) -> Ints:
        """The neighbours' spins, as ±1."""
        return np.asarray(2 * self.spins[self.neighbours[site]].astype(np.int64) - 1)
