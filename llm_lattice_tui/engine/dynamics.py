"""A crowd in motion. Compiled and live runs differ only in where an answer comes from."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui import seeds
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.physics.crowd import Crowd
from llm_lattice_tui.physics.table import Table
from llm_lattice_tui.preset import Preset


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
        swept = self.crowd.advance(p_up, updates, log=self._log)
        unusable = no_counts(self.crowd)[1]
        unusable[: len(p_up)] = self._table.draw_unusable(swept.counts[: len(p_up)], self._rng)
        log = Log(swept.sites, swept.events) if self._log else None
        return Stretch(swept.m, swept.counts, unusable, log)
