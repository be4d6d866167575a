"""Choosing the cheapest design for a target on half of the questions, and confirming it.

The choosing half lines up the designs that have room to spare, from the safest to the cheapest.
The other half tests them in that order, and stops at the first that fails. Tests in a fixed
sequence share one chance of passing by luck (Angelopoulos and colleagues, "Learn then Test").
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base import seeds
from llm_lattice_tui.kinds.committee.deploy.candidates import Candidate, Tried
from llm_lattice_tui.stats.shares import CONFIDENCE, POWER, Bounded, share
from llm_lattice_tui.study.target import Target

# A design must trust this share of its decisions.
LEAST_ANSWERED = 0.5
# In standard errors: the room that a design needs, and the margin by which designs are ranked.
ROOM, SAFETY = 1, 2
# No advice is given to label more questions than this.
MOST_NEEDED = 1_000_000

Half = NDArray[np.bool_]


@dataclass(frozen=True)
class Tested:
    """A candidate's figures on the questions that did not choose it."""

    candidate: Candidate
    answered: Bounded
    accuracy: Bounded


@dataclass(frozen=True)
class Choice:
    """What the search for a design found."""

    target: Target
    questions: int
    recommended: Tested | None = None
    # The design that looked safest, if there is no recommendation.
    best: Tested | None = None
    # The questions that would likely confirm that one, if it seems to reach the target.
    needed: int | None = None


def confirming_half(questions: Sequence[int], seed: int) -> Half:
    """Return which questions confirm. A larger `--limit` leaves each question in its half."""
    order = sorted(range(len(questions)), key=lambda at: seeds.seed(seed, questions[at]))
    half = np.zeros(len(questions), dtype=bool)
    half[order[::2]] = True
    return half


def choose(tried: Iterable[Tried], confirms: Half, target: Target, constant: float = 0.0) -> Choice:
    """Return the cheapest design that is confirmed to reach the target.

    It must also be confirmed to beat `constant`, the accuracy of always giving one answer.
    """
    ladder, passed = _ladder(tried, ~confirms), {}
    for rank, each in ladder:
        if _floor(each, ~confirms, ROOM) < target.accuracy:
            break
        tested = _tested(each, confirms, target)
        if not tested or tested.accuracy.low < target.accuracy:
            break
        if tested.answered.value >= LEAST_ANSWERED and tested.accuracy.low > constant:
            passed[rank] = tested
    if passed or not ladder:
        return Choice(target, len(confirms), passed[min(passed)] if passed else None)
    _, safest = ladder[0]
    best = _tested(safest, confirms, target)
    is_promising = best and best.accuracy.value > target.accuracy
    needed = _questions_needed(safest, target) if is_promising else None
    return Choice(target, len(confirms), None, best, needed)


def cost_of(candidate: Candidate, *, priced: bool) -> tuple[float, float]:
    """Return what designs are ranked by: the price if all have one, and then the calls."""
    price = candidate.price if priced else None
    return price or 0.0, round(candidate.calls, 9)


def _ladder(tried: Iterable[Tried], half: Half) -> list[tuple[int, Tried]]:
    """Return the designs that are safer on this half than any cheaper one, the safest first.

    Each comes with its rank by cost. Of two that cost the same, the one that trusts more decisions
    counts as the cheaper.
    """
    if not half.any():
        return []
    willing = [each for each in tried if each.trusted[half].mean() >= LEAST_ANSWERED]
    priced = all(each.candidate.price is not None for each in willing)
    willing.sort(
        key=lambda each: (cost_of(each.candidate, priced=priced), -each.trusted[half].sum())
    )
    ladder, safest = [], -1.0
    # One that barely trusts enough may not do so on the other half, and so displaces no other.
    surely_enough = LEAST_ANSWERED + SAFETY * 0.5 / math.sqrt(half.sum())
    for rank, each in enumerate(willing):
        if (floor := _floor(each, half, SAFETY)) > safest:
            ladder.append((rank, each))
            if each.trusted[half].mean() >= surely_enough:
                safest = floor
    return sorted(ladder, key=lambda rung: -_floor(rung[1], half, SAFETY))


def _floor(tried: Tried, half: Half, sigmas: float) -> float:
    """Return Wilson's lower bound on the accuracy. It only ranks, and so need not be exact."""
    right, count = float(tried.right[half].sum()), float(tried.trusted[half].sum())
    spread = sigmas * math.sqrt(max(0.0, right * (count - right)) / count + sigmas**2 / 4)
    return (right + sigmas**2 / 2 - spread) / (count + sigmas**2)


def _tested(tried: Tried, half: Half, target: Target) -> Tested | None:
    answered = share(tried.trusted[half])
    accuracy = share(tried.right[half], tried.trusted[half], tests=target.studies)
    return Tested(tried.candidate, answered, accuracy) if answered and accuracy else None


def _tail(target: Target) -> float:
    return (1 - CONFIDENCE) / 2 / target.studies


def fewest_questions(target: Target) -> int:
    """Return how many questions confirm the target if all are trusted, and none is wrong."""
    return 2 * math.ceil(math.log(_tail(target)) / math.log(target.accuracy))


def _questions_needed(tried: Tried, target: Target) -> int | None:
    """Return how many questions would confirm a design four times in five, if it stays as good."""
    from scipy.stats import binom

    # Half an imagined mistake keeps a few questions without any from promising too much.
    trusted = float(tried.trusted.sum())
    errs, answered = 1 - (tried.right.sum() + 0.5) / (trusted + 1), tried.trusted.mean()
    if answered < LEAST_ANSWERED:
        return None
    questions = max(len(tried.trusted), fewest_questions(target))
    while (questions := 10 * math.ceil(1.05 * questions / 10)) <= MOST_NEEDED:
        count = int(questions * answered / 2)
        allowed = binom.ppf(_tail(target), count, 1 - target.accuracy) - 1
        if binom.cdf(allowed, count, errs) >= POWER:
            return questions
    return None
