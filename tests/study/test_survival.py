"""Every kind of study and agent survives a kill, a server's restart and a full disk."""

import os
import random
import resource
import signal
import time

import fake_committee
import fake_game
import fake_network
import pytest
import real_tasks
import tomli_w
from helpers import assert_same_rows, hurried, spawn, wait_for

from llm_lattice_tui import run
from llm_lattice_tui.llm.exchanges import SPOT_QUESTIONS

# The default, `--in-flight auto`, searches up to here, which bounds the calls that a kill repeats.
IN_FLIGHT = 8
CEILING = f"from llm_lattice_tui.llm import capacity; capacity.MOST = {IN_FLIGHT}"
# A user's own agent, whose calls the stand-in can count.
PIPELINE = """
import json, os, urllib.request

def agent(view):
    options = {"temperature": view.temperature, "seed": int(view.rng.integers(2**31))}
    body = {"messages": [{"content": view.prompt}], "options": options}
    address = f"http://{os.environ['OLLAMA_HOST']}/api/chat"
    with urllib.request.urlopen(address, json.dumps(body).encode()) as answer:
        return json.load(answer)["message"]["content"]
"""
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


def game(server, _, mode):
    fake_game.install(server)
    size, memory = (4, 1) if mode == "live" else (16, 3)
    agent = {"model": "toy", "mode": mode}
    return fake_game.design(agent, [size], memory, temperatures=[1.0], replicas=6, sweeps=5)


def free_answers(server, folder, _):
    def reply(prompt, options):
        rng = random.Random(f"{prompt} {options['seed']}")
        return f"I counted {rng.randrange(100)} times. Answer: {1000 + 7 * rng.randrange(3)}"

    server.reply = reply
    return fake_committee.design(real_tasks.sums(folder, 3), 3, sizes=[3])


def function(server, folder, design):
    (folder / "pipeline.py").write_text(PIPELINE)
    agent = {"function": "pipeline.py:agent", "mode": "live", "threads": 4}
    return design(server, folder, "live") | {"agent": agent}


@pytest.fixture(autouse=True)
def ceiling(tmp_path, monkeypatch):
    """Lowers the search's ceiling in each process that a test starts."""
    (folder := tmp_path / "site").mkdir()
    (folder / "sitecustomize.py").write_text(CEILING)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


@pytest.fixture(
    params=[
        pytest.param((committee, "logprobs"), id="cached-committee"),
        pytest.param((committee, "live"), id="live-committee"),
        pytest.param((network, "mixed"), id="mixed-network"),
        pytest.param((game, "logprobs"), id="cached-game", marks=pytest.mark.slow),
        pytest.param((game, "live"), id="live-game", marks=pytest.mark.slow),
        pytest.param((free_answers, None), id="free-answers", marks=pytest.mark.slow),
        pytest.param((function, game), id="function-game", marks=pytest.mark.slow),
        pytest.param((function, free_answers), id="function-sums", marks=pytest.mark.slow),
    ]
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


def repeated_at_a_stop(preset):
    """The calls in flight, and those with which a function is checked when its study goes on."""
    return IN_FLIGHT + SPOT_QUESTIONS * ("pipeline.py" in preset.read_text())


@pytest.mark.slow
def test_kills_at_random_moments(undisturbed, server, tmp_path):
    (preset, whole), rng, out = undisturbed, random.Random(1), tmp_path / "out"
    moments = sorted(rng.sample(range(1, whole.calls - 30), 3))
    server.delay = 0.04
    for calls in moments:
        calls = max(calls, len(server.requests) + 1)
        with hurried("run", preset, "--out", out) as process:
            wait_for(lambda calls=calls: len(server.requests) >= calls)
            time.sleep(rng.uniform(0, 0.05))
            process.kill()
        assert process.returncode == -signal.SIGKILL
    server.delay = 0
    assert_same_rows((resumed := run(preset, out=out)).path, whole.path)
    assert 0 <= resumed.calls - len(server.requests) <= IN_FLIGHT * len(moments)
    assert 0 <= len(server.requests) - whole.calls <= repeated_at_a_stop(preset) * len(moments)
    assert not list(out.rglob("*.tmp"))


@pytest.mark.slow
def test_a_restart_of_the_server(undisturbed, server, tmp_path):
    preset, whole = undisturbed
    server.delay = 0.01
    with spawn("run", preset, "--out", tmp_path / "out") as process:
        wait_for(lambda: len(server.requests) > whole.calls / 2)
        server.stop()
        waits = any("Waiting, because no Ollama server" in line for line in process.stderr)
        server.delay = 0
        server.start()
        process.communicate()
    if "pipeline.py" in preset.read_text():
        # A function that raises is not tried again, but the same command goes on.
        assert (waits, process.returncode) == (False, 1)
        run(preset, out=tmp_path / "out")
    else:
        assert (waits, process.returncode) == (True, 0)
    assert 0 <= len(server.requests) - whole.calls <= repeated_at_a_stop(preset)
    assert_same_rows(tmp_path / "out", whole.path)


@pytest.mark.slow
def test_a_full_disk(undisturbed, server, tmp_path, monkeypatch):
    preset, whole = undisturbed

    # Python would leave cut-off bytecode in the checkout, which breaks every later import.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    process = spawn("run", preset, "--out", tmp_path / "out", preexec_fn=limit)
    err = process.communicate()[1]
    assert (process.returncode, "File too large" in err, "Traceback" in err) == (1, True, False)
    assert server.requests, "the disk filled before the work began"
    assert_same_rows(run(preset, out=tmp_path / "out").path, whole.path)
    assert 0 <= len(server.requests) - whole.calls <= repeated_at_a_stop(preset)
