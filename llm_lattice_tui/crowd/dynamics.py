"""A crowd in motion. Compiled and live runs differ only in where an answer comes from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.crowd.spins import Crowd
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.grid import RunId
from llm_lattice_tui.study.simulation import Simulation

# Each takes a preset, a size, the run's key and its sector.
CROWD_MAKERS = Parts[Callable[[Preset, int, int, int], Crowd]]("crowd", "make_crowd")


def new_crowd(preset: Preset, run: RunId, sector: int | None = None) -> Crowd:
    """Return the crowd that a run starts with, in its replica's sector unless one is given."""
    key, sector = seeds.seed(preset.seed, *run), sector or preset.sector(run.replica)
    return CROWD_MAKERS[preset.kind](preset, run.size, key, sector)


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


class CrowdSimulation(Simulation):
    def __init__(self, crowd: Crowd, table: Table) -> None:
        super().__init__((crowd.size,) * (1 if crowd.sites == crowd.size else 2), [-1, 1])
        self._crowd, self._dynamics = crowd, Compiled(crowd, table)

    @property
    def m(self) -> float:
        return self._crowd.m

    @property
    def finished(self) -> bool:
        return self._crowd.finished

    def _held(self) -> Ints:
        return 2 * self._crowd.spins.astype(np.int64) - 1

    def _hold(self, values: Ints) -> None:
        np.copyto(self._crowd.spins, values > 0, where=~self._crowd.pinned)

    def _sweep(self, sweeps: int) -> Floats:
        crowd = self._crowd
        m = self._dynamics.advance(sweeps * crowd.sites).m
        if rest := -crowd.step % crowd.sites:  # of the sweep that consensus cut short
            crowd.step += rest
            return np.append(m, crowd.m)
        return m
