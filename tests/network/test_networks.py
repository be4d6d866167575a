"""Networks against exact enumeration, known critical temperatures, and lattices."""

import itertools
import math
import shutil

import numpy as np
import polars as pl
import pytest
from fake_network import FIVE_NODES, assert_exact, design, graph_file, install, potts, stationary
from fake_server import CHECKS
from helpers import assert_within, codes, study

from llm_lattice_tui import run
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.network.couplings import Answers, fit_coupling

ISING = {"rule": "ising", "coupling": 0.4, "field": 0.1, "inertia": 0.2}
LONG = {"sweeps": 20_000}
# A triangle, and a pair apart from it.
PIECES = [(0, 1), (1, 2), (2, 0), (3, 4)]


@pytest.fixture
def five(tmp_path):
    return {"file": graph_file(tmp_path, FIVE_NODES)}


@pytest.mark.slow
def test_the_five_node_reference_as_a_rule_and_through_a_model(five, server):
    exact = stationary(FIVE_NODES, potts())
    assert [*exact[0], exact[1]] == pytest.approx([0.447041, 0.27648, 0.27648, 0.56335], abs=1e-6)
    install(server)
    ruled, measured = (run(design(agent, five, **LONG)) for agent in (ISING, {"model": "toy"}))
    for found in (ruled, measured):
        assert_exact(found, exact)
        (fit,) = found.couplings.to_dicts()
        values = [fit["J"], fit["inertia"], *fit["h"].values(), *fit["J_by_degree"].values()]
        assert values == pytest.approx([0.4, 0.2, 0.1, 0, 0, 0.4, 0.4, 0.4], abs=1e-5)
    # Each own label with every list of 1, 2 and 4 neighbours, and the check.
    assert (measured.mode, measured.calls) == ("logprobs", 3 * (3 + 9 + 81) + 64)


def majority(_, own, shown):
    counts = np.bincount(shown, minlength=3)
    weights = np.exp(2 * (0.6 * (counts == counts.max()) + 0.1 * np.eye(3)[0]))
    return weights / weights.sum()


def voter(_, own, shown):
    return 0.1 + 0.7 * (
        np.bincount(shown, minlength=3) / len(shown) if len(shown) else np.eye(3)[own]
    )


@pytest.mark.parametrize(
    ("edges", "agent", "odds", "keys"),
    [
        (PIECES, {"rule": "majority", "coupling": 0.6, "field": 0.1}, majority, {}),
        (FIVE_NODES, {"rule": "voter", "noise": 0.3}, voter, {"directed": True}),
        (FIVE_NODES, ISING, potts(), {"directed": True}),
        (FIVE_NODES, ISING | {"coupling": 0.9}, potts(0.9), {"sees": 2}),
    ],
)
def test_irregular_graphs_against_enumeration(tmp_path, edges, agent, odds, keys):
    found = run(design(agent, {"file": graph_file(tmp_path, edges), **keys}, **LONG))
    assert_exact(found, stationary(edges, odds, **keys))


def test_stubborn_hubs_an_outside_field_and_mixed_members(five):
    members = [{"name": "firm", "share": 0.5, "inertia": 1}, {"name": "meek", "coupling": 0.8}]
    keys = five | {"stubborn": 0.2, "placement": "hubs", "outside_field": 0.3}
    found = run(design(ISING, keys, member=members, **LONG))
    rules = {1: potts(field=0.4, inertia=1), 3: potts(0.8, 0.4)}
    rules |= {2: rules[1], 4: rules[3]}
    assert_exact(found, stationary(FIVE_NODES, lambda n, *seen: rules[n](n, *seen), pinned=[0]))
    assert found.couplings.select("member", pl.col("J", "inertia").round(6)).rows() == [
        ("firm", 0.4, 1),
        ("meek", 0.8, 0.2),
    ]


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("mode", ["logprobs", "live"])
def test_position_unusable_replies_and_shuffled_labels_are_folded_in(server, tmp_path, mode):
    install(server, field=0.5, first=0.4, junk=0.2)
    edges, plain = [(0, 1), (1, 2)], potts(field=0.5)

    def odds(_, own, shown):
        total = np.zeros(3)
        for words in map(np.array, itertools.permutations(range(3))):
            weights = plain(_, words[own], words[shown]) * np.exp(0.8 * np.eye(3)[words[shown[0]]])
            total += 0.8 * (weights / weights.sum())[words] + 0.2 * np.eye(3)[own]
        return total / 6

    prompt, agent = {"shuffle_labels": True, "on_invalid": "keep"}, {"model": "toy", "mode": mode}
    length = LONG if mode == "logprobs" else {"sweeps": 40}
    found = run(design(agent, {"file": graph_file(tmp_path, edges)}, prompt=prompt, **length))
    assert_exact(found, stationary(edges, odds, agents=3))
    (fit,) = found.couplings.to_dicts()
    # The shuffle hides the bias from the crowd, but not from the fit.
    assert fit["h"]["red"] > 4 * fit["h_err"]["red"]
    assert abs(fit["h"]["green"]) <= 4 * fit["h_err"]["green"]
    assert {"shuffled", "invalid-replies"} <= codes(found)
    if mode == "live":
        assert found.calls - CHECKS == len(found.updates) == found.counts["n"].sum() == 8 * 40 * 3


@pytest.mark.slow
def test_the_noise_of_a_sampled_policy_enters_the_errors(server, tmp_path):
    install(server, inertia=0)
    edges, prompt = [(0, 1), (1, 2)], {"template": "They say [{neighbours}]."}
    agent = {"model": "toy", "mode": "sampled", "samples": 40}
    found = run(design(agent, {"file": graph_file(tmp_path, edges)}, prompt=prompt, **LONG))
    assert found.calls == 40 * (3 + 6)
    assert_exact(found, stationary(edges, potts(inertia=0), agents=3), sigmas=3)
    assert_within(found.couplings.row(0, named=True), "J", 0.4, sigmas=3)
    assert found.points["abs_m_err"][0] > 5 * found.runs["abs_m"].std() / math.sqrt(8)


def test_the_coupling_is_measured_at_each_degree(server, five):
    install(server, coupling=lambda degree: 0.8 / degree)
    found = run(design({"model": "toy", "mode": "logprobs"}, five, sweeps=10))
    assert found.couplings["J_by_degree"][0] == pytest.approx({"1": 0.8, "2": 0.4, "4": 0.2}, 1e-4)


def test_a_square_network_is_a_lattice_with_shuffled_neighbours(server):
    keys = {"sweeps": 4000, "burn_in": 0.1, "replicas": 8}
    agent = {"model": "toy", "mode": "logprobs"}
    lattice = study(agent, [6], [0.45], prompt={"order": "shuffled"}, flip="none", **keys)
    network = {"agent": agent, "network": {"sizes": [6]}, "run": {"temperatures": [0.45], **keys}}
    ours, theirs = (each.points.row(0, named=True) for each in (run(network), lattice))
    # Both ask the paper's 16 prompts, so the second study pays for none.
    assert len(server.requests) == 16
    for name in ("abs_m", "chi_abs", "binder"):
        error = math.hypot(ours[f"{name}_err"], theirs[f"{name}_err"])
        assert abs(ours[name] - theirs[name]) < 4 * error, name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "labels", "sizes", "exact"),
    [
        ("triangular", 2, [8, 16], 3.640957),
        ("honeycomb", 2, [8, 16], 1.518651),
        ("cubic", 2, [4, 8], 4.511523),
        ("square", 3, [8, 16], 1.98995),
    ],
)
def test_critical_temperatures(shape, labels, sizes, exact):
    # No temperature of the grid is the exact one, which lies off its middle.
    grid = [round(exact * share, 2) for share in (0.9, 0.95, 0.975, 0.993, 1.011, 1.03, 1.06, 1.12)]
    settings = design({"rule": "ising"}, {"shape": shape, "sizes": sizes}, "abc"[:labels])
    settings["run"] |= {"temperatures": grid, "replicas": 6, "sweeps": 15_000, "start": "up"}
    found = run(settings).scaling["critical_temperature"]
    assert found == pytest.approx(exact, rel=0.015)


@pytest.mark.slow
def test_a_voter_wins_by_its_share_of_the_degrees():
    # The hub of a star has half of all degrees, but only a tenth of the agents.
    settings = design({"rule": "voter"}, {"shape": "star", "sizes": [10]}, "ab", replicas=1500)
    found = run(settings | {"run": settings["run"] | {"sweeps": 60, "log_updates": True}})
    first = found.updates.group_by("replica", "agent").agg(pl.first("before"))
    degrees = pl.when(pl.col("agent") == 0).then(9).otherwise(1)
    odds = first.group_by("replica").agg(odds=(degrees * pl.col("before")).sum() / 18)
    ends = found.series.filter(sweep=60).join(odds, on="replica")
    assert (ends["m"] == 1).all()
    for _, rows in ends.group_by(pl.col("odds") > 0.5):
        won, expected = rows["shares"].list.get(1), rows["odds"]
        assert abs(won.sum() - expected.sum()) < 4 * math.sqrt((expected * (1 - expected)).sum())


def test_what_is_left_without_the_coupling_is_what_uncoupled_agents_do():
    def crowd(coupling):
        agent = {"rule": "ising", "coupling": coupling, "field": 0.3, "inertia": 0.6}
        return run(design(agent, {"shape": "regular", "sizes": [200], "stubborn": 0.1}, sweeps=400))

    alone = crowd(0).points["shares"][0]["red"] / 0.9  # of the free agents
    assert f"only {alone:.0%} would hold the same label" in crowd(0.5).conclusion["text"]


def test_stubborn_hubs_carry_a_crowd_that_they_would_not_from_random_places():
    found = run("stubborn-hubs", set={"run.temperatures": [1.5], "run.sweeps": 600})
    assert found.conclusion["winner"] == "no"
    assert "The 30 stubborn agents on the hubs carried the crowd" in found.conclusion["text"]
    for change in ({"network.placement": "random"}, {"network.stubborn": 0}):
        other = run("stubborn-hubs", set={"run.temperatures": [1.5], "run.sweeps": 600, **change})
        assert other.conclusion["winner"] == "yes"
        assert "the start picks the answer" in other.conclusion["text"]
        assert "carried" not in other.conclusion["text"]


def test_an_outside_field_is_not_credited_with_the_label_that_it_opposes():
    agent, network = {"rule": "ising", "field": 1}, {"shape": "ring", "sizes": [20]}
    found = run(design(agent, network | {"outside_field": -0.1}, sweeps=50))
    assert "Their own bias, despite the outside field, picks" in found.conclusion["text"]


def test_a_fit_that_does_not_describe_the_agents_is_withheld():
    # Majority rule pulls as hard with a lead of one as with a lead of eight.
    agent, network = {"rule": "majority", "coupling": 1}, {"shape": "moore", "sizes": [4]}
    found = run(design(agent, network, sweeps=200))
    (fit,) = found.couplings.to_dicts()
    assert (fit["J"], fit["inertia"], fit["h"]["red"], fit["J_by_degree"]["8"]) == (None,) * 4
    assert "rough-fit" in codes(found)
    assert "If they ignored each other" in found.conclusion["text"]


@pytest.mark.parametrize("counted", [True, False])
def test_a_fit_is_rough_for_a_bend_and_not_for_the_noise_of_few_replies(counted):
    ups, own = np.repeat(np.arange(9), 2), np.tile([0, 1], 9)
    neighbours, rng = np.column_stack([ups, 8 - ups]), np.random.default_rng(0)

    def rough(p, replies):
        first = rng.binomial(replies, p)
        said = np.column_stack([first, replies - first]).astype(float)
        drawn = rng.gamma(said + 0.5, size=(0 if counted else 8, *said.shape))
        copies = replies * drawn / drawn.sum(axis=-1, keepdims=True)
        return fit_coupling(Answers(neighbours, own, said, counted, copies)).rough

    assert not any(rough(1 / (1 + np.exp(0.3 * (4 - ups))), 5) for _ in range(50))
    assert all(rough(np.where(ups % 8, 0.5 + 0.4 * np.sign(ups - 4), 0.5), 200) for _ in range(10))


def test_a_file_that_declares_one_way_edges_is_not_run_until_the_preset_says_how(tmp_path):
    (path := tmp_path / "boss.txt").write_text("# Directed graph\n1\t2\n1\t3\n1\t4\n")

    def degrees(**keys):
        run(
            design(ISING, {"file": path, **keys}, sweeps=4, replicas=1), out=(out := tmp_path / "o")
        )
        found = pl.read_parquet(out / "nodes.parquet")["degree"].to_list()
        shutil.rmtree(out)
        return found

    with pytest.raises(InputError, match=r"network\.directed = true.*network\.directed = false"):
        degrees()
    assert (degrees(directed=True), degrees(directed=False)) == ([0, 1, 1, 1], [3, 1, 1, 1])
    path.write_text("# Directed graph\n1\t2\n2\t1\n2\t3\n3\t2\n")
    assert degrees() == [1, 2, 1]


def test_the_pieces_of_a_graph_are_judged_also_where_its_weights_are_ignored(tmp_path):
    (path := tmp_path / "two.csv").write_text("source,target,weight\na,b,-1\nb,c,1\nd,e,0\n")
    found = run(design(ISING, {"file": path, "weights": "ignore"}, sweeps=20, replicas=2))
    assert "The graph has 2 pieces, of 3 and 2 agents" in found.conclusion["text"]
