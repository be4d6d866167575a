"""The compiled inner loop: random-site updates from a table.

Every index is unsigned, because numba checks a signed one for wrapping around.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numpy import uint8, uint32, uint64
from numpy.typing import NDArray

from llm_lattice_tui.physics.lattice import Lattice
from llm_lattice_tui.physics.patterns import PATTERNS, Floats, Ints

Function = TypeVar("Function", bound=Callable[..., Any])

BLOCK = 1024


def _compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(nogil=True, cache=True)(function))
    except RuntimeError:  # no folder can be written, so compile at each start
        return cast(Function, numba.njit(nogil=True)(function))


@_compiled
def _draw(key: Any, step: Any, sites: Any, chosen: Any, uniforms: Any) -> None:
    """SplitMix64 (Steele, Lea and Flood 2014) at the counters from `step`. This vectorises."""
    for i in range(BLOCK):
        z = key + (step + uint64(i)) * uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
        z ^= z >> uint64(31)
        chosen[i] = uint32(((z >> uint64(32)) * sites) >> uint64(32))
        uniforms[i] = uint32(z)


@_compiled
def _update(
    spins: Any,
    neighbours: Any,
    thresholds: Any,
    key: Any,
    step: Any,
    updates: Any,
    counts: Any,
    ups: Any,
    logged_sites: Any,
    logged_events: Any,
) -> None:
    sites = uint64(spins.size)
    chosen = np.empty(BLOCK, uint32)
    uniforms = np.empty(BLOCK, uint32)
    events = np.empty(BLOCK, uint8)
    one = uint64(1)
    up = uint64(np.count_nonzero(spins))
    left_in_sweep = sites - step % sites
    sweep = 0
    done = uint64(0)
    while done < updates:
        _draw(key, step + done, sites, chosen, uniforms)
        length = min(uint64(BLOCK), updates - done)
        first = uint64(0)
        while first < length:
            last = min(length, first + left_in_sweep)
            for i in range(first, last):
                site = uint64(chosen[i])
                row = site * uint64(4)
                before = uint64(spins[site])
                situation = (
                    uint64(spins[neighbours[row]]) * uint64(16)
                    + uint64(spins[neighbours[row + one]]) * uint64(8)
                    + uint64(spins[neighbours[row + uint64(2)]]) * uint64(4)
                    + uint64(spins[neighbours[row + uint64(3)]]) * uint64(2)
                    + before
                )
                after = uint64(uint64(uniforms[i]) < thresholds[situation])
                spins[site] = after
                up += after - before
                event = situation + situation + after
                counts[event] += 1
                events[i] = event
            left_in_sweep -= last - first
            first = last
            if left_in_sweep == 0:
                ups[sweep] = up
                sweep += 1
                left_in_sweep = sites
        if logged_sites.size:
            for i in range(length):
                logged_sites[done + i] = chosen[i]
                logged_events[done + i] = events[i]
        done += length


class Swept(NamedTuple):
    # After each sweep that ended.
    m: Floats
    # [pattern, before, after]
    counts: Ints
    # For each logged update: its site, and its flat index into `counts`.
    sites: NDArray[np.uint32]
    events: NDArray[np.uint8]


def advance(lattice: Lattice, p_up: Floats, updates: int, *, log: bool = False) -> Swept:
    """Update the lattice in place, with P(+1) given by [pattern, own spin].

    An update's random numbers depend on the lattice's key and step alone, so the result is the
    same however a run is cut into calls.
    """
    ups = np.empty((lattice.step % lattice.sites + updates) // lattice.sites, np.int64)
    counts = np.zeros(PATTERNS * 4, np.int64)
    sites, events = np.empty(updates * log, uint32), np.empty(updates * log, uint8)
    _update(
        lattice.spins,
        lattice.neighbours.ravel(),
        np.rint(p_up.ravel() * 2.0**32).astype(uint64),
        uint64(lattice.key),
        uint64(lattice.step),
        uint64(updates),
        counts,
        ups,
        sites,
        events,
    )
    lattice.step += updates
    return Swept(2 * ups / lattice.sites - 1, counts.reshape(PATTERNS, 2, 2), sites, events)
