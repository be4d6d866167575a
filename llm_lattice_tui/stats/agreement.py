"""The one scale of words for agreement, which verdicts, reports, screens and lessons all use.

The scale is on the order: 0 for an even split and 1 for unanimity, which with two labels is |m|.
Its functions take the share of the agents who hold the commonest label, leaving out the stubborn.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from llm_lattice_tui.base.text import percentage

# A crowd agrees from this order on: with two labels, three quarters hold one.
AGREED = 0.5
# By the least order that earns them, the words that follow "They". With two labels, the steps are
# at 100%, 95%, 75% and 60% of the agents.
SCALE = {
    1.0: "all agree",
    0.9: "nearly all agree",
    AGREED: "agree by a clear majority",
    0.2: "lean one way, but do not agree",
    0.0: "are split",
}
# In a run, each step lies at least this far above the order that so many agents have by chance.
BEYOND_CHANCE = 0.1
# With more agents than this, chance comes near no step.
SMALL_CROWD = 100
# A share that lies on a step must not fall below it by rounding.
_ROUNDING = 1e-9
# The labels of agents that have no words.
SPIN_LABELS = ("+1", "−1")


@dataclass(frozen=True)
class PlainAnswer:
    """Whether the agents agree, how much of that the coupling does, and who picks the label."""

    sentences: list[str]
    # The label that the crowd ends at.
    winner: str | None = None


def share_of(order: float, labels: int = 2) -> float:
    """Return the share of the agents who hold the commonest label, at this order."""
    return (1 + (labels - 1) * order) / labels


def majority(order: float, labels: int = 2) -> str:
    """Return that share as a percentage."""
    return percentage(share_of(order, labels))


def agrees(share: float, labels: int = 2) -> bool:
    """Return whether a crowd agrees, if this share of it holds the commonest label."""
    return share >= share_of(AGREED, labels) - _ROUNDING


@cache
def chance_order(agents: int, labels: int) -> float:
    """Return the mean order of so many agents who each draw one of the labels, evenly."""
    ways = np.array([1 / math.factorial(count) for count in range(agents + 1)])
    largest = 0.0
    for most in range(agents):
        # The chance that no label has over `most` agents is a coefficient of this polynomial.
        product = np.append(1.0, np.zeros(agents))
        for _ in range(labels):
            product = np.convolve(product, ways[: most + 1])[: agents + 1]
        largest += 1 - float(product[agents] / ways[agents]) / labels**agents
    return (labels * largest / agents - 1) / (labels - 1)


def least_order(step: float, agents: int, labels: int) -> float:
    """Return the mean order with which a run of so many free agents reaches a step of the scale."""
    if not step or agents > SMALL_CROWD:
        return step
    return min(1.0, max(step, chance_order(agents, labels) + BEYOND_CHANCE))


def agreement_words(share: float, labels: int = 2, agents: int | None = None) -> str:
    """Return the scale's words for this share, such as "nearly all agree".

    `agents` is the number of free agents, if the share is a run's mean and not that of one moment.
    """
    least = {step: least_order(step, agents, labels) if agents else step for step in SCALE}
    reached = [step for step in SCALE if share >= share_of(least[step], labels) - _ROUNDING]
    return SCALE[max(reached, default=0.0)]


def share_text(share: float, labels: int = 2) -> str:
    """Return a share in per cent, with a decimal where rounding would put it beyond a step."""
    rounded = round(share, 2)
    if rounded < 1 and agreement_words(rounded, labels) != agreement_words(share, labels):
        return f"{math.floor(1000 * share) / 10}%"
    return percentage(share)


def agreement_sentence(share: float, label: str, labels: int = 2, who: str = "They") -> str:
    """Return the words with their number, such as "They are split: 52% say yes."."""
    return f"{who} {agreement_words(share, labels)}: {share_text(share, labels)} say {label}."
