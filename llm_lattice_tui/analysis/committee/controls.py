"""What a committee's accuracy must be set against before it can be believed."""

from dataclasses import dataclass
from string import ascii_uppercase as letters

import numpy as np
import polars as pl

from llm_lattice_tui.analysis.committee.constant import Constant, constant_of, recall_of
from llm_lattice_tui.analysis.committee.independence import Independence, vote_if_independent
from llm_lattice_tui.analysis.committee.shares import Bounded, share

# A smaller excess of unusable replies is not worth a sentence.
NOTABLE = 0.02


@dataclass(frozen=True)
class Cluster:
    """A right answer whose questions get clearly more unusable replies than the others."""

    answer: str
    unusable: float
    elsewhere: float


@dataclass(frozen=True)
class Controls:
    constant: Constant
    # The committee's accuracy by class. It is empty unless all questions have the same choices.
    recall: dict[str, Bounded]
    # The classes that none of these questions has.
    unasked: list[str]
    independence: Independence | None
    clusters: list[Cluster]

    @property
    def recall_of_all(self) -> dict[str, Bounded | None]:
        """The recall of every class, which is None for one that was never asked."""
        return dict.fromkeys(self.unasked) | self.recall

    def estimates(self) -> dict[str, Bounded | None]:
        imagined = self.independence.vote if self.independence else None
        return {"constant": self.constant.accuracy, "vote_if_independent": imagined}


def controls_of(questions: pl.DataFrame, agents: pl.DataFrame) -> Controls:
    """Return the controls, from a row for each question and the table of the agents."""
    choices, right = questions["choices"].to_list(), questions["answer"].to_list()
    texts = [own[letters.index(letter)] for own, letter in zip(choices, right, strict=True)]
    wins, decisions = questions["discussion"].to_numpy(), questions["decision"].to_list()
    are_classes = len({frozenset(own) for own in choices}) == 1
    if len({tuple(own) for own in choices}) == 1:
        right = texts
        decisions = [letter and choices[0][letters.index(letter)] for letter in decisions]
    elif len({*texts}) == 1:
        # One text is always right, so finding it among the letters is the whole task.
        texts, are_classes = right, False
    seats = agents.group_by("question", "agent").agg(pl.mean("single", "wrong"))
    seats = seats.sort("question", "agent")
    independence = vote_if_independent(
        seats["single"].to_numpy().reshape(len(questions), -1),
        seats["wrong"].to_numpy().reshape(len(questions), -1),
        np.array([len(own) for own in choices]),
        questions["vote"].to_numpy(),
    )
    return Controls(
        constant_of(right, wins, decisions, texts),
        recall_of(texts, wins) if are_classes else {},
        sorted({*choices[0]} - {*texts}) if are_classes else [],
        independence,
        _clusters(texts if are_classes else right, questions),
    )


def _clusters(right: list[str], questions: pl.DataFrame) -> list[Cluster]:
    unusable = (questions["unusable"] / questions["replies"]).to_numpy()
    answers, clusters = sorted({*right}), []
    for answer in answers if len(answers) > 1 else ():
        here = np.array(right) == answer
        own, others = share(unusable[here], tests=len(answers)), float(unusable[~here].mean())
        if own and own.low > others + NOTABLE and own.value > 2 * others:
            clusters.append(Cluster(answer, own.value, others))
    return clusters
