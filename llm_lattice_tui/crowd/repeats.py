"""Brief repeats of a run, which show at little cost what a slight noise in its policy does."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.recorder import Measures, Recorder, Result
from llm_lattice_tui.crowd.schedule import sweep_range
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.study.simulation import Crowd

# A kind's table of odds.
T = TypeVar("T")
# The brief repeats of a run together last this share of it, if that lets each respond.
BRIEF_SHARE = 0.4
# To respond takes so many τ and so many sweeps. No repeat lasts over the last share of its run.
RESPONSE_TAUS, RESPONSE_SWEEPS, LONGEST_SHARE = 3, 8, 1 / 8


def brief_repeats(
    preset: Preset,
    result: Result,
    ended: Crowd,
    crowd_under: Callable[[T], Crowd],
    tables: Sequence[T],
    progress: Progress,
) -> list[Measures]:
    """Return what the run would have measured under each table but the first, which is its own.

    The crowd goes on from where it `ended`, once under each table and on the same random numbers.
    Most of the noise then cancels in the difference from the first, which is added to the run.
    """
    length = result.series.length
    to_respond = min(RESPONSE_TAUS * (result.tau or 0), LONGEST_SHARE * length)
    sweeps = math.ceil(max(BRIEF_SHARE * length / len(tables), to_respond, RESPONSE_SWEEPS))
    late = sweeps - sweeps // 4

    def gone_on(table: T) -> Measures:
        crowd = crowd_under(table)
        crowd.held[:], crowd.step = ended.held, ended.step
        return Recorder(preset, crowd, progress).measures(sweeps - late, late)

    fewest = sweep_range(preset.run, ended.agents)[0]
    planned = int(BRIEF_SHARE * (fewest * ended.agents))
    progress.extend(len(tables) * sweeps * ended.agents - planned)
    unmoved, *moved = map(gone_on, tables)
    repeats = []
    for each in moved:
        counts = result.counts.copy()
        gained = (each.counts[1] - unmoved.counts[1]) * (result.late_sweeps / late)
        counts[1] = np.rint(counts[1] + gained).clip(0)
        moments = result.moments + each.moments - unmoved.moments
        repeats.append(Measures(moments=moments, counts=counts))
    return repeats
