"""The 16 things that a lattice agent can see.

A pattern is the neighbours right, left, down and up as bits: the first is the most significant,
and 1 stands for +1. Reversing an array over patterns therefore flips every spin.
"""

import numpy as np

from llm_lattice_tui.arrays import Ints

PATTERNS = 16
SPINS: Ints = 2 * (np.arange(PATTERNS)[:, None] >> np.arange(3, -1, -1) & 1) - 1
K: Ints = SPINS.sum(axis=1)
K_VALUES: Ints = np.arange(-4, 5, 2)
# [value of k, pattern]: 1 where the pattern has that k.
HAS_K: Ints = (K_VALUES[:, None] == K).astype(np.int64)


def pattern_of(spins: Ints) -> int:
    return int((spins > 0) @ np.array([8, 4, 2, 1]))
