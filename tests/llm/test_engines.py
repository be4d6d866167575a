"""Stand-ins for llama-server under various flags, and for SGLang."""

import json

import pytest
from fake_server import Said, toy_reply
from helpers import TOY, command, preset, preset_file, study

from llm_lattice_tui import load
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base import seeds
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access

AGENT = TOY | {"api": "openai", "mode": "logprobs"}
LIVE = AGENT | {"mode": "live"}
SMALL = {"sizes": [2], "sweeps": 2, "replicas": 1}
# As build 9222 gives them with no flag.
DEFAULTS = {
    "temperature": 0.800000011920929,
    "top_k": 40,
    "top_p": 0.949999988079071,
    "top_n_sigma": -1.0,
    "xtc_probability": 0.0,
    "xtc_threshold": 0.10000000149011612,
}


def start(server, n_ctx=512, size=1, **flags):
    meta = {"n_ctx": n_ctx, "n_ctx_train": 8192, "size": size}
    server.about["/v1/models"] = {"data": [{"id": "toy", "owned_by": "llamacpp", "meta": meta}]}
    server.about["/props"] = {
        "model_path": "/m/a.gguf",
        "build_info": "b1",
        "default_generation_settings": {"params": DEFAULTS | flags},
    }
    return meta


def manifest(result):
    return json.loads((result.path / "study.json").read_text())


@pytest.mark.parametrize(
    ("agent", "flags", "keyed"),
    [
        ({}, {"temperature": 0.1, "top_k": 1, "top_n_sigma": 1.0, "xtc_threshold": 0.2}, ""),
        ({"options": {"xtc_probability": 0.5}}, {"xtc_threshold": 0.2}, "xtc_threshold 0.2"),
        ({"sampler": "server"}, {"temperature": 0.1, "xtc_threshold": 0.2}, ""),
        ({"sampler": "server"}, {"top_k": 1, "top_n_sigma": 1.0}, "top_k 1\ntop_n_sigma 1.0"),
        ({"sampler": "server", "options": {"top_k": 5}}, {"top_k": 1}, ""),
    ],
)
def test_only_the_flags_that_act_are_a_part_of_the_identity(server, agent, flags, keyed):
    start(server, **flags)
    assert open_model(preset(LIVE | agent), Access()).identify().parameters == keyed


def test_a_pin_is_always_sent_and_recorded_only_where_it_undoes_a_flag(server, tmp_path):
    start(server)
    plain = study(AGENT)
    assert server.requests[-1]["top_n_sigma"] == -1
    start(server, top_n_sigma=1.0)
    flagged = study(AGENT, out=tmp_path / "flagged")
    assert manifest(flagged)["options"] == manifest(plain)["options"] | {"top_n_sigma": -1}
    assert "top_n_sigma" not in manifest(plain)["options"]
    # What version 0.2 cached under this flag was drawn with it, and is not used.
    assert flagged.calls == 16


def test_a_study_does_not_go_on_under_a_flag_that_acts(server, capsys, tmp_path):
    start(server)
    agent, out = LIVE | {"sampler": "server"}, tmp_path / "out"
    command(capsys, "run", preset_file(tmp_path, agent, **SMALL), "--out", out, "--max-calls", 3)
    start(server, top_k=1)
    with pytest.raises(InputError, match="top_k 1"):
        study(agent, **SMALL, out=out)


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("by_0_2", [False, True])
@pytest.mark.parametrize("kind", ["lattice", "committee"])
def test_a_study_goes_on_under_another_context_but_not_other_weights(
    server, capsys, tmp_path, home, monkeypatch, by_0_2, kind
):
    arguments = ["run", preset_file(tmp_path, LIVE, **SMALL)]
    if kind == "committee":
        server.reply = lambda *_: "A"
        (tmp_path / "q.csv").write_text("question,A,B,answer\nIs it?,yes,no,A\n")
        arguments = ["committee", tmp_path / "q.csv", "--model", "toy", "--size", 2]
        arguments += ["--set", "agent.api=openai"]
    meta = start(server)
    with monkeypatch.context() as patch:
        if by_0_2:
            patch.setattr("llm_lattice_tui.llm.llama_server.about_weights", lambda meta: meta)
        command(capsys, *arguments, "--max-calls", 3)
    (folder,) = (home / "results").iterdir()
    as_in_0_2 = seeds.digest(["toy", [meta, None, "a.gguf"]])
    assert (manifest(load(folder))["digest"] == as_in_0_2) == by_0_2

    start(server, n_ctx=4096)
    (finished,) = command(capsys, *arguments, "--json").json["studies"]
    assert (finished["path"], finished["status"]) == (str(folder), "done")
    start(server, n_ctx=4096, size=2)
    assert "other weights" in command(capsys, *arguments).err


def test_the_cache_and_a_recording_of_0_2_serve_under_another_context(
    server, capsys, tmp_path, monkeypatch
):
    start(server)
    options = ["--set", "agent.api=openai", "--set", "agent.mode=logprobs", "--json"]
    with monkeypatch.context() as as_in_0_2:
        as_in_0_2.setattr("llm_lattice_tui.llm.llama_server.about_weights", lambda meta: meta)
        command(capsys, "probe", "toy", *options, "--save", tmp_path / "old.json")
    start(server, n_ctx=8192)
    # These are the calls of the spot check.
    assert command(capsys, "probe", "toy", *options).json["models"][0]["calls"] == 12
    verified = command(capsys, "probe", tmp_path / "old.json", "--verify", 32, "--json")
    assert "other-server" not in verified.out + verified.err


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("path", ["/server_info", "/get_server_info"])
def test_sglang_is_pinned_and_told_not_to_think(server, path):
    def qwen(prompt, body):
        thinks = body.get("chat_template_kwargs", {}).get("enable_thinking", True)
        return Said("<think>Well", cut_off=True) if thinks else toy_reply(prompt, body)

    native = study(TOY)
    server.requests.clear()
    server.about["/v1/models"] = {"data": [{"id": "toy", "owned_by": "sglang", "root": "toy"}]}
    server.about[path], server.reply = {"version": "0.5.6", "model_path": "/m/toy"}, qwen
    result = study(TOY | {"api": "openai"})
    assert (result.mode, result.policy.equals(native.policy)) == ("logprobs", True)
    sent = server.requests[-1]
    assert (sent["top_k"], sent["min_p"], sent["repetition_penalty"]) == (20, 0, 1)
    assert manifest(result)["server_version"] == "0.5.6"
    # It divides its log-probabilities by any temperature but 0.
    assert {each["temperature"] for each in server.requests if each.get("logprobs")} == {0}
