"""Conditions on a committee's figures, for a gate in continuous integration."""

import math
import re
from dataclasses import dataclass

from llm_lattice_tui.analysis.committee.gain import VERDICTS
from llm_lattice_tui.analysis.committee.summary import ESTIMATES, Summary
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.text import quoted, suggestion

# The estimates that are no shares, so that a bound on them can lie beyond 1.
UNBOUNDED = ("effective_size", "J", "inertia")
_BOUND = re.compile(r"(\w+) *([<>])=? *([-+]?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?) *(%?)")


@dataclass(frozen=True)
class Requirement:
    """A verdict, or a bound that must hold at the unfavourable end of the 95% interval."""

    text: str
    # The estimate that is bounded, or "" for a verdict.
    name: str = ""
    above: bool = False
    bound: float = math.nan

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        text, flag = text.strip(), f"--require {quoted(text)}"
        if text.lower() in VERDICTS:
            return cls(text.lower())
        if not (found := _BOUND.fullmatch(text)):
            raise InputError(
                f"{flag}: give one of {', '.join(VERDICTS)}, or a bound in quotes, as in "
                "'wrong_when_unanimous<0.05'"
            )
        name, sign, number, per_cent = found.groups()
        if name not in ESTIMATES:
            advice = suggestion(name, ESTIMATES) or f"; the figures are {', '.join(ESTIMATES)}"
            raise InputError(f"{flag}: there is no figure {name}{advice}")
        bound = float(number) / (100 if per_cent else 1)
        if abs(bound) > 1 and name not in UNBOUNDED:
            raise InputError(f"{flag}: {name} is at most 1; write {bound / 100:g} or {bound:g}%")
        return cls(text, name, sign == ">", bound)

    def failure(self, summary: Summary) -> str:
        """Return why the committee does not meet this, or "" if it does."""
        if not self.name:
            if summary.verdict is None:
                return "questions without right answers get no verdict"
            return "" if summary.verdict == self.text else f"the verdict is {summary.verdict}"
        if not (estimate := summary.estimates[self.name]):
            return f"these questions do not give {self.name}"
        end = estimate.low if self.above else estimate.high
        if end > self.bound if self.above else end < self.bound:
            return ""
        side = "low" if self.above else "high"
        return f"{self.name} is {estimate.value:.3g}, and could be as {side} as {end:.3g}"
