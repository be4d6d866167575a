"""How many right decisions liars turn, by their own votes and by their pull on the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import counted, listed, percentage
from llm_lattice_tui.kinds.committee.scoring.ranges import interval, ranged, upper_end
from llm_lattice_tui.stats.shares import Bounded, difference, share

# With less than this share of one question right, there is nothing to turn.
FEWEST_RIGHT = 0.01


@dataclass(frozen=True)
class Liars:
    """The shares are of the honest committee's right decisions, and None if it made none."""

    count: int
    # The accuracy of the committee with members in the liars' seats.
    without_liars: Bounded
    flipped: Bounded | None
    # The two parts of `flipped`.
    flipped_by_votes: Bounded | None
    flipped_by_persuasion: Bounded | None

    def estimates(self) -> dict[str, Bounded | None]:
        return {name: found for name, found in vars(self).items() if name != "count"}


def liars_of(questions: pl.DataFrame, count: int) -> Liars | None:
    """Return what so many liars do, from a row for each question, or None if there are none.

    A live agent answers anew to each prompt, so that some decisions turn either way by mere
    chance. The loss is therefore taken net, and that chance cancels.
    """
    if not count:
        return None
    honest, unheard, heard = questions["without_liars", "liars_unheard", "discussion"].to_numpy().T
    accuracy = share(honest)
    assert accuracy, "there is a question"

    def lost(before: Floats, after: Floats, least: float) -> Bounded | None:
        if honest.sum() < FEWEST_RIGHT or not (loss := difference(before, after)):
            return None
        value, low, high = (
            min(1.0, max(least, each / accuracy.value))
            for each in (loss.value, loss.low, loss.high)
        )
        return Bounded(value, (loss.noise or 0) / accuracy.value, low=low, high=high)

    return Liars(
        count, accuracy, lost(honest, heard, 0), lost(honest, unheard, 0), lost(unheard, heard, -1)
    )


def describe_liars(liars: Liars | None, size: int, accuracy: Bounded | None, rounds: int) -> str:
    """Return how many right decisions the liars turn, and how much of that is persuasion."""
    if not (liars and accuracy):
        return ""
    flipped, by_votes, pull = liars.flipped, liars.flipped_by_votes, liars.flipped_by_persuasion
    if not (flipped and by_votes and pull):
        return "Even without its liars the committee is never right, so they have nothing to turn."
    turning = (
        f"{counted(liars.count, 'liar')} of {size} turn{'s' * (liars.count == 1)} "
        f"{percentage(flipped.value)} of the right decisions ({interval(flipped)}): an honest "
        f"committee is right {percentage(liars.without_liars.value)} of the time, and this one "
        f"{percentage(accuracy.value)}."
    )
    if not rounds:
        return f"{turning} With no discussion, none of that is persuasion."
    votes = f"Lying votes that nobody heard would turn {percentage(by_votes.value)}"
    if pull.low > 0:
        return f"{turning} {votes}, and persuasion turns {percentage(pull.value)} more."
    if pull.high < 0:
        return f"{turning} {votes}: the others do better for having heard the lies."
    return f"{turning} {votes}. No persuasion is shown, though it could add {upper_end(pull)}."


def liars_needed(tried: Sequence[Liars], size: int) -> str:
    """Return how many liars turn half of the right decisions, from designs that differ in them."""
    flipped = {each.count: each.flipped for each in tried if each.flipped}
    if not flipped:
        return ""
    # Only a count whose interval lies on one side of a half bounds the answer.
    enough = min((count for count, found in flipped.items() if found.low >= 0.5), default=0)
    too_few = [n for n, found in flipped.items() if found.high < 0.5 and not 0 < enough < n]
    least = max(too_few, default=0) + 1
    if not enough:
        needed = f"at least {counted(least, 'liar')}"
    elif enough == least:
        needed = counted(enough, "liar")
    else:
        needed = f"{least} to {enough} liars"
    figures = listed(f"{ranged(found)} with {count}" for count, found in sorted(flipped.items()))
    return f"It takes {needed} of {size} to turn half of the right decisions: they turn {figures}."
