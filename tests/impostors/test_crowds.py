"""Crowds whose mean misleads, and stubborn agents who decide everything or nothing."""

import itertools
import math
import re

import pytest
from fake_network import graph_file
from fake_server import neighbours
from helpers import command, preset_file, study
from impostor import by
from impostor_functions import moderate

from llm_lattice_tui import run

SEEDS = range(10)
ISING = {"rule": "ising"}


def network(agent, graph, seed, temperatures=(1.0,), **keys):
    preset = {"agent": agent, "network": graph, "seed": seed}
    return run(preset | {"run": {"temperatures": list(temperatures), "sweeps": 100, **keys}})


def crowd(kind, agent, stubborn, seed):
    if kind == "network":
        return network(agent, {"sizes": [10], "stubborn": stubborn}, seed)
    if kind == "lattice":
        return study(agent, [10], seed=seed, lattice={"stubborn": stubborn}, sweeps=100)
    agent = {"rule": "curie-weiss", "beta": agent["coupling"], "field": agent["field"]}
    keys = {"group": {"stubborn": stubborn}, "prompt": {"shuffle_labels": False}}
    return study(agent, [100], seed=seed, sweeps=100, **keys)


def ended(found):
    return {each["label"]: each["runs"] for each in found.points["ended"][0]}


def rooms(folder, doors):
    edges = [
        pair for first in (0, 8) for pair in itertools.combinations(range(first, first + 8), 2)
    ]
    return {"file": str(graph_file(folder, edges + doors))}


@pytest.mark.slow
@pytest.mark.parametrize(("doors", "noun"), [([(0, 8)], "communities"), ([], "pieces")])
def test_two_rooms(tmp_path, doors, noun):
    for seed in SEEDS if doors else [0]:
        found = network(ISING, rooms(tmp_path, doors), seed, replicas=12)
        split, text = (found.runs["abs_m"] < 0.1).sum(), found.conclusion["text"]
        assert 0 < split == 12 - (found.runs["abs_m"] > 0.9).sum() < 12
        assert (ended(found)[None], sum(ended(found).values())) == (split, 12)
        assert f"in {12 - split} of 12 runs the 16 agents" in text
        assert f"in {split} they are split (50%)" in text
        assert f"2 {noun}, of 8 and 8 agents" in text
        assert "within itself in 12 of 12 runs" in text
        assert f"in {split} of those they hold different labels" in text


def test_rooms_that_do_not_agree_within_and_a_graph_without_rooms(tmp_path):
    edges = [
        (a + first, (a + n) % 60 + first) for first in (0, 60) for a in range(60) for n in (1, 7)
    ]
    hot = network(ISING, {"file": str(graph_file(tmp_path, edges))}, 0, [50.0])
    assert "within itself in 0 of 6 runs" in hot.conclusion["text"]
    whole = {"file": str(graph_file(tmp_path, itertools.combinations(range(9), 2), "whole.csv"))}
    assert "The graph has" not in network(ISING, whole, 0).conclusion["text"]


def test_stripes():
    striped = 0
    for seed in SEEDS:
        found = study(ISING, [16], [0.8], seed=seed, sweeps=300, replicas=12)
        apart, text = (found.runs["abs_m"] < 0.5).sum(), found.conclusion["text"]
        assert ended(found).get(None, 0) == apart
        if apart:
            striped += 1
            assert f"in {12 - apart} of 12 runs the 256 agents" in text
            assert not re.search(r"[Tt]he agents (nearly all )?agree", text)
    assert striped > 5


@pytest.mark.slow
def test_stubborn_hubs():
    graph = {"shape": "scale-free", "sizes": [200], "stubborn": 0.1, "placement": "hubs"}
    for seed in SEEDS:
        found = network(ISING, graph, seed)
        assert ended(found) == {"no": 6}
        assert "stubborn agents on the hubs carried the crowd" in found.conclusion["text"]
        assert 'The stubborn agents pick "no"' in found.conclusion["text"]


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        (0, "The pull of the stubborn picks"),
        (0.1, "The pull of the stubborn, against the others' bias, picks"),
        (-0.1, "Their own bias or the pull of the stubborn (these runs cannot tell which) picks"),
    ],
)
def test_the_stubborn_on_a_lattice_get_the_credit_only_where_no_bias_helps(field, cause):
    text = crowd("lattice", ISING | {"field": field}, 0.3, 0).conclusion["text"]
    assert f'{cause} "−1"' in text


@pytest.mark.parametrize(
    ("start", "said"), [("first", "without any stubborn agent too"), ("random", "prefer it anyway")]
)
@pytest.mark.parametrize("field", [0, -0.5])
def test_the_stubborn_in_a_group_get_no_credit_for_a_bias(start, said, field):
    agent = {"rule": "curie-weiss", "beta": 1.5, "field": field}
    keys = {"group": {"stubborn": 0.02}, "prompt": {"shuffle_labels": False}}
    text = study(agent, [50], sweeps=100, start=start, **keys).conclusion["text"]
    assert (said in text) == bool(field)


def test_too_few_runs_cannot_tell_what_the_stubborn_do():
    graph = {"shape": "complete", "sizes": [100], "stubborn": 0.01}
    for seed in SEEDS:
        text = network(ISING, graph, seed, replicas=4, sweeps=20).conclusion["text"]
        assert "cannot tell what the one stubborn agent changed" in text
        assert not re.search("no difference|agents pick|chance picks", text)


@pytest.mark.slow(after=4)
@pytest.mark.parametrize("kind", ["network", "lattice", "group"])
@pytest.mark.parametrize("field", [0, -1.5])
def test_deaf_crowd(kind, field):
    for seed in SEEDS if field else [0]:
        text = crowd(kind, ISING | {"coupling": 0, "field": field}, 0.2, seed).conclusion["text"]
        assert re.search("changed? nothing", text)
        assert not re.search("stubborn agents.* pick |steering|carried|flip to", text)
        assert ("are split" in text) == (field == 0)


@pytest.mark.parametrize("kind", ["network", "lattice", "group"])
def test_loud_minority(kind):
    found = crowd(kind, ISING | {"coupling": 0.1, "field": 6}, 0.8, 0)
    first = "yes" if kind == "network" else "+1"
    assert [*ended(found)] == [first]
    assert "The crowd is split" in found.conclusion["text"]
    assert f'of the 20 free agents hold "{first}", against 80 stubborn' in found.conclusion["text"]
    assert "agents agree" not in found.conclusion["text"]
    assert found.conclusion["winner"] is None


def test_a_bias_picks_only_in_more_runs_than_luck_would_send_its_way():
    agent = ISING | {"field": 2}
    few, enough = (study(agent, sweeps=200, replicas=n).conclusion["text"] for n in (3, 6))
    assert "too few runs" in few
    assert "bias picks" not in few
    assert 'bias picks "+1"' in enough


@pytest.fixture
def two_models(server, monkeypatch):
    def tokens(prompt):
        logit = 0.3 * sum(neighbours(prompt))
        if server.requests[-1]["model"] == "bigot:7b":
            logit = logit / 10 - 1
        odds = {"yes": -math.log1p(math.exp(-logit)), "no": -math.log1p(math.exp(logit))}
        return sorted(odds.items(), key=lambda each: -each[1])

    monkeypatch.setenv("COLUMNS", "100")
    server.reply = lambda prompt, _: tokens(prompt)[0][0]
    server.models, server.tokens = {"friend:7b": "1" * 64, "bigot:7b": "2" * 64}, tokens


def test_two_models(two_models, capsys, tmp_path):
    preset = preset_file(
        tmp_path, {"model": "friend:7b", "mode": "logprobs"}, [6], [0.2, 3], sweeps=60
    )
    vary = ["--vary", 'agent.model=["friend:7b","bigot:7b"]', "--out", tmp_path / "both"]
    for words in (["run", preset, *vary], ["report", tmp_path / "both", "--details"]):
        status, out, err = command(capsys, *words)
        assert status == 0, err
        opening, _, rest = " ".join(out.split()).partition("J̃ and h̃: the policy's own")
        assert re.search(r"friend:7b: at T = 0.2, [^;]*\(cooperative\); \w+ at T = 3\.", opening)
        assert re.search(r'bigot:7b: at T = 0.2 and 3, [^;]*"no"[^;]*\(bias-dominated\)', opening)
        assert "J̃ bigot:7b" in rest
    assert "The crowd agrees at every value of agent.model (at T = 0.2)." in rest


def test_two_models_on_a_network(two_models, capsys, tmp_path):
    agent = {"model": "friend:7b", "mode": "logprobs"}
    preset = preset_file(tmp_path, agent, [6], [0.1, 3], sweeps=200)
    preset.write_text(preset.read_text().replace("[lattice]", '[network]\nshape = "square"'))
    vary = ["--vary", 'agent.model=["friend:7b","bigot:7b"]']
    status, out, err = command(capsys, "run", preset, *vary)
    assert status == 0, err
    opening, _, rest = " ".join(out.split()).partition("J̃ and h̃")
    friend, bigot = opening.split("bigot:7b: ")
    assert re.search(r"friend:7b: at T = 0.1, .*against 5\d% if they ignored each other", friend)
    assert re.search(r'against (100|over 99)% if they ignored each other.* bias picks "no"', bigot)
    assert "h̃ bigot:7b" in rest


@pytest.mark.slow
def test_big_majority(capsys, tmp_path):
    # The solution of m = tanh(1.3 m) is 0.752, so 88% hold one label.
    agent = {"rule": "curie-weiss", "beta": 1.3}
    for seed in SEEDS:
        found = study(agent, [200], seed=seed, group={}, sweeps=300, replicas=4)
        assert None not in ended(found)
        assert found.conclusion["text"].startswith("Most groups do not reach consensus")
        assert re.search("agree by a clear majority: 8[678]%", found.conclusion["text"])
    out = command(capsys, "probe", "--preset", preset_file(tmp_path, agent, [200], group={})).out
    assert re.search("agree by a clear majority, with 8[78]%", " ".join(out.split()))


def test_pieces_that_cancel_out_are_judged_where_they_are_cold(tmp_path):
    pairs = graph_file(tmp_path, [(2 * n, 2 * n + 1) for n in range(20)])
    text = network(ISING, {"file": str(pairs)}, 1, temperatures=(0.1, 5)).conclusion["text"]
    assert "of 2 agents each. At T = 0.1, each ends in agreement within itself in 6 of 6" in text


@pytest.mark.parametrize(("size", "cause"), [(3, "extra agent"), (4, "chance picks")])
def test_an_odd_group_cannot_start_even(size, cause):
    found = study({"rule": "curie-weiss", "beta": 5}, [size], group={}, replicas=200)
    # Of three, a majority of two wins or loses an agent equally often, so p = ½ + ½ (1 − p).
    truth = 2 / 3 if size == 3 else 0.5
    assert ended(found)["−1"] / 200 == pytest.approx(truth, abs=3 * 0.5 / math.sqrt(200))
    assert cause in found.conclusion["text"]


def test_the_odd_agent_is_named_where_the_exact_chain_leans_its_way():
    forgetful = study({"rule": "curie-weiss", "beta": 0}, [11], group={}, replicas=60)
    assert "chance picks" in forgetful.conclusion["text"]
    biased = {"rule": "curie-weiss", "beta": 3, "field": 0.1}
    found = study(biased, [5], group={}, prompt={"shuffle_labels": False}, replicas=100)
    assert 'odd group favours "−1"' in found.conclusion["text"]


def test_moderates_who_rebel_near_unanimity_are_no_contrarians(capsys, tmp_path):
    agent = {"function": by(moderate)[1], "samples": 2}
    preset = preset_file(tmp_path, agent, [50], [1], group={})
    for words in (["run", preset], ["probe", "--preset", preset]):
        said = " ".join(command(capsys, *words).out.split())
        assert "follow some majorities and resist others" in said
        assert not re.search("go against|no sign of following|is cooperation|ignored each", said)


def test_every_member_that_leans_to_the_winner_is_named():
    members = [
        ISING | {"name": "many", "field": 0.5, "count": 39},
        ISING | {"name": "one", "field": 0.02, "count": 1},
    ]
    found = run({"member": members, "network": {"shape": "ring"}, "run": {"temperatures": [1.0]}})
    assert 'The bias of many and one picks "yes"' in found.conclusion["text"]


def test_one_stubborn_agent_does_not_favour_a_start_against_the_bias():
    keys = {"lattice": {"stubborn": 0.01}, "start": "second", "sweeps": 100}
    text = study(ISING | {"field": 0.1}, [10], **keys).conclusion["text"]
    assert "the start picks the answer" in text


def test_a_group_that_starts_unanimous_shows_nothing():
    found = study({"rule": "curie-weiss", "beta": 0}, [50], group={}, start="first").conclusion
    assert (found["winner"], "stops at once" in found["text"]) == (None, True)


def test_the_start_picks_only_where_the_crowd_is_frozen():
    text = study(ISING, [4], [0.5, 2.2], start="first", sweeps=2000).conclusion["text"]
    assert "At T = 0.5, the runs stayed where they started, so the start picks" in text


def test_a_stubborn_hub_among_contrarians_drives_them_away():
    graph = {"shape": "star", "sizes": [20], "stubborn": 0.05, "placement": "hubs"}
    text = network(ISING | {"coupling": -1}, graph, 1, temperatures=(0.3,)).conclusion["text"]
    assert 'drove the others away from "no"' in text


def test_a_scan_finds_no_switch_where_only_the_stubborn_grow(tmp_path, capsys):
    path = preset_file(tmp_path, ISING | {"coupling": 0.1, "field": 6}, [10], sweeps=50)
    found = command(capsys, "run", path, "--vary", "lattice.stubborn=[0.1,0.5,0.8]", "--json").json
    assert found["scans"][0]["switch"] is None
    assert min(found["scans"][0]["lean"]) > 0.99
