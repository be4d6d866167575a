"""How far the noise of the odds can move the outcome of runs that are not repeated.

Repeats meet new memories, and in a large game they would multiply the calls. But the noise of one
memory can move an outcome only as far as the turns with that memory could reveal it (the bound of
Cramér and Rao), and the memories share one such bound among them (Bessel's inequality). So no
outcome moves by more of its own standard deviations than the **sway**: the root of the largest
product of a memory's noise and the Fisher information of its turns in one run.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.game.memory import Memory
from llm_lattice_tui.kinds.game.policy import Odds
from llm_lattice_tui.kinds.game.table import Holder, MemoryTable

# The key in the provenance that has the sway of each point, by `place_key`.
SWAYS = "sways"
# Equally likely values of the noise, in units of its σ.
QUANTILES = np.array([NormalDist().inv_cdf((n + 0.5) / 1000) for n in range(1000)])


def place_key(size: int, temperature: float) -> str:
    return f"{size} {temperature!r}"


def squared_sway(odds: Odds, jitter: float) -> float:
    """Return the square of the sway of one turn, where each chance's logarithm has this jitter."""
    if odds.replies:
        return 1 / odds.replies
    chances = odds.chances
    # Either is a bound on the largest eigenvalue of the information, diag(p) − ppᵀ.
    return jitter**2 * float(min(chances.max(), 2 * (chances * (1 - chances)).max()))


def sway_of(table: MemoryTable, turns: Mapping[Holder, float]) -> float:
    """Return the sway of a run that has so many turns with each member's memory, on average."""
    # Members may share their replies, and with those their noise.
    squares = defaultdict[Memory, float](float)
    for (member, memory), count in turns.items():
        policy = table.policies[member]
        assert policy, "a live member's runs cannot be made again"
        for shown in (printed := policy.printed(memory)):
            squares[shown] += (
                count / len(printed) * squared_sway(policy.known[shown], policy.jitter)
            )
    return math.sqrt(max(squares.values(), default=0))


def swayed_shares(count: int, total: int, sway: float) -> Floats:
    """Return equally likely values of a share of runs, whose probit the noise moves by the sway."""
    from scipy.special import ndtr, ndtri

    # Half an imagined run either way, so that none and all can move too.
    return np.asarray(ndtr(ndtri((count + 0.5) / (total + 1)) + sway * QUANTILES))
