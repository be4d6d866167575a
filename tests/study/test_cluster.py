"""A real Dask scheduler with two worker processes, all on loopback."""

import json
import subprocess
import sys

import pytest
from helpers import TOY, assert_same_rows, hurried, preset_file, settings, wait_for

from llm_lattice_tui import run
from llm_lattice_tui.errors import InputError, LatticeError


@pytest.fixture
def cluster(tmp_path):
    def dask(*arguments):
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        arguments = [*arguments, *common, "--scheduler-file", str(tmp_path / "scheduler.json")]
        log = (tmp_path / f"dask{len(started)}.log").open("w")
        with log:
            started.append(subprocess.Popen([sys.executable, "-m", "dask", *arguments], stderr=log))

    started = []
    dask("scheduler", "--port", "0")
    for _ in range(2):
        dask("worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path))
    try:
        for number in (1, 2):
            wait_for(lambda: "Registered to" in (tmp_path / f"dask{number}.log").read_text())  # noqa: B023
        yield json.loads((tmp_path / "scheduler.json").read_text())["address"], started
    finally:
        for process in started:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_the_rows_equal_a_local_runs_although_a_worker_is_killed(cluster, server, tmp_path):
    address, (_, worker, _) = cluster
    agent = TOY | {"mode": "sampled", "samples": 5}
    preset = preset_file(tmp_path, agent, [16], [1, 2], sweeps=8000, replicas=16)
    process = hurried("run", preset, "--scheduler", address, "--out", tmp_path / "out")
    wait_for(lambda: len(list(tmp_path.glob("out/runs/*.parquet"))) > 1)
    assert json.loads((tmp_path / "out" / "study.json").read_text())["status"] == "running"
    worker.kill()
    assert process.wait() == 0
    assert_same_rows(tmp_path / "out", run(preset).path)


def test_live_mode_and_a_missing_scheduler_are_refused(closed_port, home, monkeypatch):
    monkeypatch.setattr("llm_lattice_tui.study.cluster.CONNECT_SECONDS", 0.3)
    with pytest.raises(InputError, match="cannot run live mode"):
        run(settings(TOY | {"mode": "live"}), scheduler=closed_port)
    with pytest.raises(LatticeError, match="no Dask scheduler answers"):
        run("quick", scheduler=closed_port)
    assert not home.exists()


@pytest.mark.slow
def test_a_network_on_the_cluster_equals_a_local_one(cluster, tmp_path):
    changes = {"run.sweeps": 50, "network.sizes": 100, "run.replicas": 2}
    local = run("stubborn-hubs", set=changes)
    remote = run("stubborn-hubs", set=changes, scheduler=cluster[0], out=tmp_path / "remote")
    assert remote.series.equals(local.series)
    assert remote.conclusion == local.conclusion


@pytest.mark.slow
def test_a_game_on_the_cluster_equals_a_local_one(cluster, tmp_path):
    changes = {"game.sizes": 6, "run.replicas": 4, "run.sweeps": 30}
    local = run("game-demo", set=changes)
    remote = run("game-demo", set=changes, scheduler=cluster[0], out=tmp_path / "remote")
    assert_same_rows(local.path, remote.path)
    assert remote.points.equals(local.points)
