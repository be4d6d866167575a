"""The compiled inner loop of a group: random-site updates from a table."""

from typing import Any

import numpy as np
from numpy import uint32, uint64

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.crowd.compiling import BLOCK, compiled, draw
from llm_lattice_tui.crowd.spins import Swept, thresholds_of
from llm_lattice_tui.kinds.group.crowd import Group


@compiled
def _update(
    spins: Any,
    free: Any,
    stops: Any,
    thresholds: Any,
    key: Any,
    step: Any,
    updates: Any,
    counts: Any,
    ups: Any,
    logged_sites: Any,
    logged_events: Any,
) -> Any:
    """Update a group, which `stops` once it is unanimous, and return the number of updates made."""
    size, up = spins.size, np.count_nonzero(spins)
    chosen, uniforms = np.empty(BLOCK, uint32), np.empty(BLOCK, uint32)
    left_in_sweep, sweep = size - np.int64(step) % size, 0
    for done in range(updates):
        if stops and (up == 0 or up == size):
            return done
        i = done % BLOCK
        if i == 0:
            draw(key, step + uint64(done), uint64(free.size or size), chosen, uniforms)
            if free.size:
                for j in range(BLOCK):
                    chosen[j] = free[chosen[j]]
        before = np.int64(spins[chosen[i]])
        situation = 2 * (up - before) + before
        after = np.int64(uint64(uniforms[i]) < thresholds[situation])
        spins[chosen[i]] = after
        up += after - before
        counts[2 * situation + after] += 1
        if logged_sites.size:
            logged_sites[done], logged_events[done] = chosen[i], 2 * situation + after
        left_in_sweep -= 1
        if left_in_sweep == 0:
            ups[sweep], sweep, left_in_sweep = up, sweep + 1, size
    return updates


def advance(group: Group, p_up: Floats, updates: int, *, log: bool = False) -> Swept:
    """Make the updates of `Crowd.advance`, or fewer if the group stops at unanimity."""
    begun = group.step % group.sites
    ups = np.empty((begun + updates) // group.sites, np.int64)
    sites, events = np.empty((2, updates if log else 0), uint32)
    counts = np.zeros(group.situations * 4, np.int64)
    state = (group.spins, group.free, group.stops)
    chance = (thresholds_of(p_up), uint64(group.key), uint64(group.step))
    made = _update(*state, *chance, updates, counts, ups, sites, events)
    group.step += made
    m = 2 * ups[: (begun + made) // group.sites] / group.sites - 1
    return Swept(m, counts.reshape(-1, 2, 2), sites[:made], events[:made])
