"""Painting, pinning and freeing the agents around a site."""

import numpy as np

from llm_lattice_tui.arrays import Ints
from llm_lattice_tui.live.lattice.crowd import LiveLattice

# The brush reaches this share of the lattice's side from its centre.
REACH = 0.09


def _around(site: int, size: int) -> Ints:
    reach, (row, column) = int(REACH * size), divmod(site, size)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    inside = down**2 + across**2 <= reach * (reach + 1)
    return np.asarray((row + down[inside]) % size * size + (column + across[inside]) % size)


def paint(
    lattice: LiveLattice, start: int, end: int, spin: int | None = None, *, pin: bool | None = None
) -> None:
    """Give a spin, by default the minority's, to the agents along the line between two sites."""
    size, minority = lattice.crowd.size, -1 if lattice.crowd.m > 0 else 1
    line = np.linspace(divmod(start, size), divmod(end, size), size).round().astype(np.int64)
    centres = np.unique(line @ [size, 1])[:: 1 + int(REACH * size) // 2]
    sites = np.concatenate([_around(centre, size) for centre in centres])
    lattice.steer(sites, spin or minority, pin=pin)


def toggle_pins(lattice: LiveLattice, site: int) -> None:
    if lattice.crowd.pinned[site]:
        lattice.steer(_around(site, lattice.crowd.size), None, pin=False)
    else:
        paint(lattice, site, site, pin=True)


def free_all(lattice: LiveLattice) -> None:
    if len(lattice.crowd.free):
        lattice.steer(np.arange(lattice.crowd.sites), None, pin=False)
