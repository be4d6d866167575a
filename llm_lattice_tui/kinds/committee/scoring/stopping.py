"""A vote that stops once its leader is clear (Aggarwal and colleagues, 2023)."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.kinds.committee.scoring.votes import (
    RIGHT,
    UNASKED,
    Codes,
    drawn_votes,
    renumbered,
    share_of_win,
)

# The vote stops when the leader is this likely to be commoner than the runner-up.
SURE = 0.95
# Given answers are taken in so many orders, and uncertain ones are drawn so often.
ORDERS, DRAWS = 20, 500


@lru_cache(16)
def _stops(agents: int) -> NDArray[np.bool_]:
    """Return whether the vote stops, by [the leader's votes, the runner-up's]."""
    from scipy.special import betainc

    votes = np.arange(1, agents + 2)
    return np.asarray(1 - betainc(votes[:, None], votes, 0.5) >= SURE)


def _in_turn(votes: Ints, right: int, asked: NDArray[np.bool_]) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the right answer's share of a win by row, and which agents were heard.

    `votes` numbers the answers from 0 by [row, turn], and is negative where none is cast.
    """
    rows, turns = votes.shape
    counts = np.zeros((rows, max(right, int(votes.max(initial=0))) + 1), np.int64)
    most, second = np.zeros((2, rows), np.int32)
    leader, heard = np.full(rows, -1), np.zeros(votes.shape, bool)
    for turn in range(turns):
        heard[:, turn] = asked[:, turn] & ~_stops(turns)[most, second]
        at = np.flatnonzero(heard[:, turn] & (votes[:, turn] >= 0))
        vote = votes[at, turn]
        counts[at, vote] += 1
        count = counts[at, vote]
        rival = np.maximum(second[at], np.minimum(count, most[at]))
        second[at] = np.where(vote == leader[at], second[at], rival)
        leader[at] = np.where(count > most[at], vote, leader[at])
        most[at] = np.maximum(most[at], count)
    return share_of_win(counts, right), heard


def stop_early(answers: Codes, seed: int = 0) -> tuple[Floats, Floats]:
    """Return each row's share of a win and its calls, as means over orders of the agents.

    `answers` is by [row, agent]. Both results are NaN where nobody was asked.
    """
    votes = renumbered(answers)
    rng, (wins, calls) = np.random.default_rng(seed), np.zeros((2, len(answers)))
    for _ in range(ORDERS):
        ordered = rng.permuted(votes, axis=1)
        won, heard = _in_turn(ordered, RIGHT, ordered != UNASKED)
        wins, calls = wins + won, calls + heard.sum(axis=1)
    divisor = np.where((answers == UNASKED).all(axis=1), np.nan, ORDERS)
    return wins / divisor, calls / divisor


def chance_if_stopped(chances: Floats, choice: int, seed: int) -> tuple[float, Floats]:
    """Return the choice's mean share of a win, and each agent's chance of being heard.

    `chances` is by [agent, choice or, last, no vote]. The agents come in a random order.
    """
    rng, (agents, outcomes) = np.random.default_rng(seed), chances.shape
    draws = ORDERS if (chances.max(axis=1) == 1).all() else DRAWS
    picked = drawn_votes(chances, draws, rng)
    order = rng.random((draws, agents)).argsort(axis=1)
    votes = np.take_along_axis(np.where(picked == outcomes - 1, -1, picked), order, axis=1)
    wins, heard = _in_turn(votes, choice, np.ones(votes.shape, bool))
    return float(wins.mean()), np.bincount(order.ravel(), heard.ravel(), agents) / draws
