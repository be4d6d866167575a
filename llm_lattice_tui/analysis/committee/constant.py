"""The control for any accuracy: giving one answer to every question, without reading it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from llm_lattice_tui.analysis.committee.shares import CONFIDENCE, Bounded, difference, share
from llm_lattice_tui.arrays import Floats

SHUFFLES = 999

# "no-better": right no more often than the constant. "unclear": ahead, but perhaps by luck.
Standing = Literal["no-better", "unclear", "beaten"]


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
