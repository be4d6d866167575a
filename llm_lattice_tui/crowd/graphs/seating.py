"""Who sits where on a graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.graphs.graph import Graph, Lists
from llm_lattice_tui.study.simulation import Bytes, Flags


def seating_order(graph: Graph, *, hubs: bool, seed: int) -> Ints:
    """Return the agents in the order of seating: at random, or the hubs first."""
    # The same in every run of a size, or χ would measure the arrangement too.
    order = np.random.default_rng([seed, graph.agents]).permutation(graph.agents)
    if hubs:
        order = order[np.argsort(-graph.audience[order], kind="stable")]
    return order


@dataclass(frozen=True)
class Seating:
    """Which member sits at each node of a graph, and who is stubborn."""

    graph: Graph
    # The number of members, and each agent's. A stubborn agent has the first.
    members: int
    member: Bytes
    stubborn: Flags

    @classmethod
    def of(
        cls, graph: Graph, stubborn: int, places: Sequence[int], *, hubs: bool, seed: int
    ) -> "Seating":
        """Seat the stubborn, and then so many of each member: at random, or the hubs first."""
        order = seating_order(graph, hubs=hubs, seed=seed)
        member, pinned = np.zeros(graph.agents, np.uint8), np.zeros(graph.agents, np.bool_)
        pinned[order[:stubborn]] = True
        member[order[stubborn:]] = np.repeat(np.arange(len(places)), places)
        return cls(graph, len(places), member, pinned)

    @classmethod
    def without_ties(cls, agents: int) -> "Seating":
        """Return the seats in which the agents on a screen wait for their graph."""
        nobody = Lists(np.zeros(agents + 1, np.uint32), np.empty(0, np.uint32))
        return cls.of(Graph(nobody, sees=0), 0, [agents], hubs=False, seed=0)

    @cached_property
    def groups(self) -> Bytes:
        """Each agent's member, or the number of members for one who is stubborn."""
        return np.where(self.stubborn, np.uint8(self.members), self.member)
