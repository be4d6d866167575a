"""How far agents err together, and what their vote would be if they did not."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.stats.shares import JACKKNIFE_GROUPS, Bounded, jackknifed

# An agent whose being right varies less than this is right always, or never.
CONSTANT = 1e-6
# Each group that the jackknife leaves out takes a whole calculation, so there are few.
GROUPS = 20
# In place of a number of choices, for free answers: two wrong ones are never alike.
FREE = 0
# The work grows as the number of distinct panels times the cube of their size.
MAX_WORK = 500**3


@dataclass(frozen=True)
class Correlation:
    """Both are None where an agent is always right or always wrong, or questions are too few."""

    error_correlation: Bounded | None = None
    effective_size: Bounded | None = None


def error_correlation(right: Floats, question: Floats | None = None) -> Correlation:
    """Return ρ and N/(1 + (N − 1)ρ), from the chance of being right by [row, agent].

    ρ is the mean, over pairs of agents, of Pearson's correlation across rows between being right.
    `question` numbers the rows, where several are replicas of one question.
    """
    rows, agents = right.shape
    number = np.arange(rows) if question is None else np.unique(question, return_inverse=True)[1]
    groups = min(JACKKNIFE_GROUPS, int(number.max(initial=-1)) + 1)
    if agents < 2 or groups < 3:
        return Correlation()
    # A column of ones makes one product hold the count, the sums and the sums of products.
    padded = np.column_stack([np.ones(rows), right])
    parts = [(own := padded[number % groups == group]).T @ own for group in range(groups)]
    whole = np.sum(parts, axis=0)
    rho, *left_out = (_mean_correlation(whole - part) for part in (0, *parts))
    if np.isnan([rho, *left_out]).any():
        return Correlation()
    found = jackknifed(rho, left_out)
    if (divisor := 1 + (agents - 1) * rho) <= 0:
        return Correlation(found)
    low, high = (1 + (agents - 1) * min(1, end) for end in (found.low, found.high))
    error = (found.noise or 0) * agents * (agents - 1) / divisor**2
    size = Bounded(
        agents / divisor, error, low=agents / high, high=agents / low if low > 0 else math.inf
    )
    return Correlation(found, size)


def _mean_correlation(products: Floats) -> float:
    means = products[0, 1:] / products[0, 0]
    # Being right is 0 or 1, whatever its chance, so its variance follows from its mean.
    variances = means * (1 - means)
    if variances.min() < CONSTANT:
        return math.nan
    covariances = products[1:, 1:] / products[0, 0] - np.outer(means, means)
    pairs = np.triu_indices(len(means), 1)
    return float((covariances / np.sqrt(np.outer(variances, variances)))[pairs].mean())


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
    Both are NaN where the agent was not asked. `choices` has each question's number of choices or
    `FREE`, and `vote` the real vote's share of a win. The result is None for fewer than three
    questions, and for very many large panels.
    """
    if (groups := min(GROUPS, len(vote))) < 3:
        return None
    seats, panel = _panels(~np.isnan(right))
    if len(seats) * seats.shape[1] ** 3 > MAX_WORK:
        return None
    group = np.arange(len(vote)) % groups
    samples = [group >= 0, *(group != left_out for left_out in range(groups))]
    imagined = [
        _accuracy(right[rows], wrong[rows], choices[rows], seats, panel[rows]) for rows in samples
    ]
    leads = [each - float(vote[rows].mean()) for each, rows in zip(imagined, samples, strict=True)]
    found = jackknifed(imagined[0], imagined[1:])
    # Questions that are all alike show no scatter, but the next one may differ.
    unseen = 1 - 0.025 ** (1 / len(vote))
    low = min(found.low, found.value * (1 - unseen))
    high = max(found.high, found.value + (1 - found.value) * unseen)
    bounded = replace(found, low=max(0.0, low), high=min(1.0, high))
    return Independence(bounded, jackknifed(leads[0], leads[1:]))


def _panels(asked: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """Return the agents of each distinct panel by [panel, seat], and each question's panel.

    An empty seat holds the number after the last agent's.
    """
    agents = asked.shape[1]
    if asked.all():
        return np.arange(agents)[None], np.zeros(len(asked), int)
    panels, panel = np.unique(asked, axis=0, return_inverse=True)
    seats = np.sort(np.where(panels, np.arange(agents), agents), axis=1)
    return seats[:, : panels.sum(axis=1).max()], panel


def _accuracy(right: Floats, wrong: Floats, choices: Ints, seats: Ints, panel: Ints) -> float:
    size, asked = seats.shape[1], (~np.isnan(right)).sum(axis=0).clip(1)
    rights, wrongs = (np.append(np.nansum(each, axis=0) / asked, 0) for each in (right, wrong))
    # The chance of each number of right votes and of wrong ones, by panel.
    tallies = np.zeros((len(seats), size + 1, size + 1))
    tallies[:, 0, 0] = 1
    for agent in seats.T:
        is_right, is_wrong = rights[agent, None, None], wrongs[agent, None, None]
        before, tallies = tallies, tallies * (1 - is_right - is_wrong).clip(0)
        tallies[:, 1:] += is_right * before[:, :-1]
        tallies[:, :, 1:] += is_wrong * before[:, :, :-1]
    total = 0.0
    for number in np.unique(choices).tolist():
        by_panel = (tallies * _wins(size, number)).sum(axis=(1, 2))
        total += float(by_panel[panel[choices == number]].sum())
    return min(1.0, total / len(panel))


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
