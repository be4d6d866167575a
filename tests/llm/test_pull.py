"""`--pull`, against a stand-in that streams a download as Ollama does."""

import itertools
import os
import pty
import signal
import threading
import time

import pytest
from fake_server import FakeServer
from helpers import TOY, command, preset, preset_file, settings, spawn, wait_for

from llm_lattice_tui import probe, run, simulate
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import Stopped
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.pulling import pull_missing

AGENT = {"model": "new:1b", "mode": "logprobs"}
MANIFEST = {"status": "pulling manifest"}
HALF = {"status": "pulling a", "digest": "sha256:a", "total": 2 * 10**9, "completed": 10**9}


def with_registry(server):
    """Let the server pull any model, and return the list of those that it is asked for."""
    asked = []

    def pull(name):
        asked.append(name)
        yield from (MANIFEST, HALF, HALF | {"completed": 2 * 10**9})
        yield {"status": "pulling b", "digest": "sha256:b", "total": 10**8}
        server.models[name if ":" in name else f"{name}:latest"] = name
        yield {"status": "success"}

    server.pull = pull
    return asked


@pytest.fixture
def pulled(server):
    return with_registry(server)


@pytest.fixture
def hung_up(server):
    """A download that stays at half until the client hangs up, which sets this event."""
    ended = threading.Event()

    def pull(_):
        try:
            while True:
                yield HALF
                time.sleep(0.02)
        finally:
            ended.set()

    server.pull = pull
    return ended


def test_nothing_is_pulled_unasked_in_a_dry_run_or_twice(pulled, capsys, tmp_path):
    path = preset_file(tmp_path, AGENT)
    refused = command(capsys, "run", path)
    assert (refused.status, "--pull" in refused.err) == (2, True)
    for dry in (["run", path], ["queue", "add", path], ["probe", "new:1b"]):
        assert command(capsys, *dry, "--pull", "--dry-run").status == 0
    assert pulled == []

    first, again = (command(capsys, "run", path, "--pull", "--json") for _ in range(2))
    assert first.json["studies"][0]["status"] == "done"
    assert ("Pulled new:1b (2.1 GB)" in first.err, "Pulled" in again.err) == (True, False)
    assert pulled == ["new:1b"]


def test_every_command_pulls(pulled, idle_queue, capsys, tmp_path):
    path, questions = preset_file(tmp_path, AGENT), tmp_path / "questions.csv"
    questions.write_text("question,A,B,answer\nIs it?,yes,no,A\n")
    for arguments in (
        ["queue", "add", path, "--model", "a", "--model", "b"],
        ["probe", "c", "--max-calls", 0],
        ["tune", "d", "--max-calls", 1],
        ["committee", questions, "--model", "e", "--max-calls", 0],
    ):
        command(capsys, *arguments, "--pull")
    run(settings(AGENT), model="f", max_calls=0, pull=True)
    probe("g", set={"agent.mode": "logprobs"}, pull=True)
    simulate(settings(AGENT), model="h", pull=True)
    assert pulled == [*"abcdefgh"]


def test_each_members_model_is_pulled_to_each_server_that_lacks_it(server, pulled, tmp_path):
    questions = tmp_path / "questions.csv"
    questions.write_text("question,A,B,answer\nIs it?,yes,no,A\n")
    members = [{"name": name, "model": name} for name in ("toy", "a", "b")]
    members.append({"name": "hosted", "model": "toy", "api": "openai"})
    crowd = {"committee": {"questions": str(questions), "sizes": [4]}, "member": members}
    with FakeServer() as other:
        there = with_registry(other)
        other.models["a:latest"] = "a"
        run({"name": "mixed", **crowd}, host=[server.host, other.host], max_calls=0, pull=True)
    assert (pulled, there) == (["a", "b"], ["b"])


@pytest.mark.slow
def test_verifying_a_recording_pulls_its_model(pulled, capsys):
    command(capsys, "run", "demo", "--pull", "--set", "run.sweeps=2", "--set", "lattice.sizes=4")
    assert pulled == []
    command(capsys, "probe", "--preset", "demo", "--verify", 32, "--max-calls", 0, "--pull")
    assert pulled == ["smollm2-1.7b"]


@pytest.mark.parametrize(
    ("lines", "status", "message"),
    [
        ([MANIFEST, {"error": "pull model manifest: file does not exist"}], 2, "no such model"),
        ([HALF, {"error": "write blob: no space left on device"}], 1, "no space left"),
        ([HALF], 1, "broke off the download"),
        ([b"<html>\n"], 1, "is not Ollama's API"),
        (itertools.repeat(b" " * 2**20), 1, "limit of 32 MiB"),
    ],
)
def test_a_pull_that_fails_says_why(server, capsys, tmp_path, home, lines, status, message):
    server.pull = lambda _: lines
    ran = command(capsys, "run", preset_file(tmp_path, AGENT), "--pull", "--json")
    assert (ran.status, ran.out, (home / "results").exists()) == (status, "", False)
    assert "error: cannot pull new:1b: " in ran.err
    assert message in ran.err


@pytest.mark.parametrize("api", ["ollama", "openai"])
def test_a_server_that_is_no_ollama(server, pulled, capsys, tmp_path, api):
    server.about["/api/version"] = (404, b"File Not Found")
    ran = command(capsys, "run", preset_file(tmp_path, TOY | {"api": api}), "--pull")
    assert (ran.status, "--pull works only with Ollama" in ran.err, pulled) == (2, True, [])


def test_a_stop_ends_the_download(hung_up):
    progress = Progress()
    threading.Thread(target=lambda: (wait_for(lambda: progress.done), progress.stop())).start()
    with pytest.raises(Stopped):
        pull_missing([open_model(preset(AGENT), Access())], progress)
    assert hung_up.wait(30)
    assert (progress.done, progress.total) == (10**9, 2 * 10**9)


@pytest.mark.slow
@pytest.mark.parametrize("terminal", [False, True])
def test_the_progress_is_shown_and_ctrl_c_says_how_to_go_on(hung_up, tmp_path, terminal):
    ours, theirs = pty.openpty() if terminal else os.pipe()
    arguments = ["run", preset_file(tmp_path, AGENT), "--pull", "--json"]
    process, shown = spawn(*arguments, stderr=theirs, env=os.environ | {"TERM": "xterm"}), b""
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as stream:
        while b"50%" not in shown:
            shown += stream.read(4096) or pytest.fail(shown.decode())
        process.send_signal(signal.SIGINT)
        while b"same command goes on" not in shown:
            shown += stream.read(4096) or pytest.fail(shown.decode())
        assert (process.communicate()[0], process.returncode) == ("", 130)
    assert (b"Pulling new:1b" in shown, "━".encode() in shown) == (True, terminal)
