"""A crowd that its caller steps and looks at, on the random numbers of a study's run."""

from abc import ABC, abstractmethod
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.errors import InputError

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
