"""Cohen's kappa: how far answers agree with the right ones beyond chance."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.stats.shares import Bounded, share


def kappa(
    gold: Sequence[Hashable],
    given: Sequence[Hashable],
    question: Ints | None = None,
    weight: Floats | None = None,
) -> Bounded | None:
    """Return kappa from a row for each answer, or None if one answer is always the right one.

    A missing answer is given as None. `question` numbers the rows where several belong to one
    question, and `weight` is a row's part in it, as in a tie. The interval is that of the
    agreement, with chance taken as known, which is Cohen's and errs on the wide side.
    """
    if len({*gold}) < 2:
        return None
    question = np.arange(len(gold)) if question is None else question
    number = np.unique(question, return_inverse=True)[1]
    weight = np.ones(len(gold)) if weight is None else weight
    weight = weight / np.bincount(number, weight)[number]
    matches = np.array([ours == theirs for ours, theirs in zip(gold, given, strict=True)])
    agreement = share(np.bincount(number, weight * matches).astype(float))
    assert agreement, "there is a question"
    golds, givens = defaultdict[Hashable, float](float), defaultdict[Hashable, float](float)
    for right, answer, part in zip(gold, given, (weight / weight.sum()).tolist(), strict=True):
        golds[right] += part
        givens[answer] += part
    chance = sum(part * givens[answer] for answer, part in golds.items())
    value, low, high = (
        max(-1.0, (each - chance) / (1 - chance))
        for each in (agreement.value, agreement.low, agreement.high)
    )
    return Bounded(value, (agreement.noise or 0) / (1 - chance), low=low, high=high)
