"""Whether live replies could have come from a table of log-probabilities."""

import numpy as np

from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.physics.policy import Policy, logistic

# A label that comes after an unusual lead-in is invisible to the table, so nothing is impossible.
FLOOR = 0.005
# For the same reason the table only approximates the share of unusable replies.
UNUSABLE_SLACK = 0.2


def agreement(policy: Policy, tallies: Ints, *, strict: bool) -> float:
    """Return the p-value of the tallies under the policy, allowing for three times the jitter.

    Three counts are tested exactly: first labels, replies with the table's favourite label, and
    unusable replies. The last has extra slack unless `strict`.
    """
    up, down, unusable = tallies.T
    logit = np.nan_to_num(policy.logit, posinf=np.inf, neginf=-np.inf)
    slack = 3 * policy.jitter

    def test(hits: Ints, odds: Floats) -> float:
        low, high = logistic(odds - slack) - FLOOR, logistic(odds + slack) + FLOOR
        return _two_sided(int(hits.sum()), up + down, low, high)

    loose = FLOOR if strict else UNUSABLE_SLACK
    fewest, most = policy.p_invalid - loose, policy.p_invalid + loose
    p_values = [
        test(up, logit),
        test(np.where(logit >= 0, up, down), np.abs(logit)),
        _two_sided(int(unusable.sum()), tallies.sum(axis=1), fewest, most),
    ]
    return min(1.0, len(p_values) * min(p_values))


def _two_sided(hits: int, trials: Ints, low: Floats, high: Floats) -> float:
    too_few = _distribution(trials, low)[: hits + 1].sum()
    too_many = _distribution(trials, high)[hits:].sum()
    return float(2 * min(too_few, too_many))


def _distribution(trials: Ints, chances: Floats) -> Floats:
    """Return the distribution of the number of hits in trials with unequal chances."""
    mass: Floats = np.ones(1)
    for chance in np.repeat(np.clip(chances, 0, 1), trials):
        mass = np.convolve(mass, [1 - chance, chance])
    return mass
