"""Where the agents of a graph are drawn: on a grid, or at the points of a laid-out graph."""

import math
from dataclasses import dataclass, field

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.graphs.graph import Graph
from llm_lattice_tui.crowd.graphs.settings import GraphSettings

# Beyond this, networkx's spring layout takes many seconds, and a terminal could not show it.
MAX_LAID_OUT = 499
# More ties than this would only fill the pane.
MAX_TIES = 600
CIRCULAR = ("ring", "complete")
# Agents without ties are drawn in a block that is so much wider than high.
WIDER = 2.5


@dataclass(frozen=True, eq=False)
class Positions:
    # The agent at each [row, column], or −1. A laid-out graph has none.
    grid: Ints | None = None
    # Between 0 and 1, by [agent, x or y].
    points: Floats = field(default_factory=lambda: np.empty((0, 2)))
    # The ties to draw, by [tie, end], and the agents in the order in which they get a place.
    ties: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))
    ranked: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    # What the picture leaves out, or shows otherwise than one would expect.
    note: str = ""


def layout_of(graph: Graph, settings: GraphSettings, size: int) -> Positions:
    """Return the layout of a graph, which can take a second."""
    if (settings.dimension or 0) >= 2:
        note = f"one layer of {size:,}" if settings.dimension == 3 else ""
        return Positions(np.arange(size**2).reshape(size, size), note=note)
    if not settings.lists_edges:
        return Positions(_rows(np.arange(graph.agents), WIDER), note="anyone meets anyone")
    ranked = np.argsort(-graph.audience, kind="stable")
    if graph.agents > MAX_LAID_OUT:
        return Positions(_rows(ranked), note="no layout: in rows")
    ends = np.column_stack([graph.neighbours.owners, graph.neighbours.agents])
    ties = np.unique(np.sort(ends, axis=1), axis=0)
    points = _points(graph.agents, ties, circular=settings.shape in CIRCULAR)
    if len(ties) > MAX_TIES:
        return Positions(points=points, ranked=ranked, note=f"{len(ties):,} ties, not drawn")
    return Positions(points=points, ties=ties, ranked=ranked)


def _rows(agents: Ints, wider: float = 1) -> Ints:
    side = min(len(agents), math.ceil(math.sqrt(wider * len(agents))))
    return np.pad(agents, (0, -len(agents) % side), constant_values=-1).reshape(-1, side)


def _points(agents: int, ties: Ints, *, circular: bool) -> Floats:
    import networkx as nx

    graph: nx.Graph[int] = nx.empty_graph(agents)
    graph.add_edges_from(ties.tolist())
    found = nx.circular_layout(graph) if circular else nx.spring_layout(graph, seed=1)
    points = np.array([found[agent] for agent in range(agents)], np.float64)
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-6)
    if circular:
        return np.asarray(points)
    # Loose pieces drift far off and squeeze the rest, which going partly by rank undoes.
    ranks = points.argsort(axis=0).argsort(axis=0) / (agents - 1)
    return np.asarray(0.3 * points + 0.7 * ranks)
