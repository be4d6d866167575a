"""Stand-ins that behave as particular servers do, in the words of their own errors."""

import json

import pytest
from fake_server import CHECKS
from helpers import TOY, command, preset_file, study

from llm_lattice_tui import load
from llm_lattice_tui.errors import InputError, LatticeError, ServerError
from llm_lattice_tui.llm.model import model_names

AGENT = TOY | {"api": "openai", "samples": 2}
LIVE = AGENT | {"mode": "live"}
SMALL = {"sizes": [2], "sweeps": 2, "replicas": 1}


def manifest(result):
    return json.loads((result.path / "study.json").read_text())


def refusing(name, message, status=400):
    return lambda body: name in body and (status, {"error": {"message": message}})


def gemini(body):
    unknown = [name for name in ("frequency_penalty", "seed") if name in body]
    lines = [f'Invalid JSON payload received. Unknown name "{name}".' for name in unknown]
    return unknown and (400, [{"error": {"code": 400, "message": "\n".join(lines)}}])


def mistral(body):
    detail = {"type": "extra_forbidden", "loc": ["body", "seed"], "input": body}
    return "seed" in body and (422, {"object": "error", "message": {"detail": [detail]}})


ANTHROPIC = refusing("top_p", "`temperature` and `top_p` cannot both be specified for this model.")
AZURE = refusing(
    "max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
)


@pytest.mark.slow(after=4)
@pytest.mark.parametrize("agent", [AGENT, LIVE])
@pytest.mark.parametrize(
    ("refuse", "models", "refused"),
    [
        (gemini, {"data": [{"id": "models/toy"}]}, {"frequency_penalty": None, "seed": None}),
        (mistral, [{"id": "toy"}], {"seed": None}),
        (ANTHROPIC, (401, {"error": "Invalid bearer token"}), {"top_p": None}),
        (AZURE, (404, b""), {"max_tokens": "max_completion_tokens"}),
    ],
)
def test_a_refused_field_of_ours_is_left_out_and_recorded(
    server, monkeypatch, tmp_path, agent, refuse, models, refused
):
    monkeypatch.setenv("OPENAI_API_KEY", "a-valid-key")
    server.refuse, server.about = refuse, {"/v1/models": models}
    # Unless it is live, the second study is answered from the cache.
    for name in ("first", "second"):
        written = manifest(study(agent, **SMALL, out=tmp_path / name))
        assert (written["status"], written["refused_fields"]) == ("done", refused)
        assert written["options"].keys() == {"top_p", "presence_penalty", "frequency_penalty"} - {
            *refused
        }
    sent = server.requests[-1]
    assert (sent["temperature"], sent.get("max_tokens") or sent["max_completion_tokens"]) == (1, 16)


@pytest.mark.parametrize(
    ("agent", "refuse", "name"),
    [
        ({"options": {"top_p": 0.9}}, ANTHROPIC, "top_p"),
        ({}, refusing("max_tokens", "max_tokens is too large"), "max_tokens"),
        ({"think": "low"}, refusing("model", "Unknown: reasoning_effort"), "reasoning_effort"),
    ],
)
def test_a_field_of_the_experiment_is_never_left_out(server, agent, refuse, name):
    server.owner, server.refuse = "system", refuse
    with pytest.raises(ServerError, match=f"{name} is a part of the experiment"):
        study(AGENT | agent)
    assert not server.requests


def test_vllm_with_mistrals_tokenizer_still_gives_log_probabilities(server):
    message = "chat_template is not supported for Mistral tokenizers."
    server.owner, server.refuse = "vllm", refusing("chat_template_kwargs", message)
    result = study(AGENT)
    assert (result.mode, result.calls) == ("logprobs", 80 + CHECKS)
    assert manifest(result)["refused_fields"] == {"chat_template_kwargs": None}


def test_log_probabilities_are_not_used_once_a_refusal_unpins_the_sampler(server, tmp_path):
    server.refuse = refusing("top_k", "Unknown parameter: top_k")
    for name in ("first", "cached"):
        result = study(AGENT, out=tmp_path / name)
        assert (result.mode, "refuses top_k" in manifest(result)["reason"]) == ("sampled", True)
    with pytest.raises(LatticeError, match="refuses top_k"):
        study(AGENT | {"mode": "logprobs"})


def test_an_unlisted_model_that_is_not_there_or_a_wrong_key_leaves_no_study(
    server, tmp_path, monkeypatch
):
    server.owner, server.refuse = "system", refusing("model", "DeploymentNotFound", 404)
    with pytest.raises(InputError, match=r"has no model tyo.*toy.*DeploymentNotFound"):
        study(LIVE | {"model": "tyo"}, out=tmp_path / "out")
    monkeypatch.setenv("OPENAI_API_KEY", "wrong")
    server.refuse, server.key, server.about = lambda _: None, "right", {"/v1/models": (401, b"")}
    with pytest.raises(ServerError, match="refused the key"):
        study(LIVE, out=tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())


def test_llama_server_is_given_one_date_and_ollama_no_shift(server):
    study(AGENT | {"mode": "logprobs"})
    assert server.requests[-1]["chat_template_kwargs"]["date_string"] == "26 Jul 2024"
    study(TOY | {"mode": "logprobs"})
    assert server.requests[-1]["shift"] is False


def test_a_study_that_knew_less_about_a_routed_model_goes_on(server, capsys, tmp_path):
    entry = {"id": "toy", "owned_by": "llamacpp", "meta": {"size": 1}}
    # This is all that 0.1 learnt of a loaded model, from the router's own /props.
    server.about = {
        "/v1/models": {"data": [entry]},
        "/props": {"model_path": "none", "build_info": "b1"},
        "/props?model=toy": {"model_path": "m/a.gguf", "build_info": "b1", "chat_template": "x"},
    }
    out = tmp_path / "out"
    command(capsys, "run", preset_file(tmp_path, LIVE, **SMALL), "--out", out, "--max-calls", 3)
    entry["status"] = {"value": "loaded"}
    assert study(LIVE, **SMALL, out=out).calls == len(server.requests)
    assert manifest(study(LIVE, **SMALL))["parameters"] == "file a.gguf"


def test_ollamas_later_words_for_a_full_context_and_for_repeats(server):
    full = "request (5000 tokens) exceeds the available context size (4096 tokens)"
    server.refuse = refusing("model", full)
    with pytest.raises(ServerError, match=r"agent\.options\.num_ctx"):
        study(TOY)

    def repeats(body):
        seeds.append(body["options"]["seed"])
        return seeds[-1] == seeds[0] and (500, {"error": "aborted, token repeat limit reached"})

    server.refuse, seeds = repeats, []
    result = study(TOY | {"mode": "live"}, **SMALL)
    assert (result.status, result.counts["n_invalid"].sum() > 0) == ("done", True)


@pytest.mark.parametrize("option", ["mirostat", "tfs_z"])
def test_an_option_that_ollama_ignores_is_refused(option):
    with pytest.raises(InputError, match=f"{option}.* would ignore it; remove it"):
        study(TOY | {"options": {option: 1}})


def test_a_study_that_was_begun_with_such_an_option_goes_on_without_it(
    server, capsys, tmp_path, monkeypatch
):
    agent, out = TOY | {"mode": "live"}, tmp_path / "out"
    with monkeypatch.context() as as_in_0_1:
        as_in_0_1.setattr("llm_lattice_tui.llm.ollama.OTHER_OPTIONS", "mirostat")
        path = preset_file(tmp_path, agent | {"options": {"mirostat": 1}}, **SMALL)
        command(capsys, "run", path, "--out", out, "--max-calls", 3)
    assert load(out).calls == 3
    assert study(agent, **SMALL, out=out).calls == len(server.requests)


def test_an_embedding_model_is_not_offered_and_is_refused_by_name(server):
    server.models["embed:latest"] = "e" * 64
    server.about["/api/show"] = lambda body: {
        "capabilities": ["embedding" if "embed" in body["model"] else "completion"],
        "model_info": {},
    }
    assert model_names("ollama", ()) == ["toy"]
    with pytest.raises(InputError, match="embed cannot answer a prompt"):
        study({"model": "embed"})
