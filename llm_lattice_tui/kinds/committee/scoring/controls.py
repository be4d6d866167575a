"""The controls of a committee's figures, such as always giving the commonest right answer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase as letters
from typing import Literal

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.committee.scoring.independence import Independence, vote_if_independent
from llm_lattice_tui.kinds.committee.scoring.kappa import kappa
from llm_lattice_tui.stats.shares import CONFIDENCE, Bounded, difference, share

SHUFFLES = 999

# "no-better": right no more often than the constant. "unclear": ahead, but perhaps by luck.
Standing = Literal["no-better", "unclear", "beaten"]
# A smaller excess of unusable replies is not worth a sentence.
NOTABLE = 0.02


@dataclass(frozen=True)
class Constant:
    """Always giving the commonest right answer, and how a committee or a vote stands to that."""

    answer: str
    accuracy: Bounded
    standing: Standing


def constant_of(
    right: Sequence[str], wins: Floats, decisions: Sequence[str | None], *also: Sequence[str]
) -> Constant:
    """Return the best constant answer for at least one question.

    By question, `right` is the right answer, `wins` the committee's share of a win, and
    `decisions` what it decided, if anything. `also` has the right answers under other names, such
    as their texts beside their letters, under which a constant may do better.
    """
    names = max([right, *also], key=lambda each: max(Counter(each).values()))
    answer = min(Counter(names).items(), key=lambda each: (-each[1], each[0]))[0]
    scores = np.array([name == answer for name in names], dtype=float)
    accuracy, lead = share(scores), difference(wins, scores)
    assert accuracy
    assert lead
    if lead.value < 1e-9:
        return Constant(answer, accuracy, "no-better")
    # Where one class is rare, even a perfect committee leads on too few questions for an interval.
    if lead.low > 0 or _follows_the_questions(right, decisions):
        return Constant(answer, accuracy, "beaten")
    return Constant(answer, accuracy, "unclear")


def _follows_the_questions(right: Sequence[str], decisions: Sequence[str | None]) -> bool:
    """Return whether decisions match their own questions better than shuffled ones do."""
    codes = {name: code for code, name in enumerate(dict.fromkeys(right))}
    truth = np.array([codes[name] for name in right])
    given = np.array([-1 if name is None else codes.get(name, -1) for name in decisions])
    matches, rng = (given == truth).sum(), np.random.default_rng(0)
    as_good = sum((rng.permutation(given) == truth).sum() >= matches for _ in range(SHUFFLES))
    return bool((as_good + 1) / (SHUFFLES + 1) <= (1 - CONFIDENCE) / 2)


def recall_of(classes: Sequence[str], wins: Floats) -> dict[str, Bounded]:
    """Return the accuracy on the questions of each class, from each question's right class."""
    right = np.array(classes)
    return {name: found for name in sorted({*classes}) if (found := share(wins[right == name]))}


@dataclass(frozen=True)
class SilencedClass:
    """A right answer whose questions get clearly more unusable replies than the others."""

    answer: str
    unusable: float
    elsewhere: float


@dataclass(frozen=True)
class ControlFigures:
    constant: Constant
    # The committee's accuracy by class. It is empty unless all questions have the same choices.
    recall: dict[str, Bounded]
    # The classes that none of these questions has.
    unasked: list[str]
    independence: Independence | None
    clusters: list[SilencedClass]
    # Of the committee's decisions. Free answers have no chance agreement to speak of.
    kappa: Bounded | None = None

    @property
    def recall_of_all(self) -> dict[str, Bounded | None]:
        """The recall of every class, which is None for one that was never asked."""
        return dict.fromkeys(self.unasked) | self.recall

    def estimates(self) -> dict[str, Bounded | None]:
        imagined = self.independence.vote if self.independence else None
        return {
            "constant": self.constant.accuracy,
            "vote_if_independent": imagined,
            "kappa": self.kappa,
        }


def controls_of(
    questions: pl.DataFrame, agents: pl.DataFrame | None, answers: pl.DataFrame
) -> ControlFigures:
    """Return the controls, from a row for each question and the tables of these names.

    Without `agents`, no independent ones are imagined.
    """
    choices, right = questions["choices"].to_list(), questions["answer"].to_list()
    wins, decisions = questions["discussion"].to_numpy(), questions["decision"].to_list()
    independence = None if agents is None else _if_independent(questions, agents)
    if not choices[0]:
        return ControlFigures(constant_of(right, wins, decisions), {}, [], independence, [])
    texts = [own[letters.index(letter)] for own, letter in zip(choices, right, strict=True)]
    are_classes = len({frozenset(own) for own in choices}) == 1
    if len({tuple(own) for own in choices}) == 1:
        right = texts
        decisions = [letter and choices[0][letters.index(letter)] for letter in decisions]
    elif len({*texts}) == 1:
        # One text is always right, so finding it among the letters is the whole task.
        texts, are_classes = right, False
    return ControlFigures(
        constant_of(right, wins, decisions, texts),
        recall_of(texts, wins) if are_classes else {},
        sorted({*choices[0]} - {*texts}) if are_classes else [],
        independence,
        _clusters(texts if are_classes else right, questions),
        _kappa_of_decisions(questions, answers, by_text=are_classes),
    )


def _if_independent(questions: pl.DataFrame, agents: pl.DataFrame) -> Independence | None:
    seats = agents.group_by("question", "agent").agg(pl.mean("single", "wrong"))
    seats = seats.sort("question", "agent")
    return vote_if_independent(
        seats["single"].to_numpy().reshape(len(questions), -1),
        seats["wrong"].to_numpy().reshape(len(questions), -1),
        questions["choices"].list.len().to_numpy().astype(np.int64),
        questions["vote"].to_numpy(),
    )


def _kappa_of_decisions(
    questions: pl.DataFrame, answers: pl.DataFrame, *, by_text: bool
) -> Bounded | None:
    """Return kappa of the last round's plurality, in which tied answers share the decision."""
    sitting, votes = ["question", "replica"], pl.col("votes")
    leaders = (
        answers.filter(pl.col("arm") == "discussion", pl.col("round") == pl.max("round"))
        .group_by(*sitting, "choice")
        .agg(votes=pl.col("choice").count())
        .filter(votes == votes.max().over(sitting))
        .with_columns(weight=1 / pl.len().over(sitting))
        .join(questions.select("question", "choices", "answer"), on="question")
        .sort(*sitting, "choice")
    )
    if by_text:
        places = pl.col("answer", "choice").replace_strict([*letters], range(len(letters)))
        leaders = leaders.with_columns(places).with_columns(
            pl.col("choices").list.get(pl.col(name)).alias(name) for name in ("answer", "choice")
        )
    gold, given = leaders["answer"].to_list(), leaders["choice"].to_list()
    return kappa(gold, given, leaders["question"].to_numpy(), leaders["weight"].to_numpy())


def _clusters(right: list[str], questions: pl.DataFrame) -> list[SilencedClass]:
    unusable = (questions["unusable"] / questions["replies"]).to_numpy()
    answers, clusters = sorted({*right}), []
    for answer in answers if len(answers) > 1 else ():
        here = np.array(right) == answer
        own, others = share(unusable[here], tests=len(answers)), float(unusable[~here].mean())
        if own and own.low > others + NOTABLE and own.value > 2 * others:
            clusters.append(SilencedClass(answer, own.value, others))
    return clusters
