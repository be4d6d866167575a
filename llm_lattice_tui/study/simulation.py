"""A crowd of any kind in motion, and the handle by which a program steps it and looks at it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.errors import InputError

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]


class Stretch(NamedTuple):
    """What some updates did."""

    # The crowd's `reading` after each sweep that ended.
    series: Floats
    # What the kind counts, which adds up over stretches.
    counts: Ints
    # A row for each logged update: the agent, and then the kind's own columns.
    log: NDArray[np.uint32]
    # The unusable replies behind the counts, where the kind keeps them.
    unusable: Ints = np.zeros(0, np.int64)
    # In a live run, the reply behind each update, or None where it was drawn from odds.
    replies: Sequence[str | None] = ()


class Crowd(ABC):
    """Agents who each hold one of a few values. Kinds differ in whom an agent sees."""

    # The updates of one call of a kernel, which ctrl+c cannot interrupt.
    stride = 2**22

    def __init__(self, held: Bytes, values: list[int], key: int) -> None:
        """`held` has each agent's index into `values`. `key` seeds the run."""
        self.held, self.values = held, values
        self.agents = len(held)
        self.shape: tuple[int, ...] = (self.agents,)
        self.key = key
        self.step = 0
        # The agents that updates pick from, when some are pinned; else empty.
        self.free = np.empty(0, np.uint32)

    @property
    def sweeps(self) -> float:
        return self.step / self.agents

    @property
    def shares(self) -> Floats:
        """Each value's share of the agents."""
        return self._shares_of(self.held)

    @property
    def free_shares(self) -> Floats:
        """Each value's share of the agents who are not pinned."""
        return self._shares_of(self.held[self.free] if len(self.free) else self.held)

    def _shares_of(self, held: Bytes) -> Floats:
        # For a large crowd, this is much quicker than bincount.
        counts = [np.count_nonzero(held == index) for index in range(len(self.values))]
        return np.array(counts) / len(held)

    @property
    def pinned(self) -> Flags:
        pinned = np.full(self.agents, bool(len(self.free)))
        pinned[self.free] = False
        return pinned

    def pin(self, pinned: Flags) -> None:
        """Make these agents, and no others, keep their values from now on."""
        if pinned.all():
            raise InputError("One agent at least must stay free.")
        self.free = np.flatnonzero(~pinned if pinned.any() else pinned).astype(np.uint32)

    @property
    def finished(self) -> bool:
        return False

    @property
    def m(self) -> float:
        return float(self.order(self.reading))

    @property
    @abstractmethod
    def reading(self) -> Floats:
        """What a run's series keeps of the present state: a number, or a row of them."""

    def order(self, readings: Floats) -> Floats:
        """Return m for each reading."""
        return readings

    @abstractmethod
    def empty_stretch(self) -> Stretch:
        """Return the stretch of no updates, whose arrays have this crowd's shapes."""

    @abstractmethod
    def advance(self, updates: int) -> Stretch:
        """Update the crowd in place, by the odds that it was told to follow.

        An update's random numbers depend on the crowd's key and step alone, so the result is the
        same however a run is cut into calls.
        """


class Simulation:
    """A lattice, a group or a network. Stubborn agents keep their label whatever is set."""

    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd

    @property
    def m(self) -> float:
        """The mean spin or, for a network, the order parameter."""
        return self._crowd.m

    @property
    def finished(self) -> bool:
        """Whether this is a unanimous group, which stays as it is."""
        return self._crowd.finished

    @property
    def state(self) -> Ints:
        """A copy of each agent's spin or, in a network, of its label's index."""
        crowd = self._crowd
        return np.array(crowd.values, np.int64)[crowd.held].reshape(crowd.shape)

    @state.setter
    def state(self, state: ArrayLike) -> None:
        crowd = self._crowd
        try:
            given = np.asarray(state)
        except ValueError:
            raise InputError(f"state must have the shape {crowd.shape}, but is ragged") from None
        if given.shape not in (crowd.shape, (crowd.agents,)):
            raise InputError(f"state must have the shape {crowd.shape}, but has {given.shape}")
        if given.dtype.kind not in "iuf" or not np.isin(given, crowd.values).all():
            raise InputError(f"state may hold only {', '.join(map(str, crowd.values))}")
        held = np.searchsorted(crowd.values, given.ravel()).astype(np.uint8)
        np.copyto(crowd.held, held, where=~crowd.pinned)

    def step(self, sweeps: int = 1) -> Floats:
        """Make so many sweeps and return m after each. A group's series ends at consensus."""
        if not isinstance(sweeps, Integral) or sweeps < 0:
            raise InputError(f"sweeps must be a whole number from 0, but is {sweeps!r}")
        crowd, parts = self._crowd, [np.empty(0)]
        end = crowd.step + int(sweeps) * crowd.agents
        while crowd.step < end and not crowd.finished:
            stretch = crowd.advance(min(end - crowd.step, crowd.stride))
            parts.append(crowd.order(stretch.series))
        if rest := -crowd.step % crowd.agents:  # of the sweep that consensus cut short
            crowd.step += rest
            parts.append(np.array([crowd.m]))
        return np.concatenate(parts)

    def __repr__(self) -> str:
        return f"<Simulation of {'×'.join(map(str, self._crowd.shape))} agents, m = {self.m:.3f}>"
