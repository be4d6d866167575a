"""Agents in their places on a graph, each with its label."""

from dataclasses import replace
from typing import Self

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.preset.grid import Start
from llm_lattice_tui.study.simulation import Bytes, Crowd, Flags, Stretch

# Each call of the kernel first passes over all edges, so it makes at least so many sweeps.
STRIDE_SWEEPS = 8


class Network(Crowd):
    """A crowd that holds the indices of its labels, and whose reading is each label's share.

    Its counts are the `tally` at the end of each sweep. Its log has each update's label before and
    after.
    """

    def __init__(self, seating: Seating, labels: int, start: Start, key: int) -> None:
        self.seating, self.graph, self.labels = seating, seating.graph, labels
        held = _starting_labels(self.graph.agents, labels, start, np.random.default_rng(key))
        held[seating.stubborn] = labels - 1
        super().__init__(held, [*range(labels)], key)
        super().pin(seating.stubborn)
        self.stride = max(self.stride, STRIDE_SWEEPS * self.agents)
        # The kernel draws a few of an agent's neighbours by shuffling its list.
        lists = self.graph.neighbours.agents
        self.lists = lists.copy() if self.graph.sampling.any() else lists

    def pin(self, pinned: Flags) -> None:
        super().pin(pinned)
        self.seating = replace(self.seating, stubborn=pinned)

    @property
    def reading(self) -> Floats:
        return self.shares

    def order(self, readings: Floats) -> Floats:
        return order_of(readings)

    def tally(self) -> Ints:
        """Return the agents, in the shape (members + 1, labels). The last row is the stubborn."""
        cells = self.seating.groups.astype(np.int64) * self.labels + self.held
        size = (self.seating.members + 1) * self.labels
        return np.bincount(cells, minlength=size).reshape(-1, self.labels)

    def follow(self, situations: Situations, odds: Floats, *, log: bool = False) -> Self:
        """Draw from P(after) by [member, situation, own, after] from now on. Return the crowd."""
        from llm_lattice_tui.kinds.network.kernel import KernelTable

        self._table, self._logged = KernelTable.of(situations, odds), log
        return self

    def empty_stretch(self) -> Stretch:
        counts = np.zeros((self.seating.members + 1, self.labels), np.int64)
        return Stretch(np.empty((0, self.labels)), counts, np.empty((0, 3), np.uint32))

    def advance(self, updates: int) -> Stretch:
        from llm_lattice_tui.kinds.network.kernel import advance

        return advance(self, updates, self._table, log=self._logged)


def _starting_labels(agents: int, labels: int, start: Start, rng: np.random.Generator) -> Bytes:
    if start == "random":
        return rng.integers(0, labels, agents, dtype=np.uint8)
    if start == "split":
        return rng.permutation(np.arange(agents) % labels).astype(np.uint8)
    return np.full(agents, starting_label(start), np.uint8)


def starting_label(start: Start) -> int | None:
    """Return the label that every free agent starts with, or None for a mixed start."""
    return {"up": 0, "first": 0, "down": 1, "second": 1}.get(start)


def order_of(shares: Floats) -> Floats:
    """Return the order parameter of shares by [..., label]: 0 if even, and 1 if unanimous."""
    labels = shares.shape[-1]
    return np.asarray((labels * shares.max(axis=-1) - 1) / (labels - 1))
