"""Agents with a spin each, and their random numbers. Kinds differ in whom an agent sees."""

import threading
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.study.preset.grid import Start, in_sector

# Set while a kernel is loaded in the background, and updates are made in plain Python.
KERNEL_LOADING = threading.Event()


def random_bits(key: Any, number: Any) -> Any:
    """Return the 64 bits with this number, from SplitMix64 (Steele, Lea and Flood 2014)."""
    z = key + number * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


def thresholds_of(p_up: Floats) -> NDArray[np.uint64]:
    """Return chances as the flat integers that a kernel sets 32 random bits against."""
    return np.rint(p_up.ravel() * 2.0**32).astype(np.uint64)


class Swept(NamedTuple):
    """What a kernel reports of the updates that it made."""

    # After each sweep that ended.
    m: Floats
    # [situation, before, after]
    counts: Ints
    # For each logged update: its site, and its flat index into `counts`.
    sites: NDArray[np.uint32]
    events: NDArray[np.uint32]


class Crowd(ABC):
    """Agents and their spins, which are stored as bytes: 1 for +1 and 0 for −1."""

    # How many things an agent can see; counts go by them.
    situations: int

    def __init__(self, size: int, sites: int, start: Start, key: int) -> None:
        self.size = size
        self.sites = sites
        self.key = key
        self.step = 0
        # The agents that updates pick from, when some are pinned; else empty.
        self.free = np.empty(0, np.uint32)
        rng = np.random.default_rng(key)
        if start == "random":
            self.spins = rng.integers(0, 2, sites, dtype=np.uint8)
        else:
            ups = {"up": sites, "down": 0, "split": sites // 2}[in_sector(start, 1)]
            self.spins = rng.permutation(np.arange(sites) < ups).astype(np.uint8)

    @property
    def m(self) -> float:
        return 2 * int(np.count_nonzero(self.spins)) / self.sites - 1

    @property
    def pinned(self) -> NDArray[np.bool_]:
        pinned = np.full(self.sites, bool(len(self.free)))
        pinned[self.free] = False
        return pinned

    def pin(self, pinned: NDArray[np.bool_]) -> None:
        """Make these agents, and no others, keep their spins from now on."""
        assert not pinned.all(), "an update needs a free agent"
        self.free = np.flatnonzero(~pinned if pinned.any() else pinned).astype(np.uint32)

    @property
    def finished(self) -> bool:
        return False

    @abstractmethod
    def advance(self, p_up: Floats, updates: int, *, log: bool = False) -> Swept:
        """Update the crowd in place, with P(+1) given by [situation, own spin].

        An update's random numbers depend on the crowd's key and step alone, so the result is the
        same however a run is cut into calls.
        """

    @abstractmethod
    def around(self, site: int) -> Ints:
        """Return the spins that an agent sees, as ±1."""

    @abstractmethod
    def situation(self, spins: Ints, *, swapped: bool = False) -> int: ...
