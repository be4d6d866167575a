"""A crowd in motion. Compiled and live runs differ only in where an answer comes from."""

import threading
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui import seeds
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.physics import uncompiled
from llm_lattice_tui.physics.crowd import Crowd, Swept
from llm_lattice_tui.physics.group import Group
from llm_lattice_tui.physics.lattice import Lattice
from llm_lattice_tui.physics.patterns import PATTERNS
from llm_lattice_tui.physics.table import Table
from llm_lattice_tui.preset import Preset

# More updates than this at once wait for the kernel, since plain Python would take a second.
MAX_UNCOMPILED = 2**18
# Set while the lattice kernel is loaded in the background.
_loading = threading.Event()


class RunId(NamedTuple):
    size: int
    temperature: float
    replica: int


def new_crowd(preset: Preset, run: RunId, sector: int | None = None) -> Crowd:
    """Return the crowd that a run starts with, in its replica's sector unless one is given."""
    key, sector = seeds.seed(preset.seed, *run), sector or preset.sector(run.replica)
    return preset.crowd.new_crowd(run.size, preset.run.start, key, seed=preset.seed, sector=sector)


@dataclass(frozen=True)
class Log:
    """One entry for each update. An event is the flat index of [situation, before, after]."""

    sites: NDArray[np.uint32]
    events: NDArray[np.uint32]
    replies: list[str] | None = None


@dataclass(frozen=True)
class Stretch:
    """What some updates did, in the crowd's spins."""

    # After each sweep that ended.
    m: Floats
    # [situation, before, after], with index 1 for +1.
    counts: Ints
    # Unusable replies, by [situation, before].
    unusable: Ints
    log: Log | None


def no_counts(crowd: Crowd) -> tuple[Ints, Ints]:
    """Return zeros in the shapes of a stretch's `counts` and `unusable`."""
    return np.zeros((crowd.situations, 2, 2), np.int64), np.zeros((crowd.situations, 2), np.int64)


class Dynamics(Protocol):
    crowd: Crowd
    # How many updates to make between two looks at the clock.
    stride: int

    def advance(self, updates: int) -> Stretch: ...


class Compiled:
    """Dynamics in which the kernel draws each answer from a table."""

    stride = 2**22

    def __init__(self, crowd: Crowd, table: Table, *, log: bool = False) -> None:
        self.crowd = crowd
        self._table = table
        self._log = log
        self._rng = np.random.default_rng([crowd.key, crowd.step, 1])

    def advance(self, updates: int) -> Stretch:
        p_up = self._table.probability[:, :, 1]
        swept = self._sweep(p_up, updates)
        unusable = no_counts(self.crowd)[1]
        unusable[: len(p_up)] = self._table.draw_unusable(swept.counts[: len(p_up)], self._rng)
        log = Log(swept.sites, swept.events) if self._log else None
        return Stretch(swept.m, swept.counts, unusable, log)

    def _sweep(self, p_up: Floats, updates: int) -> Swept:
        if isinstance(self.crowd, Lattice) and updates <= MAX_UNCOMPILED and is_warming_up():
            return uncompiled.advance(self.crowd, p_up, updates)
        from llm_lattice_tui.physics import kernel

        return kernel.advance(self.crowd, p_up, updates, log=self._log)


def warm_up(*, group: bool = False) -> None:
    """Load the kernel, and compile it if this is its first use."""
    from llm_lattice_tui.physics import kernel

    kernel.advance((Group if group else Lattice)(2, "up", 0), np.ones((PATTERNS, 2)), 1)


@cache
def warm_up_in_background() -> None:
    """Start to load the lattice kernel. Until it is ready, updates are made in plain Python."""

    def load() -> None:
        try:
            warm_up()
        finally:
            _loading.clear()

    _loading.set()
    threading.Thread(target=load, daemon=True).start()


def is_warming_up() -> bool:
    return _loading.is_set()
