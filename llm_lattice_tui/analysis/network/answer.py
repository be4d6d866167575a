"""Who picks the answer in a network, and who follows whom, in plain words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from llm_lattice_tui.analysis.answer import WINNING_SHARE, Answer, beyond_chance, start_kept
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.network.crowd import order_of
from llm_lattice_tui.text import listed, percentage, quoted

# Members follow equally if their summed J̃ differ by less than this share.
ALIKE = 0.02
UNCOUPLED_DRAWS = 4000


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
        favoured = top in (pushes or {})
        return start_kept(most, len(endings), labels[top], favoured=favoured, labels=len(labels))
    count = f"{most:,} of the {len(endings):,} runs that agree ended there"
    chance = partial(beyond_chance, most, len(endings), len(labels))
    if wins and pushes and top in pushes and chance(expected=True):
        return Answer([f"{pushes[top]} {label}: {count}."], labels[top])
    uneven = chance(expected=False)
    if wins and (pushes != {} or uneven):
        why = "" if uneven or chance(expected=True) else ", in too few runs to say why"
        return Answer([f"The crowd ends at {label}{why}: {count}."], labels[top])
    if pushes == {} and top == start:
        return Answer([f"No label is favoured, except that all started at {label}: {tally}."])
    if pushes == {} and not uneven:
        return Answer([f"No label is favoured, so chance picks the answer: {tally}."])
    return Answer([f"No label wins every time: {tally}."])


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
