"""`--target`: the accuracy that a deployed committee must reach on the decisions that it trusts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.errors import InputError

# A number from here on is in per cent even without the sign. A lower one may be a slip.
LEAST_PER_CENT = 10


@dataclass(frozen=True)
class Target:
    accuracy: float
    # The studies that are tried together. Each is one more chance to pass by luck.
    studies: int = 1

    def __str__(self) -> str:
        return f"{100 * self.accuracy:.10g}%"


def parse_target(given: str | float) -> float:
    """Return the accuracy that 0.95, 95 and "95%" stand for."""
    advice = "give an accuracy above 0 and below 1, as in 0.95 or 95%"
    if not (found := re.fullmatch(r"(\d+\.?\d*|\.\d+) *(%?)", str(given).strip())):
        raise InputError(f"the target {quoted(str(given))} is no accuracy; {advice}")
    number = float(found[1])
    is_per_cent = bool(found[2]) or number >= LEAST_PER_CENT
    accuracy = round(number / 100 if is_per_cent else number, 12)
    if accuracy == 1:
        raise InputError(f"no number of questions can confirm a target of 100%; {advice}")
    # 0.95% is a slip for 95% far more often than it is meant.
    if not 0 < accuracy < 1 or (is_per_cent and number < 1):
        raise InputError(f"the target {found[0]} is out of range; {advice}")
    return accuracy


def require_some_suited(obstacles: Sequence[str]) -> None:
    """Refuse a target if each of the studies has an obstacle, which is a clause or ""."""
    if obstacles and all(obstacles):
        raise InputError(f"no design can be recommended for a target: {obstacles[0]}")


def wrong_kind(name: str, kind: str) -> InputError:
    return InputError(f"a target is for committees, and {name} is a {kind}")
