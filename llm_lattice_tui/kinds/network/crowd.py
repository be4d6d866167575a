"""Agents in their places on a graph, each with its label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.kinds.network.graph import Graph
from llm_lattice_tui.study.preset.grid import Start

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Seating:
    """Which member sits at each node of a graph, and who is stubborn."""

    graph: Graph
    # The number of members, and each agent's. A stubborn agent has the first.
    members: int
    member: Bytes
    stubborn: NDArray[np.bool_]

    @classmethod
    def of(
        cls, graph: Graph, stubborn: int, places: Sequence[int], *, hubs: bool, seed: int
    ) -> "Seating":
        """Seat the stubborn, and then so many of each member: at random, or the hubs first."""
        # The same in every run of a size, or χ would measure the arrangement too.
        order = np.random.default_rng([seed, graph.agents]).permutation(graph.agents)
        if hubs:
            order = order[np.argsort(-graph.audience[order], kind="stable")]
        member, pinned = np.zeros(graph.agents, np.uint8), np.zeros(graph.agents, np.bool_)
        pinned[order[:stubborn]] = True
        member[order[stubborn:]] = np.repeat(np.arange(len(places)), places)
        return cls(graph, len(places), member, pinned)

    @cached_property
    def free(self) -> NDArray[np.uint32]:
        """The agents that updates pick from."""
        return np.flatnonzero(~self.stubborn).astype(np.uint32)

    @cached_property
    def groups(self) -> Bytes:
        """Each agent's member, or the number of members for one who is stubborn."""
        return np.where(self.stubborn, np.uint8(self.members), self.member)


class Network:
    """The state of a crowd. `held` and `seating` may be changed between updates."""

    def __init__(self, seating: Seating, labels: int, start: Start, key: int) -> None:
        self.seating, self.graph = seating, seating.graph
        self.agents = self.graph.agents
        self.labels = labels
        self.key = key
        self.step = 0
        self.held = _starting_labels(self.agents, labels, start, np.random.default_rng(key))
        self.held[seating.stubborn] = labels - 1
        # The kernel draws a few of an agent's neighbours by shuffling its list.
        lists = self.graph.neighbours.agents
        self.lists = lists.copy() if self.graph.sampling.any() else lists

    @property
    def shares(self) -> Floats:
        return np.bincount(self.held, minlength=self.labels) / self.agents

    def tally(self) -> Ints:
        """Return the agents by [group, label]."""
        cells = self.seating.groups.astype(np.int64) * self.labels + self.held
        size = (self.seating.members + 1) * self.labels
        return np.bincount(cells, minlength=size).reshape(-1, self.labels)


class Swept(NamedTuple):
    """What some updates did."""

    # Each label's share after each sweep that ended, by [sweep, label].
    shares: Floats
    # The agents by [group, label], added up over those sweeps.
    summed: Ints
    # For each logged update: the agent, and its label before and after.
    log: NDArray[np.uint32]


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
