"""The compiled inner loop of a group: random-site updates from a table."""

from typing import Any

import numpy as np
from numpy import uint32, uint64

from llm_lattice_tui.crowd.compiling import BLOCK, compiled, draw


@compiled
def update(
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
) -> None:
    """Update a group, which `stops` once it is unanimous."""
    size, up = spins.size, np.count_nonzero(spins)
    chosen, uniforms = np.empty(BLOCK, uint32), np.empty(BLOCK, uint32)
    left_in_sweep, sweep = size - np.int64(step) % size, 0
    for done in range(updates):
        if stops and (up == 0 or up == size):
            return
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
