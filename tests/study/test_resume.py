"""Running the same command again continues the work, whatever stopped it."""

import json
import random
import resource
import signal
import threading
import time

import polars as pl
import pytest
from fake_server import FakeServer, usable_reply
from helpers import TOY, assert_same_rows, command, hurried, preset_file, spawn, study, wait_for

from llm_lattice_tui import load, run
from llm_lattice_tui.errors import InputError, LatticeError, ServerError
from llm_lattice_tui.kinds.lattice.tables import FORMAT_1

ISING = {"rule": "ising"}
IN_FLIGHT = 4


def status(folder):
    return json.loads((folder / "study.json").read_text())["status"]


@pytest.mark.slow
def test_twenty_kills_leave_the_same_rows_and_a_folder_that_polars_always_reads(tmp_path):
    preset = preset_file(tmp_path, ISING, [16], [2, 2.5], sweeps=8000, replicas=600)
    out, rng = tmp_path / "killed", random.Random(1)
    failures, reads, ended = [], [0], threading.Event()

    def keep_reading():
        wait_for((out / "study.json").exists)
        while not ended.wait(0.05):
            try:
                for table in FORMAT_1:
                    pl.scan_parquet(out / table / "*.parquet").tail(1).collect()
                assert pl.read_parquet(out / "runs/*.parquet").is_unique().all()
                reads[0] += 1
            except Exception as failure:
                failures.append(failure)

    reader = threading.Thread(target=keep_reading)
    reader.start()
    try:
        for _ in range(20):
            batches = len(list(out.glob("series/*")))
            process = hurried("run", preset, "--out", out, "--workers", 1)
            wait_for(lambda: len(list(out.glob("series/*"))) > batches)  # noqa: B023
            time.sleep(rng.uniform(0, 0.15))
            process.kill()
            assert process.wait() == -signal.SIGKILL
        assert 0 < len(load(out).runs) < 1200
        run(preset, out=out)
    finally:
        ended.set()
        reader.join()
    assert (failures, reads[0] > 20) == ([], True)
    assert_same_rows(out, run(preset, out=tmp_path / "alone").path)
    assert not list(out.rglob("*.tmp"))


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("renames", range(4))
def test_a_crash_between_any_two_renames(tmp_path, renames):
    whole = study(ISING, log_updates=True, out=tmp_path / "whole").path
    out = study(ISING, log_updates=True, out=tmp_path / "out").path
    for table in ("series", "updates", "counts", "runs")[renames:]:
        (out / table / "000001.parquet").rename(out / table / "000001.tmp")
    assert len(load(out).series) == 0
    study(ISING, log_updates=True, out=out)
    assert_same_rows(out, whole)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("agent", [{"mode": "live"}, {"mode": "sampled", "samples": 20}])
def test_only_the_calls_in_flight_are_repeated(server, tmp_path, monkeypatch, agent, stop):
    preset = preset_file(tmp_path, TOY | agent, [4], sweeps=4)
    server.delay, server.reply = 0.01, usable_reply
    # A shell that started the tests in the background has them ignore Ctrl-C.
    listen = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    options = ["--out", tmp_path / "out", "--in-flight", IN_FLIGHT]
    process = spawn("run", preset, *options, preexec_fn=listen)
    wait_for(lambda: len(server.requests) > 150)
    process.send_signal(stop)
    err = process.communicate()[1]
    if stop != signal.SIGKILL:
        assert (process.returncode, status(tmp_path / "out")) == (130, "interrupted")
        assert "same command continues" in err
    server.delay = 0
    run(preset, out=tmp_path / "out")
    made = len(server.requests)

    monkeypatch.setenv("LLM_LATTICE_HOME", str(tmp_path / "other"))
    alone = run(preset)
    assert 0 <= made - alone.calls <= (IN_FLIGHT if stop == signal.SIGKILL else 0)
    assert_same_rows(tmp_path / "out", alone.path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "agent", [ISING, TOY | {"mode": "live"}, TOY | {"mode": "sampled", "samples": 30}]
)
def test_a_full_disk(server, tmp_path, agent):
    preset = preset_file(
        tmp_path, agent, [4], sweeps=12 if agent.get("mode") == "live" else 4000, replicas=4
    )
    study(ISING)  # the kernel is compiled and cached before the limit bites

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    process = spawn("run", preset, "--out", tmp_path / "out", preexec_fn=limit)
    err = process.communicate()[1]
    assert process.returncode == 1
    assert "File too large" in err
    assert "Traceback" not in err
    run(preset, out=tmp_path / "out")
    assert_same_rows(tmp_path / "out", run(preset, out=tmp_path / "alone").path)


def test_a_larger_grid_runs_only_what_is_new(server, tmp_path):
    agent, server.reply = TOY | {"mode": "sampled", "samples": 5}, usable_reply
    first = study(agent, [4], [1], replicas=2)
    before = {file: file.stat().st_mtime_ns for file in first.path.rglob("*.parquet")}
    grown = study(agent, [4, 6], [1, 2], replicas=4)
    assert (grown.path, grown.calls) == (first.path, 160)
    assert all(file.stat().st_mtime_ns == stamp for file, stamp in before.items())
    assert_same_rows(grown.path, run(grown.path / "preset.toml", out=tmp_path / "whole").path)
    assert len(grown.runs) == 16
    assert study(agent, [6], [2], replicas=1).warnings[0]["code"] == "earlier-runs"


def test_the_folders_own_policy_outlives_the_cache(server, home):
    first = study(TOY, [4])
    for journal in home.rglob("*.journal"):
        journal.unlink()
    assert study(TOY, [4, 6]).calls == first.calls == len(server.requests)


def test_any_other_change_is_refused_by_name(server, tmp_path):
    out = study(TOY, out=tmp_path / "out").path
    before = {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}
    with pytest.raises(InputError, match=r"run.burn_in is 0.7 there and 0.5 here"):
        study(TOY, burn_in=0.5, out=out)
    with pytest.raises(InputError, match=r"prompt.system is '' there and 'Hi' here"):
        study(TOY, prompt={"system": "Hi"}, out=out)
    server.version = "0.33.0"
    with pytest.raises(InputError, match=r"server_version is '0.24.0' there and '0.33.0' here"):
        study(TOY, [4, 6], out=out)
    server.version, server.models["toy:latest"] = "0.24.0", "b" * 64
    with pytest.raises(InputError, match=r"digest is 'aaa.*'bbb"):
        study(TOY, out=out)
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.slow
def test_two_processes_cannot_write_one_folder(server, tmp_path):
    preset = preset_file(tmp_path, TOY | {"mode": "live"}, sweeps=1)
    server.open.clear()
    process = spawn("run", preset, "--out", tmp_path / "out")
    wait_for(lambda: server.requests)
    with pytest.raises(LatticeError, match="another process is writing"):
        run(preset, out=tmp_path / "out")
    server.open.set()
    process.communicate()
    assert (process.returncode, len(load(tmp_path / "out").runs)) == (0, 6)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("victim", ["runs", "counts", "series", "updates"])
@pytest.mark.parametrize("harm", ["cut", "removed"])
def test_a_damaged_table_is_mended_without_a_call(server, capsys, tmp_path, victim, harm):
    preset = preset_file(tmp_path, TOY | {"mode": "live"}, [3], sweeps=2, replicas=2)
    whole, out = (run(preset, out=tmp_path / name).path for name in ("whole", "out"))
    file, calls = out / victim / "000001.parquet", len(server.requests)
    file.write_bytes(file.read_bytes()[:100]) if harm == "cut" else file.unlink()
    if (victim, harm) != ("runs", "removed"):  # that only looks unfinished
        with pytest.raises(LatticeError, match=f"{victim}/000001.parquet is damaged"):
            getattr(load(out), victim)
    assert f"Mended {file}" in command(capsys, "run", preset, "--out", out).err
    assert len(server.requests) == calls
    assert_same_rows(out, whole)


def test_a_lost_recording_is_restored_only_if_it_is_the_same_policy(server, home):
    path = study(TOY | {"mode": "logprobs"}).path
    (path / "recording.json").write_text("{")
    assert study(TOY | {"mode": "logprobs"}).status == "done"
    (path / "recording.json").unlink()
    policy = path / "policy" / "000001.parquet"
    pl.read_parquet(policy.read_bytes()).write_parquet(policy)  # without its spare recording
    next(home.rglob("*.journal")).unlink()
    server.tokens, server.reply = lambda _: [("yes", -0.5), ("no", -1.0)], lambda *_: "yes"
    with pytest.raises(LatticeError, match="differs from the policy behind the finished runs"):
        study(TOY | {"mode": "logprobs"})


@pytest.mark.slow
def test_calls_are_spread_over_hosts_and_the_rows_stay_the_same(server, tmp_path, quick_retries):
    preset = preset_file(tmp_path, TOY | {"mode": "live"}, sweeps=3, replicas=8)
    alone = run(preset, in_flight=1, out=tmp_path / "alone")
    assert server.most_in_flight == 1
    with FakeServer() as second:
        server.delay = second.delay = 0.01
        hosts = [server.host, second.host]
        assert_same_rows(
            run(preset, host=hosts, in_flight=3, out=tmp_path / "both").path, alone.path
        )
        assert (server.most_in_flight, second.most_in_flight) == (3, 3)

        second.faults = [503] * 10_000
        assert_same_rows(run(preset, host=hosts, out=tmp_path / "one").path, alone.path)

        second.models["toy:latest"] = "b" * 64
        with pytest.raises(InputError, match="do not serve the same model: digest"):
            run(preset, host=hosts)


@pytest.mark.slow
def test_a_run_waits_for_its_server_and_says_so(server, tmp_path):
    server.delay = 0.01
    process = spawn("run", preset_file(tmp_path, TOY | {"mode": "live"}, sweeps=4))
    wait_for(lambda: len(server.requests) > 20)
    server.stop()
    assert any("Waiting, because no Ollama server" in line for line in process.stderr)
    server.start()
    process.communicate()
    assert process.returncode == 0


def test_a_server_that_comes_back_with_other_weights_is_refused(server, quick_retries):
    def swap(prompt, options):
        server.models["toy:latest"], server.faults = "b" * 64, ["drop"]
        return "yes"

    server.reply = swap
    with pytest.raises(ServerError, match="changed under the running study: digest"):
        study(TOY | {"mode": "live"}, replicas=1)
    assert len(server.requests) == 1
