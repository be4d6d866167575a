"""The odds of an agent who is asked the same prompt until it answers, from sampled replies.

Pooling the usable replies of a situation would favour the orders of the list that the model
answers most often. A live agent keeps its list when it is asked again, so each order must count
as often as it was drawn.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.network.prompts import Ask
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.physics.network.policy import normalised

# Takes one call of each prompt that has no usable reply. Gives the label that asking it again
# ends with, or None where it cannot be asked.
AskAgain = Callable[[Sequence[Ask]], list[int | None]]


class Retried(NamedTuple):
    # Each label's chance, by [situation, own, label].
    odds: Floats
    # The largest share of a situation's lists that were left out for lack of a usable reply.
    unanswered: float


def retried(asks: Sequence[Ask], said: Ints, shape: Sequence[int], ask_again: AskAgain) -> Retried:
    """Return the odds after retries. `shape` has the numbers of situations, owns and labels.

    The usable replies to a prompt stand in for its unusable ones, which costs no call and adds no
    bias. Only a prompt that has none is asked again.
    """
    labels, numbers = shape[-1], dict[tuple[int, int, str], int]()
    prompts = [
        numbers.setdefault((ask.situation, ask.own, ask.question.prompt), len(numbers))
        for ask in asks
    ]
    first_asks = [asks[index] for index in np.unique(prompts, return_index=True)[1]]
    tallies = np.zeros((len(numbers), labels + 1))
    np.add.at(tallies, (np.array(prompts), said), 1)
    drawn, usable = tallies.sum(axis=1), tallies[:, :labels]
    silent = np.flatnonzero(usable.sum(axis=1) == 0)
    for number, label in zip(silent, ask_again([first_asks[n] for n in silent]), strict=True):
        if label is not None:
            usable[number, label] = 1

    places = np.array([ask[:2] for ask in first_asks]).T
    weights, lists = np.zeros(shape), np.zeros(shape[:2])
    np.add.at(weights, tuple(places), drawn[:, None] * normalised(usable))
    np.add.at(lists, tuple(places), drawn)
    unanswered = 1 - (weights.sum(axis=-1) / lists).min()
    return Retried(normalised(weights), round(abs(float(unanswered)), 6))
