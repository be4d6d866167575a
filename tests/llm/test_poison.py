"""Blanks, errors sent as text, other weights and upgrades: none may reach a cache or a study."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from fake_server import CHECKS, COUPLINGS, FIELD, toy_reply, toy_tokens, usable_reply
from helpers import TOY, assert_same_rows, command, preset, preset_file, spawn, study, wait_for

from llm_lattice_tui import load, probe, run
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.threads import for_each
from llm_lattice_tui.errors import InputError, ServerError
from llm_lattice_tui.llm.journal import journal_entries, journal_line
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.server import Question

pytestmark = pytest.mark.usefixtures("quick_retries")

STORED = Path(__file__).parents[1] / "format-1"
MODES = [{"mode": "logprobs"}, {"mode": "sampled", "samples": 3}, {"mode": "live"}]
SMALL = {"sizes": [3], "sweeps": 2, "replicas": 2}


def manifest(folder):
    return json.loads((folder / "study.json").read_text())


def assert_toy_couplings():
    row = probe("toy", temperatures=1).temperatures.row(0, named=True)
    assert (row["J"], row["h"]) == pytest.approx((np.mean(COUPLINGS), FIELD), abs=0.005)


def assert_as_if_undisturbed(path, out, monkeypatch):
    run(path, out=out)
    monkeypatch.setenv("LLM_LATTICE_HOME", str(out.with_name("other")))
    assert_same_rows(out, run(path).path)


def contrary(prompt, options):
    return "no." if "es" in toy_reply(prompt, options) else "yes."


def contrary_tokens(prompt):
    return [("no" if "es" in token else "yes", logprob) for token, logprob in toy_tokens(prompt)]


def during(server, calls, text):
    """A notice of this text for these calls."""
    return lambda: text if len(server.requests) in calls else None


@pytest.mark.parametrize("text", ["", "Error: no model is loaded"])
def test_after_a_long_spell_the_same_command_gives_the_right_couplings(server, text):
    server.notice = during(server, range(6, 10**6), text)
    with pytest.raises(ServerError, match="whatever it is asked"):
        probe("toy", temperatures=1)
    server.notice = lambda: None
    assert_toy_couplings()


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("agent", MODES)
@pytest.mark.parametrize("calls", [[1], range(6, 12)])
def test_a_short_spell_leaves_no_trace(server, tmp_path, monkeypatch, agent, calls):
    server.notice = during(server, calls, "")
    path = preset_file(tmp_path, TOY | agent, **SMALL)
    run(path, out=tmp_path / "out")
    assert_as_if_undisturbed(path, tmp_path / "out", monkeypatch)


@pytest.mark.parametrize("owner", ["llamacpp", "system"])
def test_a_models_own_blanks_are_measured_with_or_without_a_seed(server, owner):
    unseeded = random.Random(1)

    def sometimes_blank(prompt, options):
        rng = random.Random(options["seed"]) if owner == "llamacpp" else unseeded
        return "" if options["temperature"] and rng.random() < 0.3 else "yes"

    server.owner, server.reply = owner, sometimes_blank
    model = open_model(preset(TOY | {"api": "openai"}), Access())
    texts = [model.cache.reply(Question("?", 3, n), n, Progress()).text for n in range(200)]
    assert abs(texts.count("") - 60) < 3 * (200 * 0.3 * 0.7) ** 0.5
    again = open_model(preset(TOY | {"api": "openai"}), Access())
    assert [again.cache.find(Question("?", 3, n), n).text for n in range(200)] == texts


@pytest.fixture
def stored_model(server, home):
    """The fake server under the identity of the fixtures, with the cache that 0.1 left."""
    identity = manifest(STORED / "stopped")
    server.models, server.about = {identity["model"]: identity["digest"]}, {"/api/show": identity}
    shutil.copytree(STORED / "cache", home / "cache")


def test_blanks_that_the_first_release_cached_are_asked_again(server, home, stored_model):
    for journal in home.rglob("*.journal"):
        entries = [json.loads(each) for each in journal_entries(journal)]
        entries[3][1:3], entries[4][1:3] = ["", None], ["502 Bad Gateway", None]
        journal.write_bytes(b"".join(journal_line(json.dumps(each).encode()) for each in entries))
    result = run(STORED / "results/checked/preset.toml", set={"agent.mode": "logprobs"})
    assert (result.status, result.calls) == ("done", 2)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("agent", MODES)
def test_nothing_from_other_weights_survives(server, tmp_path, monkeypatch, agent):
    def swapping(prompt, options):
        if len(server.requests) < 10:
            return toy_reply(prompt, options)
        server.models["toy:latest"], server.tokens = "b" * 64, contrary_tokens
        return contrary(prompt, options)

    server.reply, path = swapping, preset_file(tmp_path, TOY | agent, **SMALL)
    with pytest.raises(ServerError, match="changed under the running study: digest"):
        run(path, out=tmp_path / "out")
    assert len(server.requests) < 10 + 4
    server.models["toy:latest"], server.tokens, server.reply = "a" * 64, toy_tokens, toy_reply
    assert_toy_couplings()
    assert_as_if_undisturbed(path, tmp_path / "out", monkeypatch)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("agent", MODES)
def test_a_study_goes_on_after_a_patch_upgrade_only_if_the_model_answers_as_before(
    server, capsys, tmp_path, monkeypatch, agent
):
    path, out = preset_file(tmp_path, TOY | agent, **SMALL), tmp_path / "out"
    command(capsys, "run", path, "--out", out, "--max-calls", 12)
    before = manifest(out)
    server.version, server.reply, server.tokens = "0.24.1", contrary, contrary_tokens
    with pytest.raises(InputError, match=r"0.24.0 to 0.24.1.*answers differently.*Go back to"):
        run(path, out=out)
    assert manifest(out) == before

    server.reply, server.tokens, server.requests = toy_reply, toy_tokens, []
    assert "answers as before" in command(capsys, "run", path, "--out", out).err
    after, made = manifest(out), len(server.requests)
    assert (after["server_version"], after["later_server_versions"]) == ("0.24.0", ["0.24.1"])
    assert_as_if_undisturbed(path, out, monkeypatch)
    whole = len(server.requests) - made
    assert made == whole - 12 + (4 if agent["mode"] == "logprobs" else 12)


@pytest.mark.parametrize("alike", [True, False])
def test_an_upgrade_under_a_running_model(server, monkeypatch, alike):
    monkeypatch.setattr("llm_lattice_tui.llm.ollama.VERSION_SECONDS", 0)
    model = open_model(preset(TOY), Access())
    model.cache.reply(Question("yes", 0, 1), 0, Progress())
    server.version, server.reply = "0.24.1", toy_reply if alike else contrary
    if alike:
        model.cache.reply(Question("no", 0, 1), 0, Progress())
        assert model.provenance()["later_server_versions"] == ["0.24.1"]
    else:
        with pytest.raises(InputError, match="answers differently"):
            model.cache.reply(Question("no", 0, 1), 0, Progress())
        assert not model.cache.replies_to("no")


def test_a_live_study_is_checked_against_its_own_journals_without_the_cache(
    server, capsys, tmp_path, home
):
    path, out = preset_file(tmp_path, TOY | {"mode": "live"}, **SMALL), tmp_path / "out"
    command(capsys, "run", path, "--out", out, "--max-calls", 12)
    shutil.rmtree(home / "cache")
    server.version, server.reply = "0.24.1", contrary
    with pytest.raises(InputError, match="answers differently"):
        run(path, out=out)
    server.reply = toy_reply
    assert run(path, out=out).status == "done"


def test_a_study_of_the_first_release_is_checked_against_its_cache(server, tmp_path, stored_model):
    out = shutil.copytree(STORED / "results/checked", tmp_path / "out")
    server.version = "0.24.1"
    with pytest.raises(InputError, match="a prompt of 41 tokens now takes"):
        run(out, out=out)


def test_with_nothing_to_compare_a_study_goes_on_only_while_it_needs_no_call(server, home):
    agent = TOY | {"mode": "sampled", "samples": 3}
    study(agent)
    shutil.rmtree(home / "cache")
    server.version = "0.24.1"
    assert study(agent, [4, 6]).status == "done"
    with pytest.raises(InputError, match="no earlier reply to compare"):
        study(agent, temperatures=[1, 2])
    assert len(server.requests) == 48 + CHECKS


@pytest.mark.slow
def test_two_commands_at_once_pay_once(server, tmp_path, home):
    path = preset_file(tmp_path, TOY | {"mode": "sampled", "samples": 4})
    server.reply = usable_reply
    server.open.clear()
    outs = [tmp_path / "one", tmp_path / "two"]
    commands = [spawn("run", path, "--out", out) for out in outs]
    wait_for(lambda: server.requests and all((out / "study.json").exists() for out in outs))
    server.delay = 0.02
    server.open.set()
    assert [(each.communicate(), each.returncode)[1] for each in commands] == [0, 0]
    assert len(server.requests) == sum(load(out).calls for out in outs) == 64
    assert_same_rows(*outs)
    assert not list((home / "cache").rglob("*.lock"))


def test_threads_that_need_one_reply_pay_once(server):
    server.delay, model, progress = 0.02, open_model(preset(TOY), Access()), Progress()
    questions = [Question(f"prompt {n // 4}", 1, seed=n) for n in range(20)]
    for_each(lambda each: model.cache.reply(each, 0, progress), questions, 4, progress)
    assert len(server.requests) == 5
