"""How many right decisions liars turn, by their own votes and by their pull on the others."""

from dataclasses import dataclass

import polars as pl

from llm_lattice_tui.base.arrays import Floats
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
