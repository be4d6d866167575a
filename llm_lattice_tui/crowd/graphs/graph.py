"""Who sees whom, and the shapes that a network can be given."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Ints

Indices = NDArray[np.uint32]

# The steps from a site to half of its neighbours, for each periodic lattice. The honeycomb is a
# brick wall, in which only every other site has the step down.
STEPS: dict[str, list[tuple[int, ...]]] = {
    "ring": [(1,)],
    "square": [(0, 1), (1, 0)],
    "triangular": [(0, 1), (1, 0), (1, 1)],
    "honeycomb": [(0, 1), (1, 0)],
    "moore": [(0, 1), (1, 0), (1, 1), (1, -1)],
    "cubic": [(0, 0, 1), (0, 1, 0), (1, 0, 0)],
}
RANDOM_SHAPES = ("random", "regular", "small-world", "scale-free")


class Lists(NamedTuple):
    """A list of agents for each agent: that of agent i is `agents[starts[i] : starts[i + 1]]`."""

    starts: Indices
    agents: Indices

    @classmethod
    def of(cls, count: int, owners: Ints, entries: Ints) -> "Lists":
        """Return the lists that hold each entry under its owner, in ascending order."""
        from scipy.sparse import csr_array

        matrix = csr_array((np.ones(len(owners), np.int8), (owners, entries)), (count, count))
        matrix.sort_indices()
        return cls(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32))

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts).astype(np.int64)

    @property
    def owners(self) -> Ints:
        """The agent whose list each entry belongs to."""
        return np.repeat(np.arange(len(self.starts) - 1), self.lengths)

    def of_agent(self, agent: int) -> Indices:
        return self.agents[self.starts[agent] : self.starts[agent + 1]]


@dataclass(frozen=True, eq=False)
class Graph:
    # The neighbours that each agent can see.
    neighbours: Lists
    # The most that one prompt shows. An agent with more is shown a random few at each update.
    sees: int
    directed: bool = False
    # The nodes' names, for a graph from a file.
    names: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, agents: int, edges: Ints, sees: int, *, directed: bool, names: list[str] | None = None
    ) -> "Graph":
        """Return the graph in which each edge (a, b) lets b see a, and a see b unless directed."""
        both = edges if directed else np.concatenate([edges, edges[:, ::-1]])
        return cls(Lists.of(agents, both[:, 1], both[:, 0]), sees, directed, names or [])

    @property
    def agents(self) -> int:
        return len(self.neighbours.starts) - 1

    @property
    def edges(self) -> int:
        return len(self.neighbours.agents) // (1 if self.directed else 2)

    @cached_property
    def shown(self) -> Ints:
        """The number of neighbours in each agent's prompt."""
        return np.minimum(self.neighbours.lengths, self.sees)

    @cached_property
    def sampling(self) -> NDArray[np.bool_]:
        """Whether each agent has more neighbours than it is shown."""
        return self.neighbours.lengths > self.sees

    @cached_property
    def audience(self) -> Ints:
        """The number of agents who can see each agent."""
        return np.bincount(self.neighbours.agents, minlength=self.agents)

    @cached_property
    def watchers(self) -> Lists:
        """For each agent, those who see it at every update."""
        if not (self.directed or self.sampling.any()):
            return self.neighbours
        owners = self.neighbours.owners
        always = ~self.sampling[owners]
        return Lists.of(
            self.agents, self.neighbours.agents[always].astype(np.int64), owners[always]
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash that tells graphs apart by their edges."""
        return hashlib.sha256(b"".join(each.tobytes() for each in self.neighbours)).hexdigest()

    def name(self, agent: int) -> str:
        return self.names[agent] if self.names else str(agent)


def lattice_edges(shape: str, side: int) -> Ints:
    """Return the edges of a periodic lattice whose sites are numbered row by row.

    networkx makes the same graphs, but takes a minute and gigabytes for a million sites.
    """
    steps = STEPS[shape]
    axes = tuple(range(len(steps[0])))
    sites = np.arange(side ** len(axes), dtype=np.int32).reshape([side] * len(axes))
    parts = []
    for step in steps:
        pairs = np.stack([sites, np.roll(sites, np.negative(step), axes)], axis=-1)
        if shape == "honeycomb" and step[0]:
            pairs = pairs[np.indices(sites.shape).sum(axis=0) % 2 == 0]
        parts.append(pairs.reshape(-1, 2))
    return np.concatenate(parts)


def shape_edges(
    shape: str, size: int, degree: float, rewiring: float, seed: int, *, directed: bool
) -> Ints:
    """Return the edges of a shape. `size` is the side of a lattice, or else the agents."""
    if shape in STEPS:
        return lattice_edges(shape, size)
    if shape == "complete":
        return np.column_stack(np.triu_indices(size, 1))
    import networkx as nx

    if shape == "star":
        graph = nx.star_graph(size - 1)
    elif shape == "random":
        edges = round(size * degree / (1 if directed else 2))
        graph = nx.gnm_random_graph(size, edges, seed, directed)
    elif shape == "regular":
        graph = nx.random_regular_graph(int(degree), size, seed)
    elif shape == "small-world":
        graph = nx.watts_strogatz_graph(size, int(degree), rewiring, seed)
    else:
        graph = nx.barabasi_albert_graph(size, int(degree) // 2, seed)
    return np.fromiter(graph.edges, np.dtype((np.int64, 2)), graph.number_of_edges())
