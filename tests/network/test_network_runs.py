"""What networks share with the other kinds: output, refusals, continuing, the queue, recordings."""

import html
import shutil

import pytest
import tomli_w
from fake_network import FIVE_NODES, design, graph_file, install
from helpers import assert_same_rows, command, wait_for

from llm_lattice_tui import load, run

SHORT = ["--set", "run.sweeps=50"]
MIXED = [
    {"name": "reader", "model": "toy", "mode": "logprobs"},
    {"name": "talker", "model": "toy", "mode": "live", "system": "Speak."},
    {"name": "copier", "rule": "voter"},
]


@pytest.fixture
def mixed(server, tmp_path):
    install(server)
    graph_file(tmp_path, [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)])
    settings = design(None, {"file": "graph.csv"}, member=MIXED, sweeps=8, replicas=4)
    (path := tmp_path / "mixed.toml").write_text(tomli_w.dumps(settings))
    return path


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("preset", ["potts", "stubborn-hubs", "mixed-crowd", "network-demo"])
def test_the_answer_comes_first_in_forty_lines(preset, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    lines = command(capsys, "run", preset, *SHORT).out.splitlines()
    assert lines[2].startswith(("The agents ", "The free agents "))
    assert "ignored each other" in " ".join(lines[:8])
    assert len(lines) <= 40


def test_a_mixed_crowd_costs_what_its_dry_run_says(mixed, tmp_path, capsys):
    (cost,) = command(capsys, "run", mixed, "--dry-run", "--json").json["studies"]
    assert "The agents can meet 27 situations." in cost["notes"]
    whole = run(mixed, out=tmp_path / "whole")
    assert cost["calls"] == pytest.approx(whole.calls, rel=0.2)
    assert whole.couplings["member"].to_list() == ["reader", "talker", "copier"]
    assert set(whole.updates.drop_nulls("reply")["member"]) == {"talker"}


@pytest.mark.slow
def test_a_folder_stands_alone_is_mended_grows_and_replays(mixed, server, tmp_path, home):
    whole = run(mixed, out=tmp_path / "whole").path
    moved, calls = shutil.copytree(whole, tmp_path / "moved"), len(server.requests)
    (tmp_path / "graph.csv").unlink()
    shutil.rmtree(home)
    for file in [*moved.glob("members/*1.parquet"), moved / "policy.parquet"]:
        file.write_bytes(b"damaged")
    run(moved, out=moved)
    assert_same_rows(whole, moved)
    assert_same_rows(whole, run(moved, set={"agent.recording": moved / "recording.json"}).path)
    assert len(server.requests) == calls
    grown = run(moved, set={"run.temperatures": [0.5]}, out=moved)
    assert grown.policy["temperature"].unique().sort().to_list() == [0.5, 1]


@pytest.mark.slow
def test_a_queued_network_keeps_its_graph(mixed, queue, tmp_path, capsys, server):
    server.open.clear()
    (job,) = command(capsys, "queue", "add", mixed, "--json").json["jobs"]
    (tmp_path / "graph.csv").unlink()
    server.open.set()
    wait_for(lambda: not queue.jobs()[0].active)
    assert len(load(job["out"]).runs) == 4


@pytest.mark.slow
def test_names_of_nodes_and_labels_stay_text(tmp_path, capsys):
    name = "=<b>[red]007[/] $x$"
    path = graph_file(tmp_path, [(name, other) for other in ("a", "b", "c")] + [("a", "a")])
    changes = ["--set", f"network.file={path}", "--set", 'prompt.labels=["<i>", "$y$", "=z"]']
    changes += ["--set", "network.stubborn=0.25", *SHORT, "--out", tmp_path / "out"]
    ran = command(capsys, "run", "stubborn-hubs", *changes, "--details")
    assert name in ran.out
    assert "loop" in ran.err
    files = ["--html", tmp_path / "page.html", "--figures", tmp_path / "figures"]
    assert command(capsys, "report", tmp_path / "out", *files).status == 0
    page = (tmp_path / "page.html").read_text()
    assert html.escape(name) in page
    assert "<i>" not in page
    assert "'=z" in (tmp_path / "figures/shares.csv").read_text()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ("network.shape=honeycomb network.sizes=5", "side must be even"),
        ("network.shape=regular network.sizes=7 network.degree=3", "network.degree"),
        ("network.shape=small-world network.sizes=50 network.degree=3", "an even network.degree"),
        ("network.shape=random network.sizes=4 network.degree=5", "lower network.degree"),
        ("network.shape=complete network.sizes=100000", "the limit is 20,000,000; lower network"),
        ("network.shape=cubic network.sizes=200", "8,000,000 agents"),
        ("network.shape=hexagon", "network.shape"),
        ("network.directed=true", "is for a file or the shapes"),
        ("network.stubborn=0.001", "is 0 of 64 agents"),
        ("network.shape=star network.sizes=300 network.sees=299", "lower network.sees"),
        ("prompt.labels=[red,Red,blue]", "prompt.labels"),
        ("prompt.labels=[ｒed,red]", "two of them look alike"),
        ("prompt.labels=[a,b,c,d,e,f,g]", "prompt.labels"),
        ("agent.rule=curie-weiss agent.beta=2", "needs a [group]"),
        ("run.flip=reply", "means nothing for a [network]"),
    ],
)
def test_an_impossible_network_is_refused_with_the_key_to_change(changes, cause, capsys):
    words = [word for change in changes.split() for word in ("--set", change)]
    ran = command(capsys, "run", "potts", *words)
    assert ran.status == 2
    assert cause in ran.err


def test_lattices_keep_to_two_labels(capsys, tmp_path):
    assert (
        "use a [network]" in command(capsys, "run", "ising", "--set", "prompt.labels=[a,b,c]").err
    )
    assert (
        "nothing for a [lattice]" in command(capsys, "run", "ising", "--set", "agent.inertia=1").err
    )
    file = ["--set", f"network.file={graph_file(tmp_path, FIVE_NODES)}"]
    assert "has 5 nodes" in command(capsys, "run", "potts", *file, "--set", "network.sizes=9").err


def test_auto_says_beforehand_when_it_must_sample(server, tmp_path, caplog):
    install(server)
    server.tokens = None
    found = run(design({"model": "toy"}, {"file": graph_file(tmp_path, FIVE_NODES)}), max_calls=20)
    assert "takes 14,400 more calls" in caplog.text
    assert "returns no log-probabilities" in caplog.text
    assert found.status == "interrupted"


def test_a_key_without_effect_and_a_cap_on_neighbours_are_named(capsys):
    changes = ["network.shape=complete", "network.sizes=12", "network.degree=6", "run.sweeps=20"]
    ran = command(capsys, "run", "potts", *(word for each in changes for word in ("--set", each)))
    assert "network.degree has no effect on a complete graph" in ran.err
    assert "each shown at most 8 neighbours" in ran.out
