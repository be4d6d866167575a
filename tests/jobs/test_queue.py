import os
import signal
import sqlite3
from base64 import b64decode

import pytest
from fake_server import CHECKS, FakeServer, usable_reply
from helpers import (
    TOY,
    assert_same_rows,
    command,
    preset_file,
    spawn,
    study,
    wait_for,
    workers_of,
)

from llm_lattice_tui import load, run
from llm_lattice_tui.jobs.database import transaction
from llm_lattice_tui.jobs.queue import Queue
from llm_lattice_tui.jobs.tasks import enqueue, plan_of, server_settings_of
from llm_lattice_tui.jobs.worker import MAX_DEATHS
from llm_lattice_tui.preset.loading import load_variants
from llm_lattice_tui.study.plan import Setup, plans_of

ISING = {"rule": "ising"}
LIVE = TOY | {"mode": "live"}


def states(queue):
    return {job.id: job.state for job in queue.jobs()}


@pytest.mark.slow
def test_eight_adds_at_once_start_one_worker_and_lose_no_job(queue, server, capsys, tmp_path):
    preset = preset_file(tmp_path, LIVE, sweeps=1, replicas=1)
    server.open.clear()
    adding = [spawn("queue", "add", preset, "--set", f"seed={seed}") for seed in range(8)]
    assert [each.communicate()[1] for each in adding] == [""] * 8
    wait_for(lambda: server.requests)
    assert len(workers_of(queue)) == 1
    server.open.set()
    jobs = command(capsys, "queue", "wait", "--json").json["jobs"]
    assert sorted((j["id"], j["state"], j["done"], j["total"]) for j in jobs) == [
        (number, "done", 1, 1) for number in range(1, 9)
    ]
    assert len({load(job["out"]).runs["m"][0] for job in jobs}) > 1
    wait_for(lambda: not workers_of(queue))
    assert (queue.folder / "worker.log").read_text() == ""


@pytest.mark.slow
def test_a_job_added_as_the_worker_exits_is_not_stranded(queue, capsys, tmp_path):
    preset = preset_file(tmp_path, ISING)
    for seed in range(6):
        command(capsys, "queue", "add", preset, "--set", f"seed={seed}")
        # Not through the queue, which would start a worker and hide a stranded job.
        wait_for(lambda: "Done" in queue.log(seed + 1))  # noqa: B023
    assert set(states(queue).values()) == {"done"}


@pytest.mark.slow
def test_the_worker_outlives_its_terminal_and_a_dead_one_is_replaced(
    queue, server, capsys, tmp_path
):
    preset = preset_file(tmp_path, LIVE, sweeps=8)
    server.delay = 0.02
    options = ["--out", "relative", "--in-flight", 4]
    shell = spawn("queue", "add", preset, *options, cwd=tmp_path, start_new_session=True)
    shell.communicate()
    with pytest.raises(ProcessLookupError):  # a hang-up would find nothing of the session left
        os.killpg(shell.pid, signal.SIGHUP)
    wait_for(lambda: len(server.requests) > 50)
    (worker,) = workers_of(queue)
    worker.kill()
    wait_for(lambda: not workers_of(queue))

    server.delay = 0
    wait_for(lambda: command(capsys, "presets") and "died" in queue.log(1))
    wait_for(lambda: "Done" in queue.log(1))
    assert "Its worker died" in command(capsys, "queue", "log", 1).out
    made, alone = len(server.requests), run(preset)
    assert made - alone.calls <= 4 + CHECKS
    assert_same_rows(tmp_path / "relative", alone.path)


@pytest.mark.slow
def test_a_job_keeps_its_preset_and_a_failed_one_does_not_stop_the_rest(
    queue, server, capsys, tmp_path
):
    recording = study(TOY).path / "recording.json"
    kept = preset_file(tmp_path, {"recording": str(recording)}, name="kept")
    expected = run(kept, out=tmp_path / "expected").path
    server.open.clear()
    command(capsys, "queue", "add", preset_file(tmp_path, LIVE, sweeps=1))
    assert "ollama pull late" in command(capsys, "queue", "add", kept, "--model", "late").err
    command(capsys, "queue", "add", kept, "--out", tmp_path / "out")
    kept.unlink()
    recording.unlink()
    server.open.set()

    ran = command(capsys, "queue", "wait")
    assert (ran.status, states(queue)) == (1, {1: "done", 2: "failed", 3: "done"})
    assert "has no model late" in ran.out
    assert_same_rows(tmp_path / "out", expected)

    server.models["late:latest"] = "b" * 64
    command(capsys, "queue", "retry")
    assert command(capsys, "queue", "wait", 2).status == 0


@pytest.mark.slow
def test_pause_resume_cancel_and_retry_lose_no_reply(queue, server, capsys, tmp_path):
    preset = preset_file(tmp_path, LIVE, sweeps=10)
    server.delay, server.reply = 0.03, usable_reply
    command(capsys, "queue", "add", preset)
    for stop, go, state in (("pause", "resume", "paused"), ("cancel", "retry", "cancelled")):
        before = len(server.requests)
        wait_for(lambda: len(server.requests) > before + 10)  # noqa: B023
        command(capsys, "queue", stop, 1)
        wait_for(lambda: not workers_of(queue))
        assert states(queue) == {1: state}
        assert command(capsys, "queue", "wait", 1).status == 1
        command(capsys, "queue", go, 1)
    wait_for(lambda: queue.jobs()[0].calls_per_second and queue.jobs()[0].seconds_left)
    server.delay = 0
    (job,) = command(capsys, "queue", "wait", "--json").json["jobs"]
    assert (
        len(server.requests) == load(job["out"]).calls == run(preset, out=tmp_path / "alone").calls
    )


@pytest.mark.slow
def test_a_job_without_its_server_pauses_lets_others_by_and_goes_on(
    queue, server, capsys, tmp_path, monkeypatch
):
    server.stop()
    command(capsys, "queue", "add", preset_file(tmp_path, TOY))
    monkeypatch.delenv("OLLAMA_HOST")  # the job has its own
    command(capsys, "queue", "add", preset_file(tmp_path, ISING))
    wait_for(lambda: states(queue) == {1: "paused", 2: "done"})
    assert "goes on by itself" in command(capsys, "queue", "list").out
    server.start()
    assert command(capsys, "queue", "wait", 1).status == 0


@pytest.mark.slow
def test_a_job_pauses_until_a_shell_gives_its_key_which_is_never_stored(
    idle_queue, server, capsys, tmp_path, monkeypatch
):
    monkeypatch.setenv("OLLAMA_API_KEY", "secret-one")
    command(capsys, "queue", "add", preset_file(tmp_path, TOY))
    (idle_queue.folder / "worker.lock").unlink()
    monkeypatch.setenv("OLLAMA_API_KEY", "secret-two")
    wait_for(lambda: states(idle_queue) == {1: "paused"})
    assert "key" in idle_queue.jobs()[0].message
    assert not server.requests
    assert not any(b"secret" in f.read_bytes() for f in idle_queue.folder.rglob("*") if f.is_file())
    monkeypatch.setenv("OLLAMA_API_KEY", "secret-one")
    command(capsys, "queue", "resume")
    assert command(capsys, "queue", "wait").status == 0


@pytest.mark.slow
def test_a_job_has_the_key_and_the_proxy_of_the_shell_that_added_it(
    queue, server, capsys, tmp_path, monkeypatch, closed_port, home
):
    server.open.clear()
    monkeypatch.setenv("http_proxy", closed_port)
    monkeypatch.setenv("OPENAI_API_KEY", "secret-of-the-worker")
    command(capsys, "queue", "add", preset_file(tmp_path, TOY | {"mode": "logprobs"}))
    wait_for(lambda: server.requests)

    with FakeServer() as proxy:  # it answers in place of the server behind it
        proxy.key = "secret-of-the-job"
        monkeypatch.setenv("OPENAI_API_KEY", proxy.key)
        monkeypatch.setenv("http_proxy", f"http://me:secret-password@{proxy.host}")
        preset = preset_file(tmp_path, TOY | {"mode": "logprobs", "api": "openai"}, name="second")
        command(capsys, "queue", "add", preset, "--host", "model.test:8000")
        monkeypatch.delenv("OPENAI_API_KEY")
        monkeypatch.delenv("http_proxy")
        server.open.set()
        assert command(capsys, "queue", "wait").status == 0
    assert proxy.last_target.startswith("http://model.test:8000/")
    assert b64decode(proxy.last_headers["Proxy-Authorization"][6:]) == b"me:secret-password"
    assert not any(b"secret-" in file.read_bytes() for file in home.rglob("*") if file.is_file())


@pytest.mark.slow
def test_a_job_that_keeps_killing_its_worker_fails(idle_queue, capsys, tmp_path):
    command(capsys, "queue", "add", preset_file(tmp_path, ISING), "--vary", "seed=[1,2]")
    with transaction(idle_queue.database) as jobs:
        jobs.update(1, state="running", deaths=MAX_DEATHS - 1)
    (idle_queue.folder / "worker.lock").unlink()
    command(capsys, "queue", "wait")
    assert states(idle_queue) == {1: "failed", 2: "done"}


@pytest.mark.slow
def test_order_and_wrong_requests(idle_queue, capsys, tmp_path):
    command(capsys, "queue", "add", preset_file(tmp_path, ISING), "--vary", "seed=[1,2,3,4]")
    command(capsys, "queue", "move", 3)
    command(capsys, "queue", "move", 1, 4)
    assert list(states(idle_queue)) == [3, 2, 4, 1]
    for arguments, message in (
        (["pause", 1, 9], "no job 9"),
        (["resume", 1], "cannot resume job 1: it is queued"),
        (["move", 1, 5], "places are 1 to 4"),
        (["log", 0], "no job 0"),
        (["add", "quick", "--set", "run.replicas=0"], "run.replicas"),
    ):
        ran = command(capsys, "queue", *arguments)
        assert ran.status == 2
        assert message in ran.err
    assert list(states(idle_queue).values()) == ["queued"] * 4


def test_a_damaged_or_newer_queue_is_named_and_stops_nothing_else(queue, capsys):
    queue.folder.mkdir(parents=True)
    with sqlite3.connect(queue.database) as database:
        database.execute("PRAGMA user_version = 2")
    database.close()
    assert "upgrade" in command(capsys, "queue", "list").err
    queue.database.write_text("nonsense" * 100)
    assert "damaged" in command(capsys, "queue", "list").err
    assert command(capsys, "presets").status == 0


def test_a_server_that_drops_connections_pauses_a_job(queue, server, capsys, tmp_path):
    server.deaf = True
    command(capsys, "queue", "add", preset_file(tmp_path, TOY))
    wait_for(lambda: states(queue) == {1: "paused"})
    assert queue.jobs()[0].active


def test_a_budget_is_shared_and_outlasts_a_restart(idle_queue, server, capsys, tmp_path):
    command(
        capsys,
        "queue",
        "add",
        preset_file(tmp_path, LIVE),
        "--vary",
        "seed=[1,2,3]",
        "--max-calls",
        10,
    )
    with transaction(idle_queue.database) as jobs:
        jobs.update(1, state="running", calls=2)
    (idle_queue.folder / "worker.lock").unlink()
    assert command(capsys, "queue", "wait").status == 1
    assert (set(states(idle_queue).values()), len(server.requests)) == ({"paused"}, 8)


@pytest.mark.slow
def test_a_job_that_mixes_a_rule_and_a_model_keeps_its_server_settings(queue, server, monkeypatch):
    mixed = {"network": {"sizes": [4]}, "run": {"temperatures": [1.0]}}
    rule, model = {"name": "rule"} | ISING, {"name": "model"} | TOY
    monkeypatch.setattr(queue, "add", lambda new, _: new)
    for members in ([rule, model], [model, rule]):
        agent = {"agent": TOY | {"api": "openai"}} if members[0] is model else {}
        variants = load_variants(mixed | agent | {"member": members})
        monkeypatch.setenv("OPENAI_ORG_ID", "when-added")
        (job,) = enqueue(plans_of(variants, None, Setup(hosts=[server.host])), queue)
        monkeypatch.setenv("OPENAI_ORG_ID", "when-run")
        with server_settings_of(job.task, {}):
            assert os.environ["OPENAI_ORG_ID"] == "when-added"


def test_a_job_finds_its_inputs_beside_a_queue_that_was_moved(idle_queue, tmp_path):
    (added,) = plans_of(load_variants("committee-demo"), tmp_path / "out", Setup())
    (job,) = enqueue([added], idle_queue)
    moved = Queue(idle_queue.folder.rename(tmp_path / "moved"))
    with transaction(moved.database) as jobs:
        plan = plan_of(job, jobs.task(job.id), moved)
    assert plan.source.content() == added.source.content() != {}


def test_a_key_in_the_query_of_an_address_is_not_stored(queue, server, home, capsys, tmp_path):
    preset = preset_file(tmp_path, TOY | {"mode": "live", "api": "openai"}, sweeps=2, replicas=1)
    command(capsys, "queue", "add", preset, "--host", f"http://{server.host}/v1?key=secret-one")
    assert command(capsys, "queue", "wait").status == 0
    assert server.last_target.endswith("?key=secret-one")
    assert not any(b"secret-" in file.read_bytes() for file in home.rglob("*") if file.is_file())
