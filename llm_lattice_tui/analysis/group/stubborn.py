"""What stubborn agents did to simulated groups. They always hold the second label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from llm_lattice_tui.analysis.answer import WINNING_SHARE, Answer, where
from llm_lattice_tui.analysis.group.tipping import Tipping
from llm_lattice_tui.analysis.group.tipping_words import chance_text, describe_tipping, from_paper
from llm_lattice_tui.text import counted, quoted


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
) -> Answer:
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
    return Answer([opening, count, *describe_tipping(tippings, labels)], next(winners, None))
