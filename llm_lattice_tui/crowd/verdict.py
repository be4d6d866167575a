"""The verdict on a policy, by what its agents would do, and the verdict in plain words."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import listed, quoted
from llm_lattice_tui.crowd.outcome import (
    FEW_AGENTS,
    Outcome,
    estimate,
    lasting_order,
    majority_gains,
    measures,
    outcome_columns,
    reach,
)
from llm_lattice_tui.stats.agreement import AGREED, agreement_words, majority, share_of
from llm_lattice_tui.stats.estimate import Estimate, columns

# A coupling or a field below this counts as none.
NEGLIGIBLE = 0.05
# Below this, it does not even move a large crowd.
NIL = 0.005
# A field favours a label when it is this many σ from zero, and above `NIL`.
FIELD_SIGMAS = 3
# Agents whose `agreement` is below this follow each other only weakly.
LEAST_AGREEMENT = 0.5
# With `majority_gains` this close to zero, agents agree by drift, as in the voter model. The
# weakest Ising agents who agree have 0.05.
LEAST_GAIN = 0.04
# A `lean` below this counts as none.
LEAST_LEAN = 0.01
# With a larger share of unusable replies, a bias must hold whichever label they meant.
MANY_UNUSABLE = 0.1
# In the order in which they are tested.
VERDICTS = {
    "unusable": "Too few replies hold a label to judge by.",
    "withheld": "Too many of their labels come late for log-probabilities to judge by.",
    "independent": "They neither follow each other nor prefer an answer.",
    "bias-dominated": "Their shared bias{towards} outweighs what the others say.",
    "contrarian": "They go against each other.",
    "weak": "They listen to each other, but only weakly{in_time}.",
    "copying": "They do little more than repeat one neighbour.",
    "amplified-bias": "They follow each other, but their shared bias picks {winner}.",
    "cooperative": "They agree, and their own opinions decide on what.",
    "undecided": "The errors leave the verdict between {between}.",
}
# The verdicts under which the bias picks the answer.
BIASED = {"bias-dominated", "amplified-bias"}

# What is left open for agents who follow some majorities and resist others.
BOTH_WAYS = ("contrarian", "weak", "amplified-bias", "cooperative")

# The lowest and the highest value within 2σ.
Range = tuple[float, float]
FAR_FROM_TANH = "the curve is far from a tanh, so the β or the bias of that fit is withheld"


@dataclass(frozen=True)
class Verdict:
    """What the agents of one policy would do. The default is that of an unusable policy."""

    # The verdicts that fit within 2σ, in the order of `VERDICTS`.
    possible: tuple[str, ...] = ("unusable",)
    # J̃ and h̃, or β and the bias of one fit, as they act under the protocol.
    coupling: Estimate | None = None
    field: Estimate | None = None
    outcome: Outcome | None = None
    # ⟨|m|⟩ in the long run, for more than a few agents.
    lasting: float | None = None
    # Whether the agents may lean to a label only because replies with the other were unusable.
    lean_may_be_loss: bool = False
    # Whether `field` is too loose a bound to tell what the agents would do without the coupling.
    field_is_loose: bool = False

    @property
    def name(self) -> str:
        return self.possible[0] if len(self.possible) == 1 else "undecided"

    def widened(self, others: Iterable[str]) -> "Verdict":
        """Return a copy in which these verdicts are possible too."""
        names = {*self.possible, *others}
        return replace(self, possible=tuple(name for name in VERDICTS if name in names))

    def may_be_misread(self, unusable: float) -> bool:
        """Return whether, with this share of unusable replies, its bias may be only their loss."""
        return BIASED.issuperset(self.possible) and unusable > MANY_UNUSABLE

    @property
    def slowly_agrees(self) -> bool:
        """Whether these are weak followers who come to agree all the same."""
        return self.name == "weak" and (self.lasting or 0) >= AGREED

    @property
    def winner(self) -> int | None:
        """The spin that the bias picks, +1 or −1, or None if it picks none."""
        if not (self.outcome and BIASED.issuperset(self.possible)):
            return None
        lean = self.outcome.lean
        if not lean.is_clear(2, 0):
            return None
        return 1 if lean.value > 0 else -1

    @property
    def favoured(self) -> int:
        """The spin that the agents clearly lean to, however slightly, or 0."""
        lean = self.outcome.lean if self.outcome else Estimate(0, 0)
        if not lean.is_clear(3, LEAST_LEAN):
            return 0
        return 1 if lean.value > 0 else -1

    def winning_label(self, labels: Sequence[str]) -> str | None:
        """Return the winner's label. `labels` are those of +1 and of −1."""
        return {1: labels[0], -1: labels[1], None: None}[self.winner]

    @property
    def ratio(self) -> Estimate | None:
        """The lattice paper's |h̃|/J̃."""
        return field_over_coupling(self.coupling, self.field)

    @property
    def deaf(self) -> bool:
        """Whether the agents surely do not follow each other at all."""
        return bool(self.coupling and is_nil(self.coupling))

    @property
    def has_partial_bias(self) -> bool:
        """Whether the agents lean to a label, but their bias may not outweigh all else."""
        return bool(self.favoured) and self.name != "bias-dominated"

    @property
    def agreement(self) -> float:
        return self.outcome.agreement.value if self.outcome else 0

    def unanimous_uncoupled(self, agents: int) -> float:
        """Return the probability that so many agree if they have this field, but no coupling."""
        p = (1 + math.tanh(self.field.value if self.field else 0)) / 2
        return p**agents + (1 - p) ** agents

    @property
    def margin(self) -> float:
        """How safely the agents cooperate or, if it is negative, how far they are from it."""
        if not (found := self.outcome):
            return -math.inf
        margin = min(
            found.agreement.value - LEAST_AGREEMENT, found.memory.value - abs(found.lean.value)
        )
        return margin if "cooperative" in self.possible else min(margin, 0)

    def sentence(self, labels: Sequence[str]) -> str:
        """Return the verdict in plain words. `labels` are those of +1 and of −1."""
        if self.possible == BOTH_WAYS and not self.coupling and self.outcome:
            return "They follow some majorities and resist others, so no one verdict fits."
        label = self.winning_label(labels)
        between = listed(self.possible)
        if label:
            between += f"; either way, the bias favours {quoted(label)}"
        elif "cooperative" not in self.possible:
            between += ", so it is not cooperative"
        in_time = ""
        if self.lasting and self.slowly_agrees:
            words = agreement_words(share_of(self.lasting))
            in_time = f": in time they {words}, with {majority(self.lasting)} at one label"
        return VERDICTS[self.name].format(
            in_time=in_time,
            towards=f" towards {quoted(label)}" if label else "",
            winner=quoted(label) if label else "the answer",
            between=between,
        )

    def clause(self, labels: Sequence[str], who: str = "the agents") -> str:
        """Return the sentence as it follows "At T = 1,": naming the agents, and with no stop."""
        first, _, rest = self.sentence(labels).removesuffix(".").partition(" ")
        opening = {"They": who, "Their": f"{who}'"}.get(first, first.lower())
        return f"{opening} {rest}"

    def document(self, labels: Sequence[str]) -> dict[str, Any]:
        """Return the verdict and the measures behind it as JSON data."""
        return {
            "verdict": self.name,
            "between": list(self.possible) if self.name == "undecided" else [],
            "winner": self.winning_label(labels),
            **outcome_columns(self.outcome),
            **columns("field_over_coupling", self.ratio),
        }


def shared_clause(
    verdicts: Sequence[Verdict], labels: Sequence[str], who: str = "the agents"
) -> str:
    """Return a clause that is true of all these verdicts of one name."""
    if len(clauses := {each.clause(labels, who) for each in verdicts}) == 1:
        return clauses.pop()
    # They differ in their winner, or in what they lie between.
    possible = (name for each in verdicts for name in each.possible)
    return Verdict(()).widened(possible).clause(labels, who)


def field_over_coupling(coupling: Estimate | None, field: Estimate | None) -> Estimate | None:
    """Return |h̃|/J̃, or None unless the coupling is 3σ above zero."""
    if not (coupling and field) or coupling.value <= max(1e-12, 3 * (coupling.err or 0)):
        return None
    value = abs(field.value) / coupling.value
    return Estimate(value, math.hypot(field.err or 0, value * (coupling.err or 0)) / coupling.value)


def is_nil(value: Estimate) -> bool:
    """Return whether a coupling or a field is too small to move a crowd, with its error."""
    return max(map(abs, within_two_sigma(value))) < NIL


def within_two_sigma(value: Estimate) -> Range:
    return value.value - 2 * (value.err or 0), value.value + 2 * (value.err or 0)


def decide(
    coupling: Estimate,
    field: Estimate,
    tables: Floats,
    *,
    force: Range = (math.inf, math.inf),
    copying: Range = (0, 0),
) -> Verdict:
    """Return the verdict on agents whose updates follow the first of `tables`.

    The other tables are as for `outcome.reach`. A group is weak if its `force` is at most 1. Agents
    copy if `copying`, the excess of one place over half the summed coupling, is positive.
    """
    found = measures(tables)
    outcome = Outcome(tables.shape[1], *map(estimate, found.T))
    lasting = lasting_order(tables[0]) if outcome.agents > FEW_AGENTS else None
    possible = possible_verdicts(coupling, field, found, majority_gains(tables), force, copying)
    return Verdict(possible, coupling, field, outcome, lasting)


def allowing_misreading(
    verdict: Verdict, policy: Policy, judge: Callable[[Policy], Verdict | None]
) -> Verdict:
    """Return the verdict, left open if its bias may only be replies that were lost from one label.

    `judge` gives the verdict on another policy.
    """
    unusable = float(policy.p_invalid.mean())
    may_be_misread = verdict.may_be_misread(unusable)
    if not (may_be_misread or (verdict.favoured and unusable > MANY_UNUSABLE)):
        return verdict
    if not (other := judge(policy.evened())):
        return replace(verdict, lean_may_be_loss=True)
    has_no_field = bool(other.field and not other.field.is_clear(FIELD_SIGMAS, NEGLIGIBLE))
    verdict = replace(verdict, lean_may_be_loss=has_no_field or other.favoured != verdict.favoured)
    return verdict.widened(other.possible) if may_be_misread else verdict


def possible_verdicts(
    coupling: Estimate,
    field: Estimate,
    found: Floats,
    gains: Floats,
    force: Range = (math.inf, math.inf),
    copying: Range = (0, 0),
) -> tuple[str, ...]:
    """Return the verdicts that fit within 2σ.

    `found` is as `outcome.measures` gives it, and `gains` as `outcome.majority_gains` does.
    """
    agreement, _, memory, lean = found.T
    bias_leads = reach(np.abs(lean) - memory)
    followers = set()
    for agrees, beta, excess, lead in product(reach(agreement), force, copying, bias_leads):
        if agrees < LEAST_AGREEMENT or beta <= 1:
            followers.add("weak")
        elif excess > 0:
            followers.add("copying")
        elif lead > 0:
            followers.add("amplified-bias")
        else:
            followers.update(_unbiased_followers(reach(gains)))
    possible = set[str]()
    for j, h in product(_extremes(coupling), _extremes(field)):
        possible.update(_verdicts_at(j, h, followers))
    return tuple(name for name in VERDICTS if name in possible)


def _unbiased_followers(gain: Range) -> Iterator[str]:
    """Yield the verdicts on agents who agree without a bias, by what their majority gains."""
    low, high = gain
    if low < -LEAST_GAIN:
        yield "weak"
    if low <= LEAST_GAIN and high >= -LEAST_GAIN:
        yield "copying"
    if high > LEAST_GAIN:
        yield "cooperative"


def _extremes(value: Estimate) -> list[float]:
    """Return the ends of the 2σ range, and its point nearest to zero."""
    low, high = within_two_sigma(value)
    return [low, high, min(max(0.0, low), high)]


def _verdicts_at(j: float, h: float, followers: set[str]) -> Iterator[str]:
    """Yield the verdicts at one coupling and field. `followers` are those if the coupling leads."""
    if max(abs(j), abs(h)) < NEGLIGIBLE:
        yield "independent"
        return
    # Saturated values are only bounds and tie easily, so a tie counts for both sides.
    if abs(h) >= abs(j):
        yield "bias-dominated"
    if abs(h) <= abs(j):
        yield from followers if j > 0 else ["contrarian"]
