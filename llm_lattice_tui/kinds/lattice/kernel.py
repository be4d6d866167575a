"""The compiled inner loop of a lattice: random-site updates from a table.

Every index is unsigned, because numba checks a signed one for wrapping around.
"""

from typing import Any

import numpy as np
from numpy import uint8, uint32, uint64

from llm_lattice_tui.agents.policy import PATTERNS
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.compiling import BLOCK, compiled, draw
from llm_lattice_tui.kinds.lattice.crowd import Lattice

LANES = 8
EVENTS = PATTERNS * 4
# Beyond this, the spins no longer fit in a core's own cache.
CACHED_SITES = 2**20


@compiled
def _locate(size: Any, chosen: Any, around: Any) -> None:
    """Fill the block's index table, by [(right, left, down, up), update]. This vectorises.

    For a lattice larger than a block, that is quicker than a table which outgrows the cache.
    """
    side, sites, inverse = uint32(size), uint32(size * size), 1 / size
    for i in range(BLOCK):
        site = chosen[i]
        # No vector instruction divides integers. The half keeps the rounding off a row's edge.
        column = uint32(site - side * uint32(np.int32((np.int32(site) + 0.5) * inverse)))
        around[i] = site + uint32(1) - (side if column == uint32(side - uint32(1)) else uint32(0))
        around[BLOCK + i] = site - uint32(1) + (side if column == uint32(0) else uint32(0))
        # An index off the lattice is the larger of its pair, since a negative one wraps around.
        below, above = uint32(site + side), uint32(site - side)
        around[2 * BLOCK + i] = min(below, uint32(below - sites))
        around[3 * BLOCK + i] = min(above, uint32(above + sites))


@compiled
def _tabulate(size: Any, around: Any) -> Any:
    """Return the index table of all sites by [site, side], or none if they exceed a block."""
    sites = np.int64(size * size)
    table = np.empty(4 * sites if sites <= BLOCK else 0, np.uint16)
    every = np.empty(BLOCK, uint32)
    for site in range(BLOCK):
        every[site] = site
    _locate(size, every, around)
    for i in range(table.size):
        table[i] = around[i % 4 * BLOCK + i // 4]
    return table


@compiled
def _fetch(spins: Any, around: Any, sink: Any) -> None:
    """Bring the block's spins into the cache. Here the misses overlap; in `_apply` not."""
    for i in range(BLOCK):
        sink[i] = spins[around[i]] + spins[around[2 * BLOCK + i]] + spins[around[3 * BLOCK + i]]


@compiled
def _apply(
    spins: Any, table: Any, around: Any, thresholds: Any, chosen: Any, uniforms: Any, events: Any
) -> None:
    """Make the updates. An event is the bits of pattern, before, after.

    Neighbours come from the table of all sites, or if that is empty from the block's. The compiler
    makes a loop without a branch for each.
    """
    two, four, row = uint64(2), uint64(4), uint64(BLOCK)
    for i in range(uint64(chosen.size)):
        site, pattern = uint64(chosen[i]), uint64(0)
        for side in range(four):
            neighbour = table[four * site + side] if table.size else around[row * side + i]
            pattern = pattern * two + spins[neighbour]
        situation = pattern * two + spins[site]
        after = uint64(uint64(uniforms[i]) < thresholds[situation])
        spins[site] = after
        events[i] = situation * two + after


@compiled
def _count(events: Any, length: Any, counts: Any) -> None:
    """Count the events, eight to a load and each in its own row, so equal ones do not queue."""
    words = events.view(uint64)
    whole = length // uint64(LANES)
    for i in range(whole):
        word = words[i]
        for lane in range(LANES):
            counts[uint64(lane * EVENTS) + ((word >> uint64(8 * lane)) & uint64(255))] += 1
    for i in range(whole * uint64(LANES), length):
        counts[events[i]] += 1


@compiled
def _update(
    spins: Any,
    size: Any,
    free: Any,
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
    chosen, uniforms = np.empty(BLOCK, uint32), np.empty(BLOCK, uint32)
    around, events = np.empty(4 * BLOCK, uint32), np.empty(BLOCK, uint8)
    table, up = _tabulate(size, around), np.count_nonzero(spins)
    left_in_sweep = sites - step % sites
    sweep = 0
    for done in range(uint64(0), updates, uint64(BLOCK)):
        length = min(uint64(BLOCK), updates - done)
        draw(key, step + done, uint64(free.size) if free.size else sites, chosen, uniforms)
        if free.size:
            for i in range(BLOCK):
                chosen[i] = free[chosen[i]]
        if not table.size:
            _locate(size, chosen, around)
        if sites > CACHED_SITES:
            _fetch(spins, around, events)
        _apply(spins, table, around, thresholds, chosen[:length], uniforms, events)
        _count(events, length, counts)
        first = uint64(0)
        while first < length:
            last = min(length, first + left_in_sweep)
            change = np.int16(0)  # narrow, so that a vector holds many
            for i in range(first, last):
                change = np.int16(change + np.int16(events[i] & 1) - np.int16(events[i] >> 1 & 1))
            up += change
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


def update(lattice: Lattice, thresholds: Any, updates: int, ups: Ints, log: Any) -> Ints:
    """Make the updates of `SpinCrowd._update`."""
    counts = np.zeros(LANES * EVENTS, np.int64)
    state = (lattice.held, uint64(lattice.size), lattice.free)
    chance = (thresholds, uint64(lattice.key), uint64(lattice.step))
    _update(*state, *chance, uint64(updates), counts, ups, *log)
    return np.asarray(counts.reshape(LANES, EVENTS).sum(axis=0))
