"""How right a vote would be if its agents kept their accuracy, but erred independently."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from llm_lattice_tui.analysis.committee.shares import Bounded, jackknifed
from llm_lattice_tui.arrays import Floats, Ints

# Each group that the jackknife leaves out takes a whole calculation, so there are few.
GROUPS = 20
# In place of a number of choices, for free answers: two wrong ones are never alike.
FREE = 0


@dataclass(frozen=True)
class Independence:
    """The vote of independent agents, and its lead over the real one."""

    vote: Bounded
    # The accuracy that is lost because the agents' mistakes are alike.
    price: Bounded


def vote_if_independent(
    right: Floats, wrong: Floats, choices: Ints, vote: Floats
) -> Independence | None:
    """Return the vote of agents who err independently, and evenly over the wrong choices.

    `right` and `wrong` are the chances of such a vote by [question, agent]; the rest casts none.
    An answer that counts as wrong, such as a blank under `--blank wrong`, belongs in `wrong`.
    `choices` has each question's number of choices or `FREE`, and `vote` the real vote's share of
    a win. The result is None for fewer than three questions.
    """
    if (groups := min(GROUPS, len(vote))) < 3:
        return None
    group = np.arange(len(vote)) % groups
    samples = [group >= 0, *(group != left_out for left_out in range(groups))]
    imagined = [_accuracy(right[rows], wrong[rows], choices[rows]) for rows in samples]
    leads = [each - float(vote[rows].mean()) for each, rows in zip(imagined, samples, strict=True)]
    found = jackknifed(imagined[0], imagined[1:])
    # Questions that are all alike show no scatter, but the next one may differ.
    unseen = 1 - 0.025 ** (1 / len(vote))
    low = min(found.low, found.value * (1 - unseen))
    high = max(found.high, found.value + (1 - found.value) * unseen)
    bounded = replace(found, low=max(0.0, low), high=min(1.0, high))
    return Independence(bounded, jackknifed(leads[0], leads[1:]))


def _accuracy(right: Floats, wrong: Floats, choices: Ints) -> float:
    agents = right.shape[1]
    # The chance of each number of right votes and of wrong ones.
    tallies = np.zeros((agents + 1, agents + 1))
    tallies[0, 0] = 1
    for is_right, is_wrong in zip(right.mean(axis=0), wrong.mean(axis=0), strict=True):
        before, tallies = tallies, tallies * max(0.0, 1 - is_right - is_wrong)
        tallies[1:] += is_right * before[:-1]
        tallies[:, 1:] += is_wrong * before[:, :-1]
    numbers, counts = np.unique(choices, return_counts=True)
    wins = [(tallies * _wins(agents, int(number))).sum() for number in numbers]
    return min(1.0, float(np.average(wins, weights=counts)))


@lru_cache(64)
def _wins(agents: int, choices: int) -> Floats:
    """Return the right answer's share of a win by [right votes, wrong votes spread evenly].

    The rivals' votes are independent Poisson counts, given their sum, and so add up by
    convolution. A tie with t rivals counts 1/(1 + t) = ∫ uᵗ du, taken at Gauss-Legendre nodes.
    """
    from scipy.special import gammaln

    wins, counts = np.zeros((agents + 1, agents + 1)), np.arange(agents + 1)
    if choices == FREE:
        wins[1], wins[2:] = 1 / (1 + counts), 1
        return wins
    rivals, mean = choices - 1, agents / math.e

    def poisson(mean: float) -> Floats:
        return np.asarray(np.exp(counts * math.log(mean) - mean - gammaln(counts + 1)))

    one_rival = poisson(mean / rivals)
    nodes, weights = np.polynomial.legendre.leggauss(rivals // 2 + 1)
    for votes in range(1, agents + 1):
        for tie, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            beaten = np.append(one_rival[:votes], tie * one_rival[votes])
            all_beaten = np.eye(1, agents + 1)[0]
            for _ in range(rivals):
                all_beaten = np.convolve(all_beaten, beaten)[: agents + 1]
            wins[votes] += weight * all_beaten / poisson(mean)
    return wins
