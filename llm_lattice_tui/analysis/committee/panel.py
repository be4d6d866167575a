"""What a log of agents' answers says: is their vote better than the best of them alone?"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.analysis.committee.correlation import Correlation, error_correlation
from llm_lattice_tui.analysis.committee.gain import Verdict, verdict_of
from llm_lattice_tui.analysis.committee.shares import Bounded, difference, share
from llm_lattice_tui.analysis.estimate import all_columns, columns
from llm_lattice_tui.analysis.results import Row
from llm_lattice_tui.arrays import Floats

# Answers as numbers. Each wrong answer has a positive number of its own.
Codes = NDArray[np.int32]
MISSING, RIGHT = -1, 0
# Every subset of so many of the most accurate agents is tried.
SEARCHED = 10
# Fewer questions are not split in two for a subset.
MIN_TO_SPLIT = 20
# Half the questions choose the subset, but more than these would only take longer.
MAX_CHOOSING = 10_000


@dataclass(frozen=True)
class Votes:
    agents: list[str]
    # The rounds as the log numbers them. It is empty for a log without rounds.
    rounds: list[int]
    # By [round, question, agent].
    answers: Codes


@dataclass(frozen=True)
class Agent:
    name: str
    accuracy: Bounded
    # The number of questions that it gave no answer to.
    missing: int


@dataclass(frozen=True)
class Round:
    """The agents' accuracy and agreement in one round."""

    number: int
    # The accuracy of an average agent.
    single: Bounded
    vote: Bounded
    # Of the vote, over that of the first round. The first round has none.
    gain_over_first: Bounded | None
    unanimous: Bounded
    wrong_when_unanimous: Bounded | None

    def row(self) -> Row:
        names = ("single", "vote", "gain_over_first", "unanimous", "wrong_when_unanimous")
        return {"round": self.number, **_columns(self, *names)}


@dataclass(frozen=True)
class Subset:
    """The agents whose vote did best on some questions, as scored on the others."""

    agents: list[str]
    # The number that it was scored on.
    questions: int
    accuracy: Bounded
    # Over the agent who did best on the questions that chose the subset.
    gain_over_best_single: Bounded

    def row(self) -> Row:
        scores = _columns(self, "accuracy", "gain_over_best_single")
        return {"agents": self.agents, "questions": self.questions, **scores}


@dataclass(frozen=True)
class Panel:
    """All but `rounds` is of the first round, before any discussion."""

    questions: int
    agents: list[Agent]
    best: Agent
    first: Round
    gain_over_best_single: Bounded
    verdict: Verdict
    correlation: Correlation
    best_subset: Subset | None
    rounds: list[Round]

    def row(self) -> Row:
        """Return the panel as JSON data."""
        return {
            "questions": self.questions,
            "agents": [{"name": each.name, **_columns(each, "accuracy")} for each in self.agents],
            **columns("best_single", self.best.accuracy),
            **_columns(self.first, "vote", "unanimous", "wrong_when_unanimous"),
            **_columns(self, "gain_over_best_single"),
            "verdict": self.verdict,
            **_columns(self.correlation, "error_correlation", "effective_size"),
            "best_subset": self.best_subset.row() if self.best_subset else None,
            "rounds": [each.row() for each in self.rounds],
        }


def _columns(owner: object, *names: str) -> Row:
    return all_columns({name: getattr(owner, name) for name in names})


def assess(votes: Votes) -> Panel:
    """Return the figures of a log with at least one question and two agents."""
    first = votes.answers[0]
    right = (first == RIGHT).astype(float)
    agents = [
        Agent(name, _mean(right[:, at]), int((first[:, at] == MISSING).sum()))
        for at, name in enumerate(votes.agents)
    ]
    best = _ranked(first, votes.agents)[0]
    wins = [plurality(answers) for answers in votes.answers]
    rounds = [
        _round(number, votes.answers[at], wins[at], wins[0] if at else None)
        for at, number in enumerate(votes.rounds or [0])
    ]
    gain = _gain(wins[0], right[:, best])
    return Panel(
        len(first),
        agents,
        agents[best],
        rounds[0],
        gain,
        verdict_of(gain),
        error_correlation(right),
        _best_subset(first, votes.agents),
        rounds if votes.rounds else [],
    )


def plurality(answers: Codes) -> Floats:
    """Return, for each question, the share of a win that the vote gives the right answer."""
    ordered = np.sort(answers, axis=1)
    places = np.arange(ordered.shape[1])
    starts = np.where(np.diff(ordered, axis=1, prepend=MISSING - 1) != 0, places, 0)
    # Each vote's count among the equal ones so far, so that an answer's last vote has its total.
    counts = np.where(ordered == MISSING, 0, places + 1 - np.maximum.accumulate(starts, axis=1))
    most = counts.max(axis=1)
    wins = (most > 0) & ((answers == RIGHT).sum(axis=1) == most)
    shares: Floats = wins / (counts == most[:, None]).sum(axis=1)
    return shares


def _round(number: int, answers: Codes, wins: Floats, first_wins: Floats | None) -> Round:
    agreed = (answers == answers[:, :1]).all(axis=1) & (answers[:, 0] != MISSING)
    wrong = agreed & (answers[:, 0] != RIGHT)
    return Round(
        number,
        _mean((answers == RIGHT).mean(axis=1)),
        _mean(wins),
        None if first_wins is None else _gain(wins, first_wins),
        _mean(agreed.astype(float)),
        share(wrong.astype(float), agreed.astype(float)),
    )


def _ranked(answers: Codes, names: list[str]) -> list[int]:
    """Return the agents, the most accurate first. Names break ties, and not the file's order."""
    right = (answers == RIGHT).sum(axis=0)
    return sorted(range(len(names)), key=lambda at: (-right[at], names[at]))


def _best_subset(answers: Codes, names: list[str]) -> Subset | None:
    if len(answers) < MIN_TO_SPLIT:
        return None
    shuffled = answers[np.random.default_rng(0).permutation(len(answers))]
    choosing, scoring = np.split(shuffled, [min(len(answers) // 2, MAX_CHOOSING)])
    ranked = _ranked(choosing, names)[:SEARCHED]
    chosen = [ranked[at] for at in _most_accurate_vote(choosing[:, ranked])]
    wins, alone = plurality(scoring[:, chosen]), plurality(scoring[:, ranked[:1]])
    return Subset([names[at] for at in chosen], len(scoring), _mean(wins), _gain(wins, alone))


def _most_accurate_vote(answers: Codes) -> tuple[int, ...]:
    """Return the subset of agents whose vote is most often right, and the smallest of equals."""
    # Naming each wrong answer after the first agent who gave it leaves few distinct rows.
    first_to_give = (answers[:, :, None] == answers[:, None, :]).argmax(axis=2) + 1
    patterns = np.where(answers > RIGHT, first_to_give, answers).astype(np.int32)
    rows, counts = np.unique(patterns, axis=0, return_counts=True)
    agents = range(answers.shape[1])
    subsets = (subset for size in agents for subset in combinations(agents, size + 1))
    return max(subsets, key=lambda subset: round(float(plurality(rows[:, subset]) @ counts), 6))


def _mean(values: Floats) -> Bounded:
    found = share(values)
    assert found, "there is a question"
    return found


def _gain(ours: Floats, theirs: Floats) -> Bounded:
    found = difference(ours, theirs)
    assert found, "there is a question"
    return found
