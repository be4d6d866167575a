"""What a few agents change in a network: the one test, and every sentence that rests on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import counted, listed, quoted
from llm_lattice_tui.crowd.answer import WINNING_SHARE, beyond_chance
from llm_lattice_tui.crowd.ended import are_alike, shares_text
from llm_lattice_tui.stats.agreement import agrees
from llm_lattice_tui.stats.estimate import Estimate, mean_over_replicas

# A difference between two seatings counts from so many σ, and from this share of the agents.
SIGMAS, SMALLEST_EFFECT = 3, 0.02
# There is no difference if all within 2σ is smaller than this share.
NO_EFFECT = 0.05

Finding = Literal["carried", "moved", "unsure", "none"]
# Of several temperatures, a sentence is about the one whose finding comes first.
FINDINGS: tuple[Finding, ...] = ("carried", "moved", "unsure", "none")


@dataclass(frozen=True)
class SeatingEffect:
    """Each replica's share of the free agents at one label: as seated, and in another seating."""

    temperature: float
    label: int
    labels: int
    ours: Floats
    theirs: Floats
    # In the other seating, neither the rule nor the start tells the labels apart.
    symmetric: bool = False
    # No agent follows another, so no seating can matter to one.
    deaf: bool = False

    @property
    def share(self) -> Estimate:
        return mean_over_replicas(self.ours)

    @property
    def otherwise(self) -> Estimate:
        return mean_over_replicas(self.theirs)

    @property
    def change(self) -> Estimate:
        """The gain in the label's share. By symmetry, it is even in the other seating."""
        return mean_over_replicas(self.ours - (1 / self.labels if self.symmetric else self.theirs))

    def wins(self, shares: Floats) -> int:
        """Return the number of runs that agree on the label."""
        return sum(agrees(share, self.labels) for share in shares)

    @cached_property
    def finding(self) -> Finding:
        if self.deaf:
            return "none"
        change, runs, wins = self.change, len(self.ours), self.wins(self.ours)
        if change.noise is None:
            return "unsure"
        if self.symmetric and wins:
            # Runs that all fall on one side by luck have no scatter, so they are counted.
            clear = beyond_chance(wins, runs, self.labels, expected=True)
            clear |= wins < runs and change.is_clear(SIGMAS, SMALLEST_EFFECT)
        else:
            clear = change.is_clear(SIGMAS, SMALLEST_EFFECT)
        if not clear:
            return "none" if abs(change.value) + 2 * change.noise < NO_EFFECT else "unsure"
        anyway = not self.symmetric and self.wins(self.theirs) >= WINNING_SHARE * runs
        return "carried" if wins >= WINNING_SHARE * runs and not anyway else "moved"

    def text(self, shares: Floats, whose: str) -> str:
        """Return some runs' shares, and where those differ much, how many agree on the label."""
        text = f"{shares_text(shares.tolist())} {whose}"
        if are_alike(shares.tolist()):
            return text
        return f"{text} ({self.wins(shares):,} of {counted(len(shares), 'run')} agree on it)"


def clearest(effects: Sequence[SeatingEffect]) -> SeatingEffect:
    return min(effects, key=lambda each: (FINDINGS.index(each.finding), -abs(each.change.value)))


def describe_stubborn(
    count: int,
    without: Sequence[SeatingEffect],
    at_random: Sequence[SeatingEffect],
    labels: Sequence[str],
) -> str:
    """Return whether the stubborn carry the crowd, where their effect is the clearest."""
    effect = clearest(without)
    who = f"{count:,} stubborn agents" if count > 1 else "one stubborn agent"
    who += " on the hubs" if at_random else ""
    always = " every run" if effect.wins(effect.ours) > effect.wins(effect.theirs) else ""
    claim = {
        "carried": f"The {who} carried the crowd",
        "moved": f"The {who} moved the crowd, but did not decide{always}",
        "unsure": f"These runs cannot tell what the {who} changed (raise run.replicas)",
        "none": f"The {who} made no difference to the others in these runs",
    }[effect.finding]
    if effect.finding == "moved" and effect.change.value < 0:
        claim = f"The {who} drove the others away from {quoted(labels[effect.label])}"
    if effect.deaf:
        claim = f"The {who} changed nothing, since no agent follows another"
    others = [effect.text(effect.theirs, "without them")]
    if effect.symmetric and effect.finding != "none":
        others = ["an even chance for each label without them"]
    others += [
        each.text(each.theirs, "if they sit at random")
        for each in at_random
        if each.temperature == effect.temperature
    ]
    held = effect.text(effect.ours, f"of the others hold {quoted(labels[effect.label])}")
    return f"{claim}: at T = {effect.temperature:.3g}, {held}, against {listed(others)}."


def describe_hubs(member: str, at_random: Sequence[SeatingEffect], labels: Sequence[str]) -> str:
    """Return what the first member's place on the hubs changes for the commonest label."""
    commonest = {e.temperature: e for e in sorted(at_random, key=lambda each: each.share.value)}
    effect, name = clearest([*commonest.values()]), quoted(member)
    moves = "adds to the majority" if effect.change.value > 0 else "weakens the majority"
    claim = {
        "carried": f"On the hubs, {name} carries the crowd",
        "moved": f"On the hubs, {name} {moves}",
        "unsure": f"These runs cannot tell whether it matters that {name} sits on the hubs",
        "none": f"In these runs it makes no difference that {name} sits on the hubs",
    }[effect.finding]
    held = effect.text(effect.ours, f"hold {quoted(labels[effect.label])}")
    otherwise = effect.text(effect.theirs, "if all sit at random")
    return f"{claim}: at T = {effect.temperature:.3g}, {held}, against {otherwise}."
