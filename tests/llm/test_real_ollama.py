"""Against Ollama with SmolLM2. The paper's grid is run once, and its cache serves the rest."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl
import pytest
from fake_server import CHECKS
from helpers import command, free_port, preset, preset_file, spawn, study, wait_for
from pilots import app_on, screen_text, until
from real_prompts import assert_cheap_and_verified, each_prompt
from scipy.special import expit, logit
from scipy.stats import binom

from llm_lattice_tui import load, probe, run
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError, ServerAway, ServerError
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.ollama import Ollama
from llm_lattice_tui.llm.server import Question

pytestmark = pytest.mark.real

MODEL = "smollm2-1.7b"
# Prompt caching moves a log-probability by about this much.
JITTER = 0.01


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("real")


@pytest.fixture(autouse=True)
def ollama(home, real, monkeypatch, shared_cache):
    monkeypatch.setenv("OLLAMA_HOST", real("TEST_OLLAMA_HOST"))
    home.mkdir()
    (home / "cache").symlink_to(shared_cache)


@pytest.mark.alone
def test_a_probe_takes_16_calls_and_fresh_replies_tell_its_recording_from_a_forgery(
    capsys, tmp_path
):
    # At T = 0.1, 32 replies miss this forgery under once in 10⁵ runs; at T = 0.2, often.
    path, quick = tmp_path / "real.json", ["-T", 0.1, "--verify", 32, "--json"]
    found = probe(MODEL, set={"agent.mode": "logprobs"}, save=path)
    assert (found.mode, found.calls) == ("logprobs", 16)
    assert found.temperatures["J_by_position"][2].to_list() == pytest.approx(
        [0.10, 0.01, 0.02, 0.01], abs=0.01
    )
    assert command(capsys, "probe", path, *quick).json["models"][0]["verify"]["passed"]

    data = json.loads(path.read_text())
    (measured,) = data["members"][0]["measured"]
    measured["decisions"] = measured["decisions"][:1] * 16
    path.write_text(json.dumps(data))
    assert command(capsys, "probe", path, *quick).status == 3


@pytest.mark.alone
def test_the_papers_grid_takes_few_calls_and_then_none(tmp_path):
    out, err = spawn(
        "run", "paper-llama", "--model", MODEL, "--max-calls", 150, "--json"
    ).communicate()
    assert out, err
    (entry,) = json.loads(out)["studies"]
    assert (entry["mode"], len(entry["points"])) == ("logprobs", 100)
    assert 16 <= entry["calls"] <= 150
    assert pl.read_parquet(f"{entry['path']}/counts/*.parquet")["n"].sum() == 141_131_520

    again = run("paper-llama", model=MODEL, out=tmp_path / "again")
    assert again.calls == 0
    assert again.points.to_dicts() == entry["points"]


@pytest.mark.alone
@pytest.mark.parametrize(("temperature", "samples"), [(0.1, 8), (0.5, 8), (3.0, 6)])
def test_logprobs_agree_with_live_replies(temperature, samples):
    table = study({"model": MODEL, "mode": "logprobs"}, [4], [temperature]).policy
    sampled = {"model": MODEL, "mode": "sampled", "samples": samples}
    live = study(sampled, [4], [temperature], prompt={"on_invalid": "keep"}).policy
    usable = np.rint(samples * (1 - live["p_invalid"].to_numpy()))
    yes = np.rint(usable * live["p_up"].fill_null(0).to_numpy())
    slack = 2 * np.sqrt(2) * JITTER / temperature
    # The model mostly copies the first neighbour, so the two halves of the table differ.
    for half in (slice(0, 8), slice(8, 16)):
        n, hits, odds = usable[half].sum(), yes[half].sum(), logit(table["p_up"].to_numpy()[half])
        low, high = (usable[half] @ expit(odds + shift) / n for shift in (-slack, slack))
        assert n >= 8 * samples / 3
        assert binom.ppf(0.0005, n, low) <= hits <= binom.isf(0.0005, n, high)


@each_prompt
def test_the_deciding_token_takes_80_calls_and_passes_verify(keys, commonest):
    # Two threads wait for each other for seconds if anything else runs.
    assert_cheap_and_verified("smollm2-135m", keys | {"agent.options.num_thread": 1}, commonest)


@pytest.mark.alone
def test_the_bundled_recording_is_this_model():
    measured = study({"model": MODEL, "mode": "logprobs"}).policy["p_up"].to_numpy()
    recorded = study({"recording": MODEL}).policy["p_up"].to_numpy()
    assert logit(measured) == pytest.approx(logit(recorded), abs=5 * np.sqrt(2) * JITTER)


@pytest.mark.alone
def test_the_audit_finds_the_servers_repeat_penalty():
    few = {"agent.mode": "logprobs", "agent.samples": 2}
    found = probe(MODEL, temperatures=0.1, set=few, audit=True)
    assert (found.audit["largest"], found.audit["effects"][0]["cause"]) == (
        "sampler",
        "repeat_penalty",
    )
    assert found.temperatures["table"][0][0] < 0.05


@pytest.mark.alone
def test_a_live_run_logs_the_models_words():
    result = study({"model": MODEL, "mode": "live"}, [3], [0.5], sweeps=1, replicas=2)
    said = result.updates["reply"].str.to_lowercase().str.contains("yes")
    assert (said == (result.updates["after"] * result.updates["sector"] > 0)).all()
    # An unusable reply is asked for again, and may take the checks of the server.
    unusable = result.counts["n_invalid"].sum()
    assert 18 + unusable <= result.calls <= 18 + (1 + CHECKS) * unusable


@pytest.mark.alone
async def test_the_app_shows_a_live_lattice():
    app = app_on("paper-llama", {"agent.model": MODEL, "agent.mode": "live", "view.size": 4})
    async with app.run_test() as pilot:
        await until(pilot, lambda: app.screen.session.snapshot().updates >= 4, seconds=180)
        assert f"{MODEL} · live model" in screen_text(app)
        assert "Your neighbours have states" in screen_text(app)


@pytest.mark.alone
def test_what_the_server_cannot_do():
    with pytest.raises(InputError, match="ollama pull llama3"):
        run("paper-llama")
    chatter = probe("smollm2-135m", temperatures=0.2).temperatures.row(0, named=True)
    assert (chatter["verdict"], chatter["J"], len(chatter["examples"])) == ("unusable", None, 3)
    with pytest.raises(ServerError, match="num_ctx"):
        study({"model": "smollm2-135m"}, prompt={"template": "a b " * 9000 + "{neighbours}"})


@contextmanager
def own_server(real, host, **variables):
    variables |= {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_NOPRUNE": "1"}
    serve = [real("TEST_OLLAMA_BINARY"), "serve"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(serve, env=os.environ | variables, **quiet) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.mark.alone
@pytest.mark.parametrize(("slots", "level"), [("1", "warning"), ("2", "ok")])
def test_doctor_tells_one_slot_from_two(real, capsys, slots, level):
    def is_loaded():
        with suppress(ServerAway):
            return Ollama(host).seconds_of_work("smollm2-135m", None)

    with own_server(real, host := f"127.0.0.1:{free_port()}", OLLAMA_NUM_PARALLEL=slots):
        wait_for(is_loaded, seconds=180)
        checks = command(capsys, "doctor", "--host", host, "--json").json["checks"]
    (found,) = (each for each in checks if each["topic"] == "parallel")
    assert (found["level"], "unknown" in found["message"]) == (level, False)


@pytest.mark.alone
def test_a_live_job_finishes_although_its_server_is_restarted(real, queue, capsys, tmp_path):
    host = f"127.0.0.1:{free_port()}"

    def replies():
        return sum(file.read_text().count("\n") for file in tmp_path.glob("out/.journal/*"))

    path = preset_file(tmp_path, {"model": MODEL, "mode": "live"}, [3], [0.5], sweeps=2, replicas=2)
    with own_server(real, host):
        command(capsys, "queue", "add", path, "--host", host, "--out", tmp_path / "out")
        wait_for(lambda: replies() >= 8, seconds=180)
    wait_for(lambda: "Waiting" in queue.jobs()[0].message)
    assert replies() < 36
    with own_server(real, host):
        wait_for(lambda: not queue.jobs()[0].active, seconds=240)
    result = load(tmp_path / "out")
    assert (queue.jobs()[0].state, len(result.updates)) == ("done", 36)
    assert replies() == 36 + result.counts["n_invalid"].sum()


@pytest.mark.alone
def test_a_live_group_agrees_with_the_same_group_from_its_measured_curve():
    small = {"group.sizes": [4], "run.temperatures": [0.2], "agent.samples": 8}
    curve = run("group-demo", model=MODEL, set=small | {"agent.mode": "logprobs"})
    live = run("group-demo", model=MODEL, set=small | {"agent.mode": "live", "run.replicas": 10})
    # Times are near to exponential, so the spread of the many replayed runs is the better guide.
    replayed, point = curve.runs["consensus_time"], curve.points.row(0, named=True)
    error = np.hypot(replayed.std() / np.sqrt(10), point["consensus_time_err"])
    print(live.points["consensus_time"][0], point["consensus_time"], error, live.calls)
    assert abs(live.points["consensus_time"][0] - point["consensus_time"]) < 3.5 * error
    one, other = (each.majority_force.row(0, named=True) for each in (live, curve))
    print(one, other)
    assert abs(one["bias"] - other["bias"]) < 3.5 * np.hypot(one["bias_err"], other["bias_err"])


def test_a_reply_that_fills_the_context_and_one_that_repeats_itself():
    def ask(prompt, **options):
        options |= {"num_ctx": 80, "num_thread": 1}
        agent = {"model": "smollm2-135m", "max_tokens": 40, "options": options}
        return open_model(preset(agent), Access()).ask(Question(prompt, 0, 1), Progress())

    # With Ollama's default, this reply goes on to its 40 tokens, without the start of its prompt.
    with pytest.raises(ServerError, match=r"ran out of context during a reply.*num_ctx"):
        ask("Write a very long story about a dragon who lives in a big castle near the sea. " * 3)
    repeating = ask("Repeat: " + "a " * 20, frequency_penalty=-2, presence_penalty=-2)
    assert (repeating.text, repeating.cut_off) == (" a" * 31, True)
