"""Who voted for what, and how often the commonest answer is right."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Floats, Ints

# Votes of unlike agents are simulated so often. Their error is far below that from the questions.
DRAWS = 2000
# Answers as numbers. Each wrong answer has a positive number of its own.
Codes = NDArray[np.int32]
# An agent who was not asked is not scored. A blank and an abstention are wrong, and cast no vote.
UNASKED, BLANK, ABSTAINS, RIGHT = -3, -2, -1, 0


def share_of_win(votes: Ints, choice: int) -> Floats:
    """Return 1 where the choice wins alone, 1/t in a tie of t, and else 0, from [..., choice]."""
    most = votes.max(axis=-1)
    leaders = (votes == most[..., None]).sum(axis=-1)
    return np.asarray(np.where((votes[..., choice] == most) & (most > 0), 1 / leaders, 0.0))


def drawn_votes(chances: Floats, draws: int, rng: np.random.Generator) -> Ints:
    """Return outcomes by [draw, agent], from their chances by [agent, outcome]."""
    uniforms = rng.random((draws, len(chances), 1))
    return np.asarray((uniforms >= chances.cumsum(axis=1)[:, :-1]).sum(axis=2))


def chance_of_win(chances: Floats, choice: int, seed: int) -> float:
    """Return the choice's mean share of a win, from chances by [agent, choice or, last, no vote].

    The result is exact where all agents have the same chances, or each is certain.
    """
    if (chances.max(axis=1) == 1).all():
        return float(share_of_win(chances[:, :-1].sum(axis=0).astype(np.int64), choice))
    if (chances == chances[0]).all():
        return _among_equals(tuple(chances[0]), len(chances), choice)
    picked = drawn_votes(chances, DRAWS, np.random.default_rng(seed))
    votes = (picked[..., None] == np.arange(chances.shape[1] - 1)).sum(axis=1)
    return float(share_of_win(votes, choice).mean())


@cache
def _gauss_legendre(points: int) -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(points)


@lru_cache(256)
def _among_equals(chances: tuple[float, ...], agents: int, choice: int) -> float:
    """Sum the multinomial over the choice's votes k, with no rival above k.

    Counts are taken as independent Poisson variables, given their sum, so that the rivals' votes
    add up by convolution. A tie with t rivals counts 1/(1 + t) = ∫ uᵗ du, which is integrated
    exactly at Gauss-Legendre nodes.
    """
    from scipy.special import gammaln, xlogy

    counts, means = np.arange(agents + 1), agents * np.array(chances)[:, None]
    poisson = np.exp(xlogy(counts, means) - means - gammaln(counts + 1))
    rivals = np.delete(poisson[:-1], choice, axis=0)
    nodes, weights = _gauss_legendre(len(rivals) // 2 + 1)
    total = 0.0
    for k in np.flatnonzero(poisson[choice, 1:] > 1e-15) + 1:
        for u, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            others = poisson[-1]  # those who cast no vote
            for rival in rivals:
                others = np.convolve(others, [*rival[:k], u * rival[k]])[: agents - k + 1]
            total += weight * poisson[choice, k] * others[agents - k]
    return min(1.0, float(total / np.exp(xlogy(agents, agents) - agents - gammaln(agents + 1))))


@dataclass(frozen=True)
class Votes:
    agents: list[str]
    # The rounds as the log numbers them. It is empty for a log without rounds.
    rounds: list[int]
    # By [round, question, agent].
    answers: Codes
    # The right answer to each question.
    golds: list[str]
    # The wrong answers, in the order of their numbers.
    wrong: list[str]
    # The number of answers that an agent chooses among, or None where answers are free.
    choices: int | None

    def of(self, agents: list[str]) -> "Votes":
        """Return the votes of some of the agents."""
        places = [self.agents.index(name) for name in agents]
        return replace(self, agents=agents, answers=self.answers[:, :, places])

    def decisions(self) -> list[str | None]:
        """Return the last round's commonest answer to each question, or None for a tie."""
        leader, tied = leaders(self.answers[-1])
        decided: list[str | None] = [None] * len(self.golds)
        for at in np.flatnonzero(tied == 1).tolist():
            decided[at] = self.golds[at] if leader[at] == RIGHT else self.wrong[leader[at] - 1]
        return decided


def scores(answers: Codes) -> Floats:
    """Return 1 for each right answer, 0 for any other, and NaN where the agent was not asked."""
    return np.where(answers == UNASKED, np.nan, answers == RIGHT)


def renumbered(answers: Codes) -> Codes:
    """Return the answers with each wrong one named after the first agent of its row who gave it.

    Every vote comes out as before, but there are few different numbers and rows.
    """
    first_to_give = (answers[:, :, None] == answers[:, None, :]).argmax(axis=2) + 1
    return np.where(answers > RIGHT, first_to_give, answers).astype(np.int32)


def commonest(choices: Sequence[int | None]) -> list[int]:
    """Return the choices that the most agents hold, in the order in which they first come."""
    votes = Counter(choice for choice in choices if choice is not None)
    return [choice for choice, count in votes.items() if count == max(votes.values())]


def leaders(answers: Codes) -> tuple[Codes, NDArray[np.intp]]:
    """Return the lowest of each question's commonest answers, and how many are that common.

    `answers` is by [question, agent]. Where nobody votes, 0 answers are that common.
    """
    ordered = np.sort(answers, axis=1)
    places = np.arange(ordered.shape[1])
    starts = np.where(np.diff(ordered, axis=1, prepend=UNASKED - 1) != 0, places, 0)
    # Each vote's count among the equal ones so far, so that an answer's last vote has its total.
    counts = np.where(ordered < RIGHT, 0, places + 1 - np.maximum.accumulate(starts, axis=1))
    leads = (counts == counts.max(axis=1, keepdims=True)) & (counts > 0)
    return ordered[np.arange(len(ordered)), leads.argmax(axis=1)], leads.sum(axis=1)


def plurality(answers: Codes) -> Floats:
    """Return, for each question, the share of a win that the vote gives the right answer.

    The share is NaN where nobody was asked.
    """
    leader, tied = leaders(answers)
    wins = (leader == RIGHT) / np.maximum(tied, 1)
    return np.where((answers == UNASKED).all(axis=1), np.nan, wins)
