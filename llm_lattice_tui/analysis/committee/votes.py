"""The answers of a panel of agents as numbers, and who wins their vote."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.arrays import Floats

# Answers as numbers. Each wrong answer has a positive number of its own.
Codes = NDArray[np.int32]
# An agent who was not asked is not scored. A blank and an abstention are wrong, and cast no vote.
UNASKED, BLANK, ABSTAINS, RIGHT = -3, -2, -1, 0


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
