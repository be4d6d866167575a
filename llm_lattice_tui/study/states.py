"""What a scan follows of a study, where its crowd changes sides, and where its start decides."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from llm_lattice_tui.stats.estimate import Estimate

# A crowd is on one side if its lean is this many σ from zero.
SIDE_SIGMAS = 3
# A switch is given only if runs that pick their sides by coin flips would fake it less often.
CHANCE = 0.05


@dataclass(frozen=True)
class State:
    """What the runs at one size and temperature did, in terms that every scan shares."""

    # By name: "lean", "order", "chi" and "accuracy", as far as the kind and the data have them.
    measures: dict[str, Estimate]
    runs: int = 0
    # The runs that leaned to the first label.
    runs_at_first: int = 0
    # The shortest and the longest run.
    sweeps: tuple[int, int] = (0, 0)
    # The runs in which the crowd agreed on a label.
    agreed: int = 0

    @property
    def side(self) -> int:
        """+1 if the crowd clearly leans to the first label, −1 if away from it, and else 0."""
        lean = self.measures.get("lean")
        if not lean or lean.err is None or abs(lean.value) <= SIDE_SIGMAS * lean.err + 1e-9:
            return 0
        return 1 if lean.value > 0 else -1


@dataclass(frozen=True)
class Switch:
    """Where the lean crosses zero, between the nearest values at which it has a clear side."""

    value: float
    lower: float
    upper: float


def changes_of_side(states: Sequence[State]) -> list[tuple[int, int]]:
    """Return the pairs of indices between which the crowd goes from one side to the other."""
    clear = [index for index, state in enumerate(states) if state.side]
    return [(a, b) for a, b in pairwise(clear) if states[a].side != states[b].side]


def find_switch(values: Sequence[float], states: Sequence[State]) -> Switch | None:
    """Return the switch along ascending values, if there is just one and it is beyond chance."""
    changes = changes_of_side(states)
    if len(changes) != 1:
        return None
    ((low, high),) = changes
    if _chance_of(states[: low + 1], states[high:]) * (len(states) - 1) > CHANCE:
        return None
    points = [(values[i], states[i].measures["lean"].value) for i in range(low, high + 1)]
    zeros = [
        x0 + (x1 - x0) * y0 / (y0 - y1)
        for (x0, y0), (x1, y1) in pairwise(points)
        if y0 * y1 <= 0 and y0 != y1
    ]
    return Switch((min(zeros) + max(zeros)) / 2, values[low], values[high])


def _chance_of(below: Sequence[State], above: Sequence[State]) -> float:
    """Return Fisher's two-sided p for the sides of the runs below and above a switch.

    Ordered runs from a random start can all fall on one side by luck. Their scatter is then tiny,
    so the error of the lean cannot tell luck from a cause.
    """
    runs = [sum(state.runs for state in part) for part in (below, above)]
    first = [sum(state.runs_at_first for state in part) for part in (below, above)]

    def log_ways(count: int, chosen: int) -> float:
        return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)

    total = sum(first)
    odds = {
        n: math.exp(
            log_ways(runs[0], n) + log_ways(runs[1], total - n) - log_ways(sum(runs), total)
        )
        for n in range(max(0, total - runs[1]), min(runs[0], total) + 1)
    }
    return sum(each for each in odds.values() if each <= odds[first[0]] * (1 + 1e-7))


def start_decides(from_first: State, from_second: State) -> bool:
    """Return whether the crowd stays on the side of its start, from either of the two."""
    return from_first.side > 0 > from_second.side and all(
        each.sweeps[0] for each in (from_first, from_second)
    )


# By (size, temperature).
States = dict[tuple[int, float], State]
