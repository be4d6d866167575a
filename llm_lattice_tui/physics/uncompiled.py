"""The lattice's updates in plain Python, which keep the app moving while the kernel compiles."""

import numpy as np
from numpy import uint32, uint64

from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.crowd import Swept
from llm_lattice_tui.physics.lattice import Lattice
from llm_lattice_tui.physics.patterns import PATTERNS
from llm_lattice_tui.physics.random_bits import random_bits


def advance(lattice: Lattice, p_up: Floats, updates: int) -> Swept:
    """Make the very updates that `kernel.advance` would, but far more slowly."""
    steps = np.arange(lattice.step, lattice.step + updates, dtype=uint64)
    bits = random_bits(uint64(lattice.key), steps)
    free = lattice.free if len(lattice.free) else np.arange(lattice.sites, dtype=uint32)
    sites = free[(bits >> uint64(32)) * uint64(len(free)) >> uint64(32)]
    thresholds = np.rint(p_up.ravel() * 2.0**32).tolist()
    spins, events, m = lattice.spins.data, [], []
    for site, uniform in zip(sites.tolist(), bits.astype(uint32).tolist(), strict=True):
        situation = 0
        for seen in (*lattice.neighbours(site), site):
            situation = 2 * situation + spins[seen]
        spins[site] = int(uniform < thresholds[situation])
        events.append(2 * situation + spins[site])
        lattice.step += 1
        if lattice.step % lattice.sites == 0:
            m.append(lattice.m)
    logged = np.array(events, uint32)
    counts = np.bincount(logged, minlength=PATTERNS * 4).reshape(PATTERNS, 2, 2)
    return Swept(np.array(m), counts, sites, logged)
