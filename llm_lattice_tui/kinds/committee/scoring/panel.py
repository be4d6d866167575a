"""What a log of agents' answers says: is their vote better than the best of them alone?"""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.committee.scoring.best import (
    best_of,
    crosswise,
    gain_on_shared,
    gain_over_best,
)
from llm_lattice_tui.kinds.committee.scoring.controls import Constant, constant_of, recall_of
from llm_lattice_tui.kinds.committee.scoring.independence import (
    FREE,
    Correlation,
    Independence,
    error_correlation,
    vote_if_independent,
)
from llm_lattice_tui.kinds.committee.scoring.kappa import kappa
from llm_lattice_tui.kinds.committee.scoring.margins import Margin, by_margin
from llm_lattice_tui.kinds.committee.scoring.stopping import stop_early
from llm_lattice_tui.kinds.committee.scoring.votes import (
    ABSTAINS,
    BLANK,
    RIGHT,
    UNASKED,
    Codes,
    Votes,
    leaders,
    plurality,
    renumbered,
    scores,
)
from llm_lattice_tui.stats.estimate import Row, all_columns
from llm_lattice_tui.stats.shares import (
    Bounded,
    Verdict,
    questions_needed,
    share,
    verdict_of,
)

# Every subset of so many of the most accurate agents is tried.
SEARCHED = 10
# Fewer questions are not split in two for a subset.
MIN_TO_SPLIT = 20
# Half the questions choose the subset, but more than these would only take longer.
MAX_CHOOSING = 10_000
# Stopping early compares every pair of agents, so it takes so many such pairs at a time.
PAIRS_AT_ONCE = 10_000_000


@dataclass(frozen=True)
class Voter:
    name: str
    accuracy: Bounded
    # The number of questions that it was asked, and of those on which it cast no vote.
    questions: int
    silent: int
    # Cohen's, against gold. Free answers have none.
    kappa: Bounded | None

    def row(self) -> Row:
        figures = _columns(self, "accuracy", "kappa")
        return {"name": self.name, **figures, "questions": self.questions}


@dataclass(frozen=True)
class EarlyStop:
    """A vote that asks the agents in a random order, and stops once its leader is clear."""

    accuracy: Bounded
    # For a question, on average, and the same for the whole vote.
    calls: float
    full_calls: float

    def row(self) -> Row:
        return {**_columns(self, "accuracy"), "calls": self.calls}


@dataclass(frozen=True)
class PanelRound:
    """The agents' accuracy and agreement in one round."""

    number: int
    # The accuracy of an average agent.
    single: Bounded
    vote: Bounded
    # Of the vote, over that of the first round. The first round has none.
    gain_over_first: Bounded | None
    # Among the questions that were put to two agents or more: at least two votes are cast, all
    # alike, and no answer is blank. An abstention does not break unanimity.
    unanimous: Bounded | None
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
    """The vote is that of the last round, and the agents alone are those of the first."""

    questions: int
    # The number of questions that every agent was asked.
    put_to_all: int
    agents: list[Voter]
    # The most agents who were asked one question in the last round.
    size: int
    # Whether an agent abstains in the last round.
    abstains: bool
    # The number of questions on which the vote is compared with the best agent.
    compared: int
    best_single: Bounded | None
    gain_over_best_single: Bounded | None
    questions_needed: int | None
    last: PanelRound
    constant: Constant
    # Empty for free answers.
    recall: dict[str, Bounded]
    independence: Independence | None
    correlation: Correlation
    best_subset: Subset | None
    rounds: list[PanelRound]
    # The number of answers that an agent chooses among, or None where answers are free.
    choices: int | None
    kappa: Bounded | None
    # A discussion needs every agent, so a log of several rounds has none.
    early_stop: EarlyStop | None
    by_margin: list[Margin]

    @property
    def has_vote(self) -> bool:
        """Whether there are several agents. For one alone, `last.vote` is its own accuracy."""
        return len(self.agents) > 1

    @property
    def subject(self) -> str:
        """Whose accuracy `last.vote` is, for a sentence."""
        if not self.has_vote:
            return "the agent"
        return "the last round's vote" if len(self.rounds) > 1 else "the vote"

    @property
    def verdict(self) -> Verdict | None:
        if not self.has_vote:
            return None
        gain = self.gain_over_best_single
        return verdict_of(gain) if gain else "undecided"

    @property
    def estimates(self) -> dict[str, Bounded | None]:
        """Every estimate of the panel, by its public name."""
        found = {
            "single": self.last.single,
            "best_single": self.best_single,
            "vote": self.last.vote,
            "constant": self.constant.accuracy,
            "kappa": self.kappa,
            "vote_if_independent": self.independence.vote if self.independence else None,
            "unanimous": self.last.unanimous,
            "wrong_when_unanimous": self.last.wrong_when_unanimous,
            "gain_over_best_single": self.gain_over_best_single,
            "error_correlation": self.correlation.error_correlation,
            "effective_size": self.correlation.effective_size,
            "early_stop": self.early_stop.accuracy if self.early_stop else None,
        }
        if self.has_vote:
            return found
        return dict.fromkeys(found) | {name: found[name] for name in ("single", "constant")}

    def row(self) -> Row:
        """Return the panel as JSON data."""
        plain = {name: each for name, each in self.estimates.items() if name != "early_stop"}
        return {
            "questions": self.questions,
            "agents": [each.row() for each in self.agents],
            **all_columns(plain),
            "recall": {name: found.value for name, found in self.recall.items()},
            "early_stop": self.early_stop.row() if self.early_stop else None,
            "by_margin": [each.row() for each in self.by_margin],
            "verdict": self.verdict,
            "questions_needed": self.questions_needed,
            "best_subset": self.best_subset.row() if self.best_subset else None,
            "rounds": [each.row() for each in self.rounds],
        }


def _columns(owner: object, *names: str) -> Row:
    return all_columns({name: getattr(owner, name) for name in names})


def assess(votes: Votes, *, with_subset: bool = True) -> Panel:
    """Return the figures of a log in whose last round every question was put to some agent."""
    first, last = votes.answers[0], votes.answers[-1]
    alone = scores(first)
    wins = [plurality(answers) for answers in votes.answers]
    rounds = [
        _round(number, votes.answers[at], wins[at], wins[0] if at else None)
        for at, number in enumerate(votes.rounds or [0])
    ]
    picked = crosswise(alone)
    gain = gain_over_best(wins[-1], alone, picked)
    has_vote = len(votes.agents) > 1
    undecided = has_vote and gain and verdict_of(gain) == "undecided"
    put_to_all = ((first != UNASKED) & (last != UNASKED)).all(axis=1)
    subset = _best_subset(first[put_to_all], votes.agents) if with_subset and has_vote else None
    return Panel(
        questions=len(first),
        put_to_all=int(put_to_all.sum()),
        agents=[_agent(votes, at) for at in range(len(votes.agents))],
        size=int((last != UNASKED).sum(axis=1).max()),
        abstains=bool((last == ABSTAINS).any()),
        compared=len(_known(picked)),
        best_single=best_of(alone, picked),
        gain_over_best_single=gain,
        questions_needed=_questions_needed(wins[-1], alone) if undecided else None,
        last=rounds[-1],
        constant=constant_of(votes.golds, wins[-1], votes.decisions()),
        recall=recall_of(votes.golds, wins[-1]) if votes.choices and has_vote else {},
        independence=_if_independent(last, votes.choices, wins[-1]),
        correlation=error_correlation(scores(last[put_to_all])),
        best_subset=subset,
        rounds=rounds if votes.rounds and has_vote else [],
        choices=votes.choices,
        kappa=_kappa(votes, last),
        early_stop=_early_stop(last) if has_vote and len(rounds) == 1 else None,
        by_margin=by_margin(last) if has_vote else [],
    )


def _agent(votes: Votes, at: int) -> Voter:
    answers = votes.answers[0, :, at]
    asked, silent = int((answers != UNASKED).sum()), int(np.isin(answers, (BLANK, ABSTAINS)).sum())
    agreement = _kappa(votes, answers[:, None])
    return Voter(votes.agents[at], _mean(scores(answers)), asked, silent, agreement)


def _kappa(votes: Votes, answers: Codes) -> Bounded | None:
    """Return the kappa of a vote by [question, agent], in which tied answers share a question."""
    if not votes.choices:
        return None
    leader, tied = leaders(answers)
    asked = (answers != UNASKED).any(axis=1)
    numbers = np.flatnonzero(asked & (tied < 2)).tolist()
    codes = np.where(tied == 1, leader, BLANK)[numbers].tolist()
    for number in np.flatnonzero(tied > 1).tolist():
        counts = Counter(code for code in answers[number].tolist() if code >= RIGHT)
        codes += [code for code, _ in counts.most_common(tied[number])]
        numbers += [number] * tied[number]
    golds = [votes.golds[number] for number in numbers]
    wrong = {BLANK: None, **dict(enumerate(votes.wrong, start=RIGHT + 1))}
    given = [wrong.get(code, gold) for code, gold in zip(codes, golds, strict=True)]
    return kappa(golds, given, np.array(numbers))


def _early_stop(answers: Codes) -> EarlyStop:
    step = max(1, PAIRS_AT_ONCE // answers.shape[1] ** 2)
    blocks = [stop_early(answers[at : at + step], at) for at in range(0, len(answers), step)]
    wins, calls = map(np.concatenate, zip(*blocks, strict=True))
    full_calls = (answers != UNASKED).sum() / len(_known(calls))
    return EarlyStop(_mean(wins), float(_known(calls).mean()), float(full_calls))


def _round(number: int, answers: Codes, wins: Floats, first_wins: Floats | None) -> PanelRound:
    asked = answers != UNASKED
    several = asked.sum(axis=1) > 1
    highest = answers.max(axis=1)
    alike = (answers == highest[:, None]) | ~asked | (answers == ABSTAINS)
    agreed = ((answers >= RIGHT).sum(axis=1) > 1) & alike.all(axis=1)
    wrong = agreed & (highest != RIGHT)
    return PanelRound(
        number,
        _mean(np.nanmean(scores(answers[asked.any(axis=1)]), axis=1)),
        _mean(wins),
        None if first_wins is None else _gain(wins, first_wins),
        share(agreed[several].astype(float)),
        share(wrong.astype(float), agreed.astype(float)),
    )


def _questions_needed(wins: Floats, alone: Floats) -> int:
    """Return how many questions would show a gain over every agent who is not beaten yet."""
    rivals = [own for own in alone.T if _gain(wins, own).low <= 0] or [*alone.T]
    leads = [_known(wins - own) for own in rivals]
    # An agent who is asked half of the questions needs twice as many.
    needed = max(questions_needed(each, len(rivals)) * len(wins) / len(each) for each in leads)
    return 10 * math.ceil(needed / 10)


def _if_independent(answers: Codes, choices: int | None, wins: Floats) -> Independence | None:
    # A blank stands for an answer that was wrong, but an agent who abstains would still abstain.
    wrong = np.where(answers == UNASKED, np.nan, (answers > RIGHT) | (answers == BLANK))
    return vote_if_independent(scores(answers), wrong, np.full(len(wins), choices or FREE), wins)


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
    rows, counts = np.unique(renumbered(answers), axis=0, return_counts=True)
    agents = range(answers.shape[1])
    subsets = (subset for size in agents for subset in combinations(agents, size + 1))
    return max(subsets, key=lambda subset: round(float(plurality(rows[:, subset]) @ counts), 6))


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _mean(values: Floats) -> Bounded:
    found = share(_known(values))
    assert found, "there is a question"
    return found


def _gain(ours: Floats, theirs: Floats) -> Bounded:
    found = gain_on_shared(ours, theirs)
    assert found, "there is a question"
    return found
