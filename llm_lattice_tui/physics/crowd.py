"""Agents with a spin each. A lattice and a group differ in whom an agent sees."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np

from llm_lattice_tui.physics.patterns import Ints

Start = Literal["random", "up", "down", "split"]


class Crowd(ABC):
    """Spins are stored as bytes, 1 for +1 and 0 for −1."""

    # How many things an agent can see; counts go by them.
    situations: int

    def __init__(self, size: int, sites: int, start: Start, key: int) -> None:
        self.size = size
        self.sites = sites
        self.key = key
        self.step = 0
        rng = np.random.default_rng(key)
        if start == "random":
            self.spins = rng.integers(0, 2, sites, dtype=np.uint8)
        else:
            ups = {"up": sites, "down": 0, "split": sites // 2}[start]
            self.spins = rng.permutation(np.arange(sites) < ups).astype(np.uint8)

    @property
    def m(self) -> float:
        return 2 * int(np.count_nonzero(self.spins)) / self.sites - 1

    @property
    def finished(self) -> bool:
        return False

    @abstractmethod
    def around(self, site: int) -> Ints:
        """The spins that an agent sees, as ±1."""

    @abstractmethod
    def situation(self, spins: Ints, *, swapped: bool = False) -> int: ...
