"""Agents with a spin each, and their random numbers. Lattices and groups are such crowds."""

import threading
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId, Start, in_sector
from llm_lattice_tui.study.simulation import Bytes, Crowd, Stretch

# Set while a kernel is loaded in the background, and updates are made in plain Python.
KERNEL_LOADING = threading.Event()


def random_bits(key: Any, number: Any) -> Any:
    """Return the 64 bits with this number, from SplitMix64 (Steele, Lea and Flood 2014)."""
    z = key + number * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


def starting_spins(agents: int, start: Start, key: int) -> Bytes:
    rng = np.random.default_rng(key)
    if start == "random":
        return rng.integers(0, 2, agents, dtype=np.uint8)
    ups = {"up": agents, "down": 0, "split": agents // 2}[in_sector(start, 1)]
    return rng.permutation(np.arange(agents) < ups).astype(np.uint8)


class SpinCrowd(Crowd):
    """A crowd that holds 1 for the spin +1, and 0 for −1.

    Its counts go by [situation, before, after], and its unusable replies by [situation, before].
    Its log has each update's event, which is the flat index into the counts.
    """

    # How many things an agent can see.
    situations: int

    def __init__(self, size: int, held: Bytes, key: int) -> None:
        super().__init__(held, [-1, 1], key)
        self.size = size

    @property
    def reading(self) -> Floats:
        return np.asarray(2 * np.count_nonzero(self.held) / self.agents - 1)

    def follow(self, table: Table, *, log: bool = False) -> Self:
        """Draw the answers from this table from now on, and return the crowd."""
        self._table, self._logged = table, log
        # A kernel sets 32 random bits against these chances of +1, by situation and own spin.
        self._thresholds = np.rint(table.probability[:, :, 1].ravel() * 2.0**32).astype(uint64)
        self._rng = np.random.default_rng([self.key, self.step, 1])
        return self

    def empty_stretch(self) -> Stretch:
        counts = np.zeros((self.situations, 2, 2), np.int64)
        unusable = np.zeros((self.situations, 2), np.int64)
        return Stretch(np.empty(0), counts, np.empty((0, 2), np.uint32), unusable)

    def advance(self, updates: int) -> Stretch:
        begun = self.step % self.agents
        ups = np.empty((begun + updates) // self.agents, np.int64)
        log = np.empty((2, updates if self._logged else 0), np.uint32)
        counts = self._update(self._thresholds, updates, ups, log).reshape(-1, 2, 2)
        self.step += (made := int(counts.sum()))
        m = 2 * ups[: (begun + made) // self.agents] / self.agents - 1
        unusable, known = self.empty_stretch().unusable, len(self._table.probability)
        unusable[:known] = self._table.draw_unusable(counts[:known], self._rng)
        return Stretch(m, counts, log.T[:made], unusable)

    @abstractmethod
    def _update(self, thresholds: NDArray[uint64], updates: int, ups: Ints, log: Any) -> Ints:
        """Make the updates, or fewer if the crowd finishes, and return the count of each event.

        `ups` gets the agents at +1 after each sweep, and `log` the sites and events if it has room.
        """

    @abstractmethod
    def around(self, site: int) -> Ints:
        """Return the spins that an agent sees, as ±1."""

    @abstractmethod
    def situation(self, spins: Ints, *, swapped: bool = False) -> int: ...


# Each takes a preset, a size, the run's key and its sector.
CROWD_MAKERS = Parts[Callable[[Preset, int, int, int], SpinCrowd]]("crowd", "make_crowd")


def new_crowd(preset: Preset, run: RunId, sector: int | None = None) -> SpinCrowd:
    """Return the crowd that a run starts with, in its replica's sector unless one is given."""
    key, sector = seeds.seed(preset.seed, *run), sector or preset.sector(run.replica)
    return CROWD_MAKERS[preset.kind](preset, run.size, key, sector)
