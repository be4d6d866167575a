"""The chance that stubborn agents win over more than half of the rest of a group in time.

The number of agents won over is a birth-death chain that starts at 0. The generating function of
its first passage is a product with one factor for each state, and is inverted as in Abate and
Whitt, "Numerical inversion of probability generating functions" (1992), with Euler's summation.
The cost therefore does not grow with the time limit.
"""

import math

import numpy as np

from llm_lattice_tui.arrays import Floats, Ints

# The error of the inversion is exp(−damping), and its alternating series is averaged over so many
# partial sums. The rough pair is good to about 0.001, which serves for the redraws of a curve.
FINE, ROUGH = (21.0, 20), (9.0, 6)
# The mean of the others is taken at so many points for the spinodal.
SPINODAL_POINTS = 2001


def mirrored(tables: Floats) -> Floats:
    """Return tables by […, others at +1, before, after] with the two labels exchanged."""
    return tables[..., ::-1, ::-1, ::-1]


def flip_chance(tables: Floats, stubborn: Ints, sweeps: int, *, rough: bool = False) -> Floats:
    """Return the chance that stubborn agents at +1 flip the rest, who all start at −1.

    `tables` has the probabilities of an update by [table, others at +1, before, after]. `stubborn`
    and the result go by [table, number of stubborn agents tried].
    """
    size = tables.shape[1]
    rates, weights = _inversion(sweeps * size, size, rough=rough)
    rest, table = size - stubborn, np.arange(len(tables))[:, None]
    discount = np.expm1(rates)
    passage = np.ones((*stubborn.shape, len(rates)), complex)
    # One minus the generating function of the last step, which keeps its digits near 1.
    shortfall = np.zeros_like(passage)
    for won in range(int(rest.max()) // 2 + 1):
        ups, ahead = np.minimum(stubborn + won, size - 1), won <= rest // 2
        rise = np.where(ahead, (1 - won / rest) * tables[table, ups, 0, 1], 1)
        fall = won / rest * tables[table, ups - 1, 1, 0]
        delay = discount * ahead[..., None] + (fall * ahead)[..., None] * shortfall
        inverse = 1 / (rise[..., None] + delay)
        shortfall = delay * inverse
        passage *= rise[..., None] * inverse
    return np.asarray((passage @ weights).real.clip(0, 1))


def _inversion(updates: int, size: int, *, rough: bool) -> tuple[Floats, Floats]:
    """Return where to take the generating function, as −ln u, and the weight of each value."""
    damping, averaged = ROUGH if rough else FINE
    # The time to flip is sharper in a larger group, and needs more terms.
    plain = averaged + round(math.sqrt(size) * (0.3 if rough else 2))
    if updates <= 4 * (plain + averaged):
        shares = np.append(np.ones(updates), 0.5)
    else:
        binomial = [math.comb(averaged, n) / 2**averaged for n in range(averaged + 1)]
        shares = np.append(np.ones(plain), np.cumsum(binomial)[::-1])
    shares[0] = 0.5
    terms = np.arange(len(shares))
    rates = (damping / 2 + 1j * np.pi * terms) / updates
    return rates, math.exp(damping / 2) / updates * shares * (-1.0) ** terms / -np.expm1(-rates)


def fewest_stubborn(tables: Floats, sweeps: int, *, rough: bool = False) -> Floats:
    """Return, by table, the fewest stubborn agents who flip the rest with probability ½.

    The result is infinite where half the group cannot. The search tries evenly spread numbers, and
    then looks between the first that flips the rest and the one before it.
    """
    count, half = len(tables), tables.shape[1] // 2
    tried = np.arange(half + 1) if half <= 50 else np.linspace(0, half, 21).astype(int)
    numbers = np.tile([0, half // 2, half] if rough else tried, (count, 1))
    fails, flips = np.full(count, -1), np.full(count, half + 1)
    steps = np.array([0.5]) if rough else np.linspace(0, 1, 12)[1:-1]
    searched = np.arange(count)
    while len(searched):
        enough = flip_chance(tables[searched], numbers, sweeps, rough=rough).round(7) >= 0.5
        first = np.minimum(flips[searched], np.where(enough, numbers, half + 1).min(axis=1))
        before = np.where(numbers < first[:, None], numbers, -1).max(axis=1)
        flips[searched], fails[searched] = first, np.maximum(fails[searched], before)
        (searched,) = np.nonzero(flips - fails > 1)
        low, high = fails[searched, None], flips[searched, None]
        numbers = low + 1 + ((high - low - 1) * steps).astype(int)
    return np.where(flips > half, np.inf, flips)


def spinodal(tables: Floats) -> Floats:
    """Return, by table, the share of stubborn agents that flips an endless group in endless time.

    A share z is held up where the rest come to a stand before half of them are won over. With a
    share y of all agents at +1, and a chance P of holding +1 there, that is so for z from 2y − 1
    to (y − P)/(1 − P). The result is the first z that nothing holds up, or infinite above ½.
    """
    y = np.linspace(0, 1, tables.shape[1])
    rise, fall = tables[..., 0, 1], tables[..., 1, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        held_up = np.where(rise > 0, y - (1 - y) * rise / fall, y)
    reach = np.maximum.accumulate(held_up.clip(0), axis=1)
    free = reach[:, :-1] < 2 * y[1:] - 1
    shares = reach[np.arange(len(tables)), free.argmax(axis=1)]
    return np.where(free.any(axis=1) & (shares <= 0.5), shares.round(6), np.inf)
