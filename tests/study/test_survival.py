"""Committees and networks survive a kill, a server's restart and a full disk, as lattices do."""

import random
import resource
import signal
import time

import fake_committee
import fake_network
import pytest
import tomli_w
from helpers import assert_same_rows, hurried, spawn, wait_for

from llm_lattice_tui import run

IN_FLIGHT = 4
FIXED = ("--in-flight", IN_FLIGHT)
MEMBERS = [
    {"name": "reader", "model": "toy", "mode": "logprobs"},
    {"name": "talker", "model": "toy", "mode": "live", "system": "Speak."},
    {"name": "copier", "rule": "voter"},
]


def committee(server, folder, mode):
    fake_committee.install(server, coupling=0.3)
    questions = fake_committee.questions_file(folder, 8 if mode == "logprobs" else 3)
    replicas = 20 if mode == "logprobs" else 4
    return fake_committee.design(questions, replicas, {"mode": mode}, sizes=[3])


def network(server, folder, _):
    fake_network.install(server)
    graph = fake_network.graph_file(folder, [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)])
    return fake_network.design(None, {"file": str(graph)}, member=MEMBERS, sweeps=10, replicas=8)


@pytest.fixture(
    params=[(committee, "logprobs"), (committee, "live"), (network, "mixed")],
    ids=["cached-committee", "live-committee", "mixed-network"],
)
def undisturbed(request, server, tmp_path, monkeypatch):
    """A study's preset, and its results. Afterwards the cache is empty again."""
    design, mode = request.param
    (preset := tmp_path / "study.toml").write_text(tomli_w.dumps(design(server, tmp_path, mode)))
    whole = run(preset, out=tmp_path / "whole")
    assert len(server.requests) == whole.calls > 100
    server.requests = []
    monkeypatch.setenv("LLM_LATTICE_HOME", str(tmp_path / "other-home"))
    return preset, whole


def test_kills_at_random_moments(undisturbed, server, tmp_path):
    (preset, whole), rng, out = undisturbed, random.Random(1), tmp_path / "out"
    moments = sorted(rng.sample(range(1, whole.calls - 30), 3))
    server.delay = 0.04
    for calls in moments:
        calls = max(calls, len(server.requests) + 1)
        with hurried("run", preset, "--out", out, *FIXED) as process:
            wait_for(lambda calls=calls: len(server.requests) >= calls)
            time.sleep(rng.uniform(0, 0.05))
            process.kill()
        assert process.returncode == -signal.SIGKILL
    server.delay = 0
    assert_same_rows((resumed := run(preset, out=out)).path, whole.path)
    assert 0 <= resumed.calls - len(server.requests) <= IN_FLIGHT * len(moments)
    assert 0 <= len(server.requests) - whole.calls <= IN_FLIGHT * len(moments)
    assert not list(out.rglob("*.tmp"))


def test_a_restart_of_the_server(undisturbed, server, tmp_path):
    preset, whole = undisturbed
    server.delay = 0.01
    with spawn("run", preset, "--out", tmp_path / "out", *FIXED) as process:
        wait_for(lambda: len(server.requests) > whole.calls / 2)
        server.stop()
        assert any("Waiting, because no Ollama server" in line for line in process.stderr)
        server.delay = 0
        server.start()
        process.communicate()
    assert process.returncode == 0
    assert 0 <= len(server.requests) - whole.calls <= IN_FLIGHT
    assert_same_rows(tmp_path / "out", whole.path)


def test_a_full_disk(undisturbed, server, tmp_path):
    preset, whole = undisturbed

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    process = spawn("run", preset, "--out", tmp_path / "out", *FIXED, preexec_fn=limit)
    err = process.communicate()[1]
    assert (process.returncode, "File too large" in err, "Traceback" in err) == (1, True, False)
    assert server.requests, "the disk filled before the work began"
    assert_same_rows(run(preset, out=tmp_path / "out").path, whole.path)
    assert 0 <= len(server.requests) - whole.calls <= IN_FLIGHT
