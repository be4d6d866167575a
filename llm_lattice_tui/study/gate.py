"""Conditions on the figures of a committee or a vote log, for a gate in continuous integration."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from llm_lattice_tui.base.text import printable, quoted, suggestion
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.stats.shares import VERDICTS, Bounded

# The figures that a condition can bound, by what has them.
SHARED_FIGURES = (
    "single",
    "vote",
    "constant",
    "vote_if_independent",
    "unanimous",
    "wrong_when_unanimous",
    "error_correlation",
    "effective_size",
    "recall",
    "kappa",
    "early_stop",
)
COMMITTEE_FIGURES = (
    *SHARED_FIGURES,
    "greedy",
    "vote_same_cost",
    "reflection",
    "discussion",
    "gain_over_greedy",
    "gain_over_vote",
    "unanimous_before",
    "wrong_when_unanimous_before",
    "gives_in",
    "changes_alone",
    "is_corrected",
    "order_flips",
    "flipped",
    "J",
    "inertia",
)
PANEL_FIGURES = (*SHARED_FIGURES, "best_single", "gain_over_best_single")
# The figures that are no shares, so that a bound on them can lie beyond 1.
UNBOUNDED = ("effective_size", "J", "inertia")
_BOUND = re.compile(r"(\w+)(?:\.(.+?))? *([<>])=? *([-+]?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?) *(%?)")


@dataclass(frozen=True)
class Gated:
    """What a gate sees of one design of a committee, or of one vote log."""

    # As in "tickets at N = 5, T = 0.7".
    label: str
    verdict: str | None = None
    estimates: Mapping[str, Bounded | None] = field(default_factory=dict)
    recall: Mapping[str, Bounded | None] = field(default_factory=dict)
    # A sentence on why no condition can be met, as where the constant answer does as well.
    objection: str = ""


@dataclass(frozen=True)
class Requirement:
    """A verdict, or a bound that must hold at the unfavourable end of the 95% interval."""

    text: str
    # The figure that is bounded, or "" for a verdict.
    name: str = ""
    # The class whose recall is bounded, or "" for every class.
    of_class: str = ""
    above: bool = False
    bound: float = math.nan

    @classmethod
    def parse(cls, text: str, figures: tuple[str, ...] = COMMITTEE_FIGURES) -> "Requirement":
        text, flag = text.strip(), f"--require {quoted(text)}"
        if text.lower() in VERDICTS:
            return cls(text.lower())
        if not (found := _BOUND.fullmatch(text)):
            raise InputError(
                f"{flag}: give one of {', '.join(VERDICTS)}, or a bound in quotes, as in "
                "'wrong_when_unanimous<0.05'"
            )
        name, of_class, sign, number, per_cent = found.groups("")
        if name not in figures:
            advice = suggestion(name, figures) or f"; the figures are {', '.join(figures)}"
            raise InputError(f"{flag}: there is no figure {name}{advice}")
        if of_class and name != "recall":
            raise InputError(f"{flag}: only recall goes by class")
        bound = float(number) / (100 if per_cent else 1)
        if abs(bound) > 1 and name not in UNBOUNDED:
            raise InputError(f"{flag}: {name} is at most 1; write {bound / 100:g} or {bound:g}%")
        return cls(text, name, of_class, sign == ">", bound)

    def failure(self, gated: Gated) -> str:
        """Return why the figures do not meet this condition, or "" if they do."""
        if not self.name:
            if gated.verdict is None:
                return "questions without right answers get no verdict"
            return "" if gated.verdict == self.text else f"the verdict is {gated.verdict}"
        if self.name != "recall":
            return self._miss(self.name, gated.estimates.get(self.name))
        wanted = self.of_class.casefold()
        classes = [name for name in gated.recall if wanted in ("", name.casefold())]
        if not classes:
            return printable(
                f"no question has the class {wanted}" if wanted else "it has no classes"
            )
        misses = (self._miss(f"recall of {quoted(name)}", gated.recall[name]) for name in classes)
        return next(filter(None, misses), "")

    def _miss(self, name: str, estimate: Bounded | None) -> str:
        if not estimate:
            return f"these questions do not give {name}"
        if self.above and estimate.low <= self.bound:
            return f"{name} is {estimate.value:.3g}, and could be as low as {estimate.low:.3g}"
        if not self.above and estimate.high >= self.bound:
            return f"{name} is {estimate.value:.3g}, and could be as high as {estimate.high:.3g}"
        return ""
