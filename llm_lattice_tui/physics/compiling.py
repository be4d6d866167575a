"""What the compiled kernels share. Indices are unsigned, since numba checks a signed one."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba.extending
from numpy import uint32, uint64

Function = TypeVar("Function", bound=Callable[..., Any])

# Random numbers are drawn for so many updates at once.
BLOCK = 1024


def compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(nogil=True, cache=True)(function))
    except RuntimeError:  # no folder can be written, so compile at each start
        return cast(Function, numba.njit(nogil=True)(function))


@numba.extending.register_jitable  # type: ignore[untyped-decorator]
def random_bits(key: Any, number: Any) -> Any:
    """Return the 64 bits with this number, from SplitMix64 (Steele, Lea and Flood 2014)."""
    z = key + number * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@compiled
def draw(key: Any, step: Any, sites: Any, chosen: Any, uniforms: Any) -> None:
    """Draw a block of sites and uniforms."""
    for i in range(BLOCK):
        z = random_bits(key, step + uint64(i))
        chosen[i] = uint32(((z >> uint64(32)) * sites) >> uint64(32))
        uniforms[i] = uint32(z)
