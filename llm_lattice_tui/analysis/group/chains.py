"""The update probabilities of a group's curve, and of the curves that its errors equally allow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.group import AdoptionCurve, everywhere
from llm_lattice_tui.physics.table import Protocol, Table

REDRAWS = 200
# So many situations are held in memory at once.
BATCH = 250_000


def redraws(curve: AdoptionCurve, size: int) -> list[AdoptionCurve]:
    """Return random curves that the measurement would equally allow, or none if it has no error."""
    if (p_err := curve.p_err) is None or not p_err.any():
        return []
    rng = np.random.default_rng(size)
    return [curve.redrawn(rng) for _ in range(REDRAWS)]


def batches(curves: Sequence[AdoptionCurve], size: int) -> list[Sequence[AdoptionCurve]]:
    """Return the curves in runs whose tables fit in memory together."""
    step = max(1, BATCH // size)
    return [curves[first : first + step] for first in range(0, len(curves), step)]


def tables_of(curves: Sequence[AdoptionCurve], size: int, protocol: Protocol) -> Floats:
    """Return the probabilities of an update by [curve, others at +1, before, after]."""
    table = Table.of(everywhere(curves, size), replace(protocol, shuffle_labels=False))
    tables = table.probability.reshape(len(curves), size, 2, 2)
    return (tables + tables[:, ::-1, ::-1, ::-1]) / 2 if protocol.shuffle_labels else tables
