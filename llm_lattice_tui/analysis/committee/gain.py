"""What a gain in accuracy shows, and how many questions would settle one that shows nothing."""

import math
from statistics import NormalDist
from typing import Literal, get_args

from llm_lattice_tui.analysis.committee.shares import CONFIDENCE, Bounded

# Accuracies that surely differ by less than this are the same.
SAME = 0.02
Verdict = Literal["better", "worse", "same", "undecided"]
VERDICTS = get_args(Verdict)


def verdict_of(gain: Bounded, rivals: int = 1) -> Verdict:
    """Return what a gain over the best of so many rivals shows.

    The best of several is partly the luckiest, so a loss must pass Bonferroni's wider interval.
    """
    tail, normal = (1 - CONFIDENCE) / 2, NormalDist()
    widening = normal.inv_cdf(tail / rivals) / normal.inv_cdf(tail)
    if gain.low > 0:
        return "better"
    if gain.value + widening * (gain.high - gain.value) < 0:
        return "worse"
    return "same" if max(-gain.low, gain.high) < SAME else "undecided"


def questions_needed(gain: Bounded, questions: int) -> int | None:
    """Return about how many questions would settle an undecided gain, if it stays as it is."""
    if verdict_of(gain) != "undecided":
        return None
    reach = (gain.high - gain.low) / 2
    # The interval must clear 0, or else fit inside ±SAME.
    wanted = max(abs(gain.value), SAME - abs(gain.value))
    # Its width falls as 1/√n where the questions differ, and as 1/n where they do not.
    unseen = min(reach, 1.96 / (questions + 1))
    scatter = math.sqrt(reach**2 - unseen**2)
    times = (scatter**2 + math.hypot(scatter**2, 2 * wanted * unseen)) / (2 * wanted**2)
    return int(float(f"{max(1.2, times) * questions:.2g}"))
