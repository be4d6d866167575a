"""Asking the model again, past the cache, to test what was measured."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from llm_lattice_tui.agents.kinds import situations_of
from llm_lattice_tui.agents.sampler import Ask, Sampler
from llm_lattice_tui.analysis.verification import Verification
from llm_lattice_tui.arrays import Ints
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.probing.result import ProbeResult
from llm_lattice_tui.progress import Progress


def verification_tallies(
    preset: Preset, model: Model, results: Sequence[ProbeResult], count: int, progress: Progress
) -> list[Ints]:
    """Ask for `count` new replies in all, and return each result's by [situation, outcome]."""
    model.require_temperatures([result.temperature for result in results])
    samplers = {r.size: Sampler(preset, model, situations_of(preset, r.size)) for r in results}
    widths = [len(samplers[result.size].situations) for result in results]
    # In this order, a remainder reaches every prompt before any of them twice.
    cells = sorted(
        ((index, situation) for index, width in enumerate(widths) for situation in range(width)),
        key=lambda cell: (sum(cell) % len(results), cell[1]),
    )
    asks: list[list[Ask]] = [[] for _ in results]
    for number in range(count):
        index, situation = cells[number % len(cells)]
        asks[index].append(Ask(situation, results[index].temperature, number))
    progress.begin("Asking again", count)
    found = []
    for result, width, own in zip(results, widths, map(sorted, asks), strict=True):
        outcomes, _ = samplers[result.size].tally_afresh(own, progress)
        found.append(np.zeros((width, 3), np.int64))
        np.add.at(found[-1], np.array([ask.situation for ask in own], np.int64), outcomes)
    return found


def verification_document(checked: Verification | None) -> dict[str, Any] | None:
    """Return a verification as JSON data, if there was one."""
    return vars(checked) | {"passed": checked.passed} if checked else None
