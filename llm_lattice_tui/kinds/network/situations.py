"""What an agent in a network can see: how many of its neighbours hold each label."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Floats, Ints

MAX_SITUATIONS = 20_000


def count_situations(labels: int, degrees: Iterable[int]) -> int:
    return sum(math.comb(degree + labels - 1, labels - 1) for degree in degrees)


class Situations:
    """Every way to share each degree among the labels, numbered degree by degree."""

    def __init__(self, labels: int, degrees: Iterable[int]) -> None:
        self.labels = labels
        self.degrees = sorted(set(degrees))
        # The neighbours at each label, by [situation, label].
        self.counts: Ints = np.concatenate([_shares(each, labels) for each in self.degrees])
        # A situation's code is the sum of these over its neighbours, so one who changes its label
        # changes the code by a difference that is the same for all who see it.
        self.weights: Ints = (self.degrees[-1] + 1) ** np.arange(labels)

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def by_code(self) -> NDArray[np.uint16]:
        """The number of the situation with each code."""
        codes = self.counts @ self.weights
        numbers = np.zeros(codes.max() + 1, np.uint16)
        numbers[codes] = np.arange(len(self))
        return numbers

    def numbers(self, counts: Ints) -> Ints:
        """Return the numbers of situations that are given by [..., label]."""
        return np.asarray(self.by_code[counts @ self.weights], np.int64)

    @cached_property
    def arrangements(self) -> Floats:
        """The number of orders in which each situation's neighbours can be listed."""
        # Capped, since only small numbers matter and larger ones would overflow.
        return np.asarray(np.exp(np.minimum(_log_arrangements(self.counts), 100)).round())


def share_of_lists(counts: Ints) -> Floats:
    """Return each situation's share of all the lists of its length."""
    lists = counts.sum(axis=1) * np.log(counts.shape[1])
    return np.asarray(np.exp(_log_arrangements(counts) - lists))


def _log_arrangements(counts: Ints) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(counts.sum(axis=1) + 1) - gammaln(counts + 1).sum(axis=1))


def _shares(degree: int, labels: int) -> Ints:
    """Return all ways to write `degree` as a sum of `labels` counts, by stars and bars."""
    places = degree + labels - 1
    bars = np.array([*combinations(range(places), labels - 1)])
    return np.asarray(np.diff(bars, prepend=-1, append=places) - 1)
