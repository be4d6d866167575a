"""Asking the model again, past the cache, to test what was measured."""

from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.agents.sampler import Ask, Sampler
from llm_lattice_tui.agents.situations import Situations
from llm_lattice_tui.arrays import Ints
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.probing.result import ProbeResult
from llm_lattice_tui.progress import Progress


def fresh_tallies(
    preset: Preset, model: Model, cases: Sequence[ProbeResult], count: int, progress: Progress
) -> list[Ints]:
    """`count` replies in all, shared evenly; for each case by [situation, outcome]."""
    model.require_temperatures([case.temperature for case in cases])
    meters = {c.size: Sampler(preset, model, Situations.of(preset, c.size)) for c in cases}
    widths = [len(meters[case.size].situations) for case in cases]
    # In this order, a remainder reaches every prompt before any of them twice.
    cells = sorted(
        ((index, situation) for index, width in enumerate(widths) for situation in range(width)),
        key=lambda cell: (sum(cell) % len(cases), cell[1]),
    )
    asks: list[list[Ask]] = [[] for _ in cases]
    for number in range(count):
        index, situation = cells[number % len(cells)]
        asks[index].append(Ask(situation, cases[index].temperature, number))
    progress.begin("Asking again", count)
    found = []
    for case, width, own in zip(cases, widths, map(sorted, asks), strict=True):
        outcomes, _ = meters[case.size].tally_afresh(own, progress)
        found.append(np.zeros((width, 3), np.int64))
        np.add.at(found[-1], np.array([ask.situation for ask in own], np.int64), outcomes)
    return found
