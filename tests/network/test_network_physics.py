"""The shapes, the kernel and the tables of networks."""

import networkx as nx
import numpy as np
import pytest

from llm_lattice_tui.crowd.graphs.graph import Graph, lattice_edges, shape_edges
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.kinds.network import kernel
from llm_lattice_tui.kinds.network.crowd import Network
from llm_lattice_tui.kinds.network.policy import NetworkPolicy
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.preset.prompt import Protocol


@pytest.mark.parametrize(
    ("shape", "side", "theirs"),
    [
        ("ring", 7, nx.cycle_graph(7)),
        ("square", 5, nx.grid_2d_graph(5, 5, periodic=True)),
        ("cubic", 3, nx.grid_graph([3, 3, 3], periodic=True)),
        ("honeycomb", 6, nx.hexagonal_lattice_graph(3, 6, periodic=True)),
        ("moore", 5, nx.strong_product(nx.cycle_graph(5), nx.cycle_graph(5))),
    ],
)
def test_a_lattice_is_the_one_that_networkx_makes(shape, side, theirs):
    edges = lattice_edges(shape, side)
    assert len(edges) == len(theirs.edges)
    assert nx.vf2pp_is_isomorphic(nx.Graph(edges.tolist()), theirs)


def test_every_site_of_the_triangular_lattice_is_in_six_triangles():
    assert set(nx.triangles(nx.Graph(lattice_edges("triangular", 5).tolist())).values()) == {6}


@pytest.mark.parametrize("shape", ["random", "regular", "small-world", "scale-free"])
def test_a_random_shape_has_its_mean_degree_and_one_graph_for_each_seed(shape):
    one, same, other = (shape_edges(shape, 200, 4, 0.1, s, directed=False) for s in (1, 1, 2))
    assert 2 * len(one) / 200 == pytest.approx(4, abs=0.05)
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)


def test_a_run_is_the_same_however_it_is_cut_and_its_log_tells_it():
    graph = Graph.of(50, shape_edges("scale-free", 50, 4, 0, 1, directed=False), 3, directed=False)
    seating = Seating.of(graph, 3, [20, 27], hubs=True, seed=1)
    situations = Situations(4, graph.shown.tolist())
    # Two kinds of voters, who differ in their noise.
    seen = situations.counts[:, None]
    policies = [
        NetworkPolicy.of(np.pad(seen + noise, [(0, 0), (0, 0), (0, 1)])) for noise in (0.1, 0.5)
    ]
    odds = np.array([policy.table(situations, Protocol()) for policy in policies])
    table = kernel.KernelTable.of(situations, odds)
    whole, cut, replayed = (Network(seating, 4, "random", 7) for _ in range(3))
    swept = kernel.advance(whole, 5000, table, log=True)
    parts = [kernel.advance(cut, updates, table) for updates in (1, 1500, 49, 3450)]
    assert np.array_equal(np.concatenate([part.series for part in parts]), swept.series)
    for agent, before, after in swept.log:
        assert (replayed.held[agent], seating.stubborn[agent]) == (before, False)
        replayed.held[agent] = after
    assert np.array_equal(replayed.held, whole.held)
    assert np.array_equal(whole.shares, swept.series[-1])
    assert set(np.flatnonzero(seating.stubborn)) == set(np.argsort(graph.audience)[-3:])


def test_shifted_copies_scatter_as_other_samples_of_arrangements_do():
    rng = np.random.default_rng(1)
    every = rng.uniform(0.3, 0.7, (4000, 20))
    chances = np.stack([every, 1 - every, 0 * every], axis=-1)[:, None, :6]
    policy = NetworkPolicy(chances, np.full((4000, 6), 1 / 6), np.full(4000, 1 - 6 / 20))
    measured = policy.outcomes()[:, 0, 0]
    moved = [copy.outcomes()[:, 0, 0] - measured for copy in policy.shifted(rng)]
    actual = np.mean((measured - every.mean(axis=1)) ** 2)
    assert np.mean(np.square(moved)) == pytest.approx(actual, rel=4 * np.sqrt(2 / 4000))
