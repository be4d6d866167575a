"""A crowd that its caller steps and looks at, on the random numbers of a study's run."""

from abc import ABC, abstractmethod
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.engine.dynamics import Compiled
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.physics.crowd import Crowd
from llm_lattice_tui.physics.network.crowd import Network, order_of
from llm_lattice_tui.physics.network.situations import Situations
from llm_lattice_tui.physics.table import Table

# The updates of one call of a kernel, which ctrl+c cannot interrupt.
STRIDE = 2**24


class Simulation(ABC):
    """A lattice, a group or a network. Stubborn agents keep their label whatever is set."""

    def __init__(self, shape: tuple[int, ...], values: list[int]) -> None:
        self._shape, self._values = shape, values

    @property
    @abstractmethod
    def m(self) -> float:
        """The mean spin or, for a network, the order parameter."""

    @property
    def finished(self) -> bool:
        """Whether this is a unanimous group, which stays as it is."""
        return False

    @property
    def state(self) -> Ints:
        """A copy of each agent's spin or, in a network, of its label's index."""
        return self._held().reshape(self._shape)

    @state.setter
    def state(self, state: ArrayLike) -> None:
        try:
            given = np.asarray(state)
        except ValueError:
            raise InputError(f"state must have the shape {self._shape}, but is ragged") from None
        if given.shape not in (self._shape, (np.prod(self._shape),)):
            raise InputError(f"state must have the shape {self._shape}, but has {given.shape}")
        if given.dtype.kind not in "iuf" or not np.isin(given, self._values).all():
            raise InputError(f"state may hold only {', '.join(map(str, self._values))}")
        self._hold(given.astype(np.int64).ravel())

    def step(self, sweeps: int = 1) -> Floats:
        """Make so many sweeps and return m after each. A group's series ends at consensus."""
        if not isinstance(sweeps, Integral) or sweeps < 0:
            raise InputError(f"sweeps must be a whole number from 0, but is {sweeps!r}")
        parts, stride = [np.empty(0)], max(1, STRIDE // int(np.prod(self._shape)))
        for left in range(sweeps, 0, -stride):
            if self.finished:
                break
            parts.append(self._sweep(min(left, stride)))
        return np.concatenate(parts)

    def __repr__(self) -> str:
        return f"<Simulation of {'×'.join(map(str, self._shape))} agents, m = {self.m:.3f}>"

    @abstractmethod
    def _held(self) -> Ints: ...

    @abstractmethod
    def _hold(self, values: Ints) -> None: ...

    @abstractmethod
    def _sweep(self, sweeps: int) -> Floats: ...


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


class NetworkSimulation(Simulation):
    def __init__(
        self, crowd: Network, shape: tuple[int, ...], situations: Situations, odds: Floats
    ) -> None:
        """`odds` has P(after) by [member, situation, own, after]."""
        from llm_lattice_tui.physics.network.kernel import KernelTable

        super().__init__(shape, [*range(crowd.labels)])
        self._crowd, self._table = crowd, KernelTable.of(situations, odds)

    @property
    def m(self) -> float:
        return float(order_of(self._crowd.shares))

    def _held(self) -> Ints:
        return self._crowd.held.astype(np.int64)

    def _hold(self, values: Ints) -> None:
        np.copyto(self._crowd.held, values.astype(np.uint8), where=~self._crowd.seating.stubborn)

    def _sweep(self, sweeps: int) -> Floats:
        from llm_lattice_tui.physics.network.kernel import advance

        return order_of(advance(self._crowd, sweeps * self._crowd.agents, self._table).shares)
