"""A lattice in motion. Compiled and live runs differ only in where an answer comes from."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui import seeds
from llm_lattice_tui.physics.lattice import Lattice
from llm_lattice_tui.physics.patterns import PATTERNS, Floats, Ints
from llm_lattice_tui.physics.table import Table
from llm_lattice_tui.preset import Preset


class RunId(NamedTuple):
    size: int
    temperature: float
    replica: int


def new_lattice(preset: Preset, run: RunId) -> Lattice:
    return Lattice(run.size, preset.run.start, seeds.seed(preset.seed, *run))


@dataclass(frozen=True)
class Log:
    """One entry for each update. An event is the flat index of [pattern, before, after]."""

    sites: NDArray[np.uint32]
    events: NDArray[np.uint8]
    replies: list[str] | None = None


@dataclass(frozen=True)
class Stretch:
    """What some updates did, in lattice spins."""

    # After each sweep that ended.
    m: Floats
    # [pattern, before, after], with index 1 for +1.
    counts: Ints
    # Unusable replies, by [pattern, before].
    unusable: Ints
    log: Log | None


def no_counts() -> tuple[Ints, Ints]:
    """Zeros in the shapes of `counts` and `unusable`."""
    return np.zeros((PATTERNS, 2, 2), np.int64), np.zeros((PATTERNS, 2), np.int64)


class Dynamics(Protocol):
    lattice: Lattice
    # How many updates to make between two looks at the clock.
    stride: int

    def advance(self, updates: int) -> Stretch: ...


class Compiled:
    stride = 2**22

    def __init__(self, lattice: Lattice, table: Table, *, log: bool = False) -> None:
        self.lattice = lattice
        self._table = table
        self._log = log
        self._rng = np.random.default_rng([lattice.key, lattice.step, 1])

    def advance(self, updates: int) -> Stretch:
        from llm_lattice_tui.physics import kernel

        p_up = self._table.probability[:, :, 1]
        swept = kernel.advance(self.lattice, p_up, updates, log=self._log)
        unusable = self._table.draw_unusable(swept.counts, self._rng)
        log = Log(swept.sites, swept.events) if self._log else None
        return Stretch(swept.m, swept.counts, unusable, log)


def warm_up() -> None:
    """Load the kernel, and compile it if this is its first use."""
    from llm_lattice_tui.physics import kernel

    kernel.advance(Lattice(2, "up", 0), np.ones((PATTERNS, 2)), 1)
