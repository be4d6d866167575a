"""What the compiled kernels share. Indices are unsigned, since numba checks a signed one."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba.extending
from numpy import uint32, uint64

from llm_lattice_tui.crowd.spins import random_bits

Function = TypeVar("Function", bound=Callable[..., Any])

# Random numbers are drawn for so many updates at once.
BLOCK = 1024


def compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(nogil=True, cache=True)(function))
    except RuntimeError:  # no folder can be written, so compile at each start
        return cast(Function, numba.njit(nogil=True)(function))


# Other kernels call this, and so it is compiled into them.
numba.extending.register_jitable(random_bits)


@compiled
def draw(key: Any, step: Any, sites: Any, chosen: Any, uniforms: Any) -> None:
    """Draw a block of sites and uniforms."""
    for i in range(BLOCK):
        z = random_bits(key, step + uint64(i))
        chosen[i] = uint32(((z >> uint64(32)) * sites) >> uint64(32))
        uniforms[i] = uint32(z)
