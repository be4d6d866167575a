"""A crowd in motion. Compiled and live runs differ only in where an answer comes from."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui import seeds
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.physics.crowd import Crowd
from llm_lattice_tui.physics.group import Group
from llm_lattice_tui.physics.lattice import Lattice
from llm_lattice_tui.physics.patterns import PATTERNS
from llm_lattice_tui.physics.table import Table
from llm_lattice_tui.preset import Preset


class RunId(NamedTuple):
    size: int
    temperature: float
    replica: int


def new_crowd(preset: Preset, run: RunId, sector: int | None = None) -> Crowd:
    """`sector` is the replica's own unless given."""
    kind = Group if preset.group else Lattice
    crowd = kind(run.size, preset.run.start, seeds.seed(preset.seed, *run))
    if preset.lattice and preset.lattice.stubborn:
        # The same places in every run of a size, or χ would measure their arrangement too.
        order = np.random.default_rng([preset.seed, run.size]).permutation(crowd.sites)
        pinned = order < min(preset.lattice.stubborn_agents(run.size), crowd.sites - 1)
        crowd.spins[pinned] = (sector or preset.sector(run.replica)) < 0
        crowd.pin(pinned)
    return crowd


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
    """Zeros in the shapes of `counts` and `unusable`."""
    return np.zeros((crowd.situations, 2, 2), np.int64), np.zeros((crowd.situations, 2), np.int64)


class Dynamics(Protocol):
    crowd: Crowd
    # How many updates to make between two looks at the clock.
    stride: int

    def advance(self, updates: int) -> Stretch: ...


class Compiled:
    stride = 2**22

    def __init__(self, crowd: Crowd, table: Table, *, log: bool = False) -> None:
        self.crowd = crowd
        self._table = table
        self._log = log
        self._rng = np.random.default_rng([crowd.key, crowd.step, 1])

    def advance(self, updates: int) -> Stretch:
        from llm_lattice_tui.physics import kernel

        p_up = self._table.probability[:, :, 1]
        swept = kernel.advance(self.crowd, p_up, updates, log=self._log)
        unusable = no_counts(self.crowd)[1]
        unusable[: len(p_up)] = self._table.draw_unusable(swept.counts[: len(p_up)], self._rng)
        log = Log(swept.sites, swept.events) if self._log else None
        return Stretch(swept.m, swept.counts, unusable, log)


def warm_up(*, group: bool = False) -> None:
    """Load the kernel, and compile it if this is its first use."""
    from llm_lattice_tui.physics import kernel

    kernel.advance((Group if group else Lattice)(2, "up", 0), np.ones((PATTERNS, 2)), 1)
