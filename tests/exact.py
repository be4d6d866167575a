"""Exact answers for small lattices. Nothing here uses the package."""

import itertools
import math

import numpy as np
from scipy import sparse

PATTERNS = list(itertools.product((-1, 1), repeat=4))
T_C = 2 / math.log(1 + math.sqrt(2))


def linear_table(couplings, field):
    return [1 / (1 + math.exp(-2 * (field + np.dot(couplings, spins)))) for spins in PATTERNS]


def stationary_moments(size, table):
    """⟨m⟩, ⟨|m|⟩, ⟨m²⟩ and ⟨m⁴⟩, from the chain on all 2^N states.

    `table` is P(+1) by pattern, or by [pattern, own state].
    """
    sites = size * size
    states = np.arange(2**sites)
    table = np.broadcast_to(np.reshape(table, (16, -1)), (16, 2))

    def bit(row, column):
        return states >> (row % size * size + column % size) & 1

    flow = sparse.csr_array((len(states), len(states)))
    for r, c in itertools.product(range(size), repeat=2):
        pattern = 8 * bit(r, c + 1) + 4 * bit(r, c - 1) + 2 * bit(r + 1, c) + bit(r - 1, c)
        p_up, mask = table[pattern, bit(r, c)], 1 << (r * size + c)
        for target, chance in ((states | mask, p_up), (states & ~mask, 1 - p_up)):
            flow = flow + sparse.csr_array((chance / sites, (target, states)), shape=flow.shape)
    weights = np.full(len(states), 1 / len(states))
    while np.abs((moved := flow @ weights) - weights).sum() > 1e-10:
        weights = moved
    m = 2 * np.bitwise_count(states) / sites - 1
    return {"m": weights @ m, "abs_m": weights @ abs(m), "m2": weights @ m**2, "m4": weights @ m**4}
