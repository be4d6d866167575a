"""The pieces or communities of a graph, and whether each agrees within itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.crowd.ended import shares_text
from llm_lattice_tui.crowd.graphs.graph import Graph
from llm_lattice_tui.stats.agreement import agrees
from llm_lattice_tui.study.simulation import Bytes, Flags

# A graph is in parts only if its largest holds less than this share of the agents.
WHOLE = 0.9
# At most this share of a community's ties lead out of it (its conductance).
LEAK = 0.15
# Louvain's method takes seconds from here on.
MAX_EDGES = 50_000
# The sizes of more parts than this are given as a range.
NAMED = 4


@dataclass(frozen=True)
class GraphParts:
    # "pieces", which no edge joins, or "communities".
    noun: str
    # Each agent's part, numbered from 0.
    of_agent: Ints

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.of_agent)

    @property
    def matter(self) -> bool:
        """Whether no one part is nearly the whole graph, and several are more than one agent."""
        return bool(self.sizes.max() < WHOLE * len(self.of_agent) and (self.sizes > 1).sum() > 1)

    def tally(self, state: Ints | Bytes, free: Flags, labels: int) -> Floats:
        """Return the free agents by [part, label]. One alone agrees with itself, so is left out."""
        held = np.zeros((len(self.sizes), labels))
        np.add.at(held, (self.of_agent[free], state[free]), 1)
        return np.asarray(held[held.sum(axis=1) > 1])


def parts_of(graph: Graph, *, communities: bool) -> GraphParts | None:
    """Return the graph's pieces, or else its communities if those are sought, or None."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    owners, agents = graph.neighbours.owners, graph.neighbours.agents.astype(np.int64)
    ties = csr_array(
        (np.ones(len(agents), np.int8), (owners, agents)), (graph.agents, graph.agents)
    )
    pieces = GraphParts("pieces", connected_components(ties, directed=False)[1].astype(np.int64))
    if pieces.matter:
        return pieces
    if not communities or graph.edges > MAX_EDGES:
        return None
    found = GraphParts("communities", _communities(graph))
    return found if found.matter else None


def _communities(graph: Graph) -> Ints:
    """Return each agent's community by Louvain's method, after merging those that leak.

    That method finds communities in any graph, also in a random one.
    """
    import networkx as nx

    ends = np.stack([graph.neighbours.owners, graph.neighbours.agents.astype(np.int64)])
    drawn = nx.empty_graph(graph.agents)
    drawn.add_edges_from(ends.T.tolist())
    of_agent = np.zeros(graph.agents, np.int64)
    for number, members in enumerate(nx.community.louvain_communities(drawn, seed=0)):
        of_agent[list(members)] = number
    while True:
        both = of_agent[np.hstack([ends, ends[::-1]])]
        outward = both[:, both[0] != both[1]]
        ties, leaving = (np.bincount(each[0], minlength=graph.agents) for each in (both, outward))
        leaks = leaving / np.maximum(ties, 1)
        if leaks.max() <= LEAK:
            return np.unique(of_agent, return_inverse=True)[1]
        leakiest = leaks.argmax()
        of_agent[of_agent == leakiest] = np.bincount(outward[1, outward[0] == leakiest]).argmax()


def describe_parts(
    parts: GraphParts,
    states: Sequence[Ints],
    free: Flags,
    labels: int,
    temperature: float,
    runs: int,
) -> str:
    """Return whether the parts agree within themselves, from the last states of some of `runs`."""
    sizes = sorted(parts.sizes[parts.sizes > 1].tolist(), reverse=True)
    of = listed(f"{n:,}" for n in sizes) if len(sizes) <= NAMED else f"{sizes[-1]} to {sizes[0]:,}"
    opening = f"The graph has {len(sizes):,} {parts.noun}, of {of} agents"
    if len(sizes) > NAMED and sizes[0] == sizes[-1]:
        opening = f"The graph has {len(sizes):,} {parts.noun}, of {sizes[0]:,} agents each"
    if alone := int((parts.sizes == 1).sum()):
        opening += f", and {counted(alone, 'agent')} with no tie"
    tallies = [parts.tally(state, free, labels) for state in states]
    if not (tallies and len(tallies[0])):
        return f"{opening}. This report cannot tell whether each agrees within itself."
    shares, within, differ = list[float](), 0, 0
    for tally in tallies:
        own = (tally.max(axis=1) / tally.sum(axis=1)).tolist()
        shares += own
        if all(agrees(share, labels) for share in own):
            within += 1
            differ += len(set(tally.argmax(axis=1).tolist())) > 1
    among = counted(runs, "run") if len(states) == runs else f"the {len(states):,} runs looked at"
    text = (
        f"{opening}. At T = {temperature:.3g}, each ends in agreement within itself in {within:,} "
        f"of {among} ({shares_text(shares)} of one hold the same label)"
    )
    return text + (f", and in {differ:,} of those they hold different labels." if differ else ".")
