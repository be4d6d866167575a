"""What stubborn agents did to a group, and how many it takes, in plain words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from llm_lattice_tui.base.text import counted, percentage, quoted
from llm_lattice_tui.crowd.answer import WINNING_SHARE, where
from llm_lattice_tui.kinds.group.tipping import Share, Tipping
from llm_lattice_tui.stats.agreement import PlainAnswer

# The size at which the group paper compares models.
PAPER_SIZE = 50


def from_paper(size: int | None) -> tuple[int, int]:
    """Return a key that sorts sizes by their distance from the paper's."""
    return abs((size or 0) - PAPER_SIZE), size or 0


def share_text(share: Share) -> str:
    """Return a share as "22%", or with its 95% range as "22% (18–26)"."""
    value = _percent(share.value) + "%"
    lower, upper = map(_percent, share.bounds)
    if lower == upper:
        return value
    return f"{value} ({lower} or more)" if share.upper == math.inf else f"{value} ({lower}–{upper})"


def chance_text(chance: float) -> str:
    """Return a chance that the chain gives, which is never shown as certain."""
    return percentage(min(max(chance, 1e-6), 1 - 1e-6))


def _percent(share: float) -> str:
    if share == math.inf:
        return "over 50"
    return f"{100 * share:.1g}" if 0 < share < 0.01 else f"{100 * share:.0f}"


def describe_tipping(tippings: Sequence[Tipping], labels: Sequence[str]) -> list[str]:
    """Return what flips the group nearest to the paper's size, at the lowest temperature."""
    if not tippings:
        return []
    tipping = min(tippings, key=lambda each: (each.temperature or 0, from_paper(each.size)))
    at = f"N = {tipping.size:,}"
    if len({each.temperature for each in tippings}) > 1 and tipping.temperature is not None:
        at += f" and T = {tipping.temperature:.3g}"
    names = [quoted(label, 20) for label in labels]
    limit = f"within {counted(tipping.sweeps, 'sweep')}" if tipping.exact else "in the long run"
    first, second = tipping.shares
    if first == second:
        needs = f"either way {limit} takes {_agents(tipping, first)}"
    else:
        needs = (
            f"to {names[0]} {limit} takes {_agents(tipping, first)}, "
            f"and to {names[1]} {_agents(tipping, second)}"
        )
    rest = [_lasting(tipping, names), _large_group(tipping)]
    if first.lower is None:
        rest.append("The curve has no counts, so these have no error bars.")
    return [" ".join(filter(None, [f"At {at}, flipping a unanimous group {needs}.", *rest]))]


def agents_in_words(share: float, size: int) -> str:
    """Return the number of agents that a tipping share stands for."""
    return "over half" if share == math.inf else f"{round(share * size):,}"


def _agents(tipping: Tipping, share: Share) -> str:
    """Return the stubborn agents that a share stands for, with their range if it is uncertain."""
    lower, upper = share.bounds

    def number(value: float) -> str:
        if tipping.exact or value == math.inf:
            return agents_in_words(value, tipping.size)
        return f"{_percent(value)}%"

    unsure = [f"95% range {number(lower)} to {number(upper)}"] if lower != upper else []
    if share.value == math.inf:
        text = "more than half of it being stubborn"
    elif share.value == 0:
        text = "no stubborn agent"
    elif tipping.exact:
        text = counted(round(share.value * tipping.size), "stubborn agent")
        text += f", or {_percent(share.value)}%" if unsure else f" ({_percent(share.value)}%)"
    else:
        text = f"{number(share.value)} stubborn agents"
    return f"{text} ({unsure[0]})" if unsure else text


def _lasting(tipping: Tipping, names: Sequence[str]) -> str:
    """Return whether each flip that takes stubborn agents outlasts them."""
    sides = [side for side, share in enumerate(tipping.shares) if 0 < share.value < math.inf]
    if not sides:
        if all(share.value == 0 for share in tipping.shares):
            return "Its majority changes by chance, so no flip lasts."
        return ""
    fates = {
        True: "outlasts them",
        False: "fades once they are gone",
        None: "may or may not outlast them",
    }
    found = {side: fates[tipping.outlasts(side)] for side in sides}
    if len(found) == 2 and found[0] == found[1]:
        return f"The flip {found[0]}."
    clauses = ", and ".join(f"a flip to {names[side]} {fate}" for side, fate in found.items())
    return f"{clauses[0].upper()}{clauses[1:]}."


def _large_group(tipping: Tipping) -> str:
    if not tipping.exact or all(share.value == 0 for share in tipping.spinodals):
        return ""
    shares = " and ".join(dict.fromkeys(map(share_text, tipping.spinodals)))
    return f"A very large group with this curve needs {shares}."


@dataclass(frozen=True)
class Flips:
    """The runs with stubborn agents at one size and temperature."""

    size: int
    temperature: float
    stubborn: int
    runs: int
    # The runs in which more than half of the rest were at some time won over, and the chance of
    # that by the chain. Both are None unless the rest all start at the first label.
    flipped: int | None
    chance: float | None
    # The runs that ended with most of the rest at the first label, and at the second.
    ended: tuple[int, int]

    def row(self) -> dict[str, Any]:
        return {
            "stubborn": self.stubborn,
            "flipped": self.flipped,
            "flip_chance": self.chance,
            "ended_first": self.ended[0],
            "ended_second": self.ended[1],
        }


def answer(
    flips: Sequence[Flips],
    share: float,
    sweeps: int,
    tippings: Sequence[Tipping],
    labels: Sequence[str],
) -> PlainAnswer:
    """Return where the stubborn agents carried the group, and how many it takes."""
    theirs, limit = quoted(labels[1]), counted(sweeps, "sweep")
    shown = min(flips, key=lambda each: (each.temperature, from_paper(each.size)))
    grid = [(each.size, each.temperature) for each in flips]
    here = where([(shown.size, shown.temperature)], [(shown.size, shown.temperature)])
    stubborn = counted(shown.stubborn, "stubborn agent")
    if shown.flipped is None:
        carried = [2 * each.ended[1] > each.runs for each in flips]
        does = "end with most of the rest at that label"
        count = f"At {here}, with {stubborn}, {shown.ended[1]:,} of {shown.runs:,} runs end so."
    else:
        carried = [2 * (each.flipped or 0) > each.runs for each in flips]
        does = f"flip to that label within {limit}"
        chain = (
            "" if shown.chance is None else f" (by the exact chain, {chance_text(shown.chance)})"
        )
        count = (
            f"At {here}, with {stubborn}, more than half of the rest went over in "
            f"{shown.flipped:,} of {counted(shown.runs, 'run')}{chain}, and in "
            f"{shown.ended[1]:,} they were there at the end."
        )
    chosen = [place for place, was in zip(grid, carried, strict=True) if was]
    if not chosen:
        outcome = f"most groups do not {does} at {where(grid, grid)}"
    elif chosen == grid:
        outcome = f"most groups {does} at {where(grid, grid)}"
    else:
        others = where([place for place in grid if place not in chosen], grid)
        outcome = f"most groups {does} at {where(chosen, grid)}, but not at {others}"
    opening = f"With {100 * share:.3g}% of the agents stubborn at {theirs}, {outcome}."
    runs = sum(each.runs for each in flips)
    winners = (
        label
        for side, label in enumerate(labels)
        if sum(each.ended[side] for each in flips) >= WINNING_SHARE * runs
    )
    return PlainAnswer([opening, count, *describe_tipping(tippings, labels)], next(winners, None))
