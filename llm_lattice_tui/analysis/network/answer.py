"""Who picks the answer in a network, and whether a few agents carry it, in plain words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.analysis.answer import CONVINCING_RUNS, WINNING_SHARE, Answer, start_kept
from llm_lattice_tui.analysis.estimate import Estimate, mean_over_replicas
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.network.crowd import order_of
from llm_lattice_tui.text import listed, percentage, quoted

# A difference between two seatings counts from so many σ, and from this share of the agents.
SIGMAS, SMALLEST_EFFECT = 3, 0.02
# A few agents carry the crowd if this share of the others holds their label because of them.
CARRIED = 2 / 3
# Members follow equally if their summed J̃ differ by less than this share.
ALIKE = 0.02
UNCOUPLED_DRAWS = 400


def uncoupled_order(shares: Sequence[Floats], agents: Sequence[int]) -> float:
    """Return the mean order of independent agents, given each group's shares and its size."""
    rng = np.random.default_rng(0)
    groups = zip(agents, shares, strict=True)
    tallies = np.sum([rng.multinomial(n, each, UNCOUPLED_DRAWS) for n, each in groups], axis=0)
    return float(order_of(tallies / sum(agents)).mean())


def who_picks(
    endings: Sequence[int],
    labels: Sequence[str],
    pushes: Mapping[int, str] | None,
    start: int | None,
) -> Answer:
    """Return which label the runs that agree ended at, and why.

    `pushes` names what favours a label, and is None where that is unknown. `start` is the label
    that everyone began with, if any.
    """
    counts = Counter(endings)
    top, most = counts.most_common(1)[0]
    parts = [f"{counts[index]:,} at {quoted(label)}" for index, label in enumerate(labels)]
    tally = f"of the runs that agree, {listed(parts).replace(' at ', ' ended at ', 1)}"
    label = quoted(labels[top])
    wins = most >= WINNING_SHARE * len(endings)
    if wins and top == start:
        return start_kept(most, len(endings), labels[top], favoured=top in (pushes or {}))
    count = f"{most:,} of the {len(endings):,} runs that agree ended there"
    if wins and pushes and top in pushes:
        return Answer([f"{pushes[top]} {label}: {count}."], labels[top])
    if wins and (pushes != {} or len(endings) >= CONVINCING_RUNS):
        return Answer([f"The crowd ends at {label}: {count}."], labels[top])
    if pushes == {} and top == start:
        return Answer([f"No label is favoured, except that all started at {label}: {tally}."])
    if pushes == {}:
        return Answer([f"No label is favoured, so chance picks the answer: {tally}."])
    return Answer([f"No label wins every time: {tally}."])


class Effect(NamedTuple):
    """The share of the free agents at one label: as the study seats them, and otherwise."""

    temperature: float
    label: int
    share: Estimate
    otherwise: Estimate
    change: Estimate

    @classmethod
    def of(cls, temperature: float, label: int, ours: Floats, theirs: Floats) -> "Effect":
        """Return the effect from the shares of the same replicas under two seatings."""
        return cls(temperature, label, *map(mean_over_replicas, (ours, theirs, ours - theirs)))

    @property
    def margin(self) -> float:
        """The size of the change, less its uncertainty. The effect is clear if this is above 0."""
        if self.change.noise is None:
            return -1
        return abs(self.change.value) - max(SIGMAS * self.change.noise, SMALLEST_EFFECT)


def describe_stubborn(
    count: int, without: Sequence[Effect], at_random: Sequence[Effect], labels: Sequence[str]
) -> str:
    """Return whether the stubborn carry the crowd, where their effect is the clearest."""
    effect = max(without, key=lambda each: each.margin)
    who = f"The {count:,} stubborn agents" if count > 1 else "The one stubborn agent"
    who += " on the hubs" if at_random else ""
    if effect.margin <= 0:
        claim = "made no clear difference"
    elif effect.share.value >= CARRIED and effect.otherwise.value < CARRIED:
        claim = "carried the crowd"
    else:
        claim = "moved the crowd, but did not decide"
    others = [f"{percentage(effect.otherwise.value)} without them"]
    others += [
        f"{percentage(each.otherwise.value)} if they sit at random"
        for each in at_random
        if each.temperature == effect.temperature
    ]
    return (
        f"{who} {claim}: at T = {effect.temperature:.3g}, {percentage(effect.share.value)} of "
        f"the others hold {quoted(labels[effect.label])}, against {listed(others)}."
    )


def describe_hubs(member: str, at_random: Sequence[Effect], labels: Sequence[str]) -> str:
    """Return what the first member's place on the hubs changes for the commonest label."""
    commonest = {e.temperature: e for e in sorted(at_random, key=lambda each: each.share.value)}
    effect = max(commonest.values(), key=lambda each: each.margin)
    if effect.margin <= 0:
        return f"It makes no clear difference that {quoted(member)} sits on the hubs."
    claim = "adds to the majority" if effect.change.value > 0 else "weakens the majority"
    if effect.share.value >= CARRIED > effect.otherwise.value:
        claim = "carries the crowd"
    return (
        f"On the hubs, {quoted(member)} {claim}: at T = {effect.temperature:.3g}, "
        f"{percentage(effect.share.value)} hold {quoted(labels[effect.label])}, against "
        f"{percentage(effect.otherwise.value)} if all sit at random."
    )


def describe_following(pulls: Mapping[str, Mapping[str, float]], temperature: float) -> str:
    """Return who follows most and least, from the summed J̃ by follower and by whom it sees."""
    totals = {name: sum(own.values()) for name, own in pulls.items()}
    most, least = max(totals, key=totals.__getitem__), min(totals, key=totals.__getitem__)
    if totals[most] <= 0:
        return f"At T = {temperature:.3g}, no member follows its neighbours."
    if totals[most] - totals[least] < ALIKE * totals[most]:
        return (
            f"At T = {temperature:.3g}, all members follow their neighbours about equally (their "
            f"J̃ add up to {totals[most]:.2f})."
        )
    leader = max(pulls[most], key=pulls[most].__getitem__)
    whom = "its own kind" if leader == most else quoted(leader)
    return (
        f"At T = {temperature:.3g}, {quoted(most)} follows its neighbours most (their J̃ add up to "
        f"{totals[most]:.2f}), and {percentage(pulls[most][leader] / totals[most])} of that pull "
        f"comes from {whom}; {quoted(least)} follows least ({totals[least]:z.2f})."
    )
