"""The best of several agents, who must not be flattered by having been picked.

Scores are by [question, agent], between 0 and 1, and NaN where the agent was not asked. Each
agent has at least one score.
"""

from dataclasses import replace

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.stats.shares import Bounded, difference, share

# The questions are split into so many parts, each scored by the agent who is best on the others.
FOLDS = 5
# The split is dealt so often, so that the result hardly depends on the deal.
DEALS = 20


def crosswise(scores: Floats) -> Floats:
    """Return each question's score by the agent who is best on other questions, or NaN."""
    questions, agents = scores.shape
    if agents == 1:
        return scores[:, 0]
    asked, won = ~np.isnan(scores), np.nan_to_num(scores)
    # Sorting first makes the deal independent of the order of the questions.
    ordered = np.lexsort(won.T)
    rng = np.random.default_rng(0)
    total, weight = np.zeros((2, questions))
    all_won, all_asked = won.sum(axis=0), asked.sum(axis=0)
    for _ in range(DEALS):
        for fold in np.array_split(rng.permutation(ordered), FOLDS):
            won_here, asked_here = won[fold], asked[fold]
            others, count = all_won - won_here.sum(axis=0), all_asked - asked_here.sum(axis=0)
            # Laplace's rule keeps an agent with a few lucky answers from being the best.
            accuracy = (others + 1) / (count + 2)
            best = np.isclose(accuracy, accuracy.max())
            total[fold] += won_here @ best / best.sum()
            weight[fold] += asked_here @ best.astype(float) / best.sum()
    # A question counts if it was put to the best about as often as any question was.
    counts = (weight > 0) & (weight > weight.max() / 2 - 1e-9)
    return np.where(counts, total, np.nan) / np.where(counts, weight, 1)


def best_of(scores: Floats, picked: Floats | None = None) -> Bounded | None:
    """Return the best agent's accuracy, with an interval that holds whichever agent that is.

    `picked` is `crosswise(scores)`, where the caller has it already.
    """
    picked = crosswise(scores) if picked is None else picked
    if not (found := share(picked[~np.isnan(picked)])):
        return None
    own = [column[~np.isnan(column)] for column in scores.T]
    # Any of them may have been lucky, but only the truly best one must not have been unlucky.
    low = max(each.low for column in own if (each := share(column, tests=len(own))))
    high = max(each.high for column in own if (each := share(column)))
    return replace(found, low=min(low, found.value), high=max(high, found.value))


def gain_over_best(ours: Floats, scores: Floats, picked: Floats | None = None) -> Bounded | None:
    """Return the gain of `ours` over the best agent, on the questions that they share.

    A gain must be clear against every agent. A loss must be clear against one, with Bonferroni's
    correction for their number. `picked` is as in `best_of`.
    """
    picked = crosswise(scores) if picked is None else picked
    if not (found := gain_on_shared(ours, picked)):
        return None
    rivals = scores.shape[1]
    low = min(each.low for column in scores.T if (each := gain_on_shared(ours, column)))
    high = min(each.high for column in scores.T if (each := gain_on_shared(ours, column, rivals)))
    return replace(found, low=min(low, found.value), high=max(high, found.value))


def gain_on_shared(ours: Floats, theirs: Floats, tests: int = 1) -> Bounded | None:
    """Return the mean of `ours` − `theirs` on the questions for which both have a score."""
    shared = ~np.isnan(ours + theirs)
    return difference(ours[shared], theirs[shared], tests=tests)
