"""Against llama-server, an OpenAI-compatible peer.

conda-forge builds it for SSE3 alone, where a call of the 1.7B model takes many seconds. So these
tests use the 135M model, with prompts that it follows.
"""

import json
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from helpers import free_port, preset, settings, study, wait_for
from real_prompts import assert_cheap_and_verified, each_prompt

from llm_lattice_tui import run
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import ServerError
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.server import Question

pytestmark = pytest.mark.real

KEY = "a-key-for-this-test"
AGENT = {"api": "openai", "model": "smollm2", "max_tokens": 1}


@contextmanager
def serving(real, *arguments):
    port = free_port()
    # Of two values for one flag, the last counts.
    serve = [real("TEST_LLAMA_SERVER"), "--ctx-size", "512", "--parallel", "1", *arguments]
    serve += ["--host", "127.0.0.1", "--port", str(port), "--api-key", KEY]
    # Two threads wait for each other for seconds if anything else runs.
    serve += ["--threads", "1"]

    def ready():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(ready, seconds=180)
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


def smollm2(real, *flags):
    return serving(real, "--model", real("TEST_GGUF"), "--alias", AGENT["model"], *flags)


@pytest.fixture(scope="module")
def address(real):
    with smollm2(real) as host:
        yield host


@pytest.fixture(autouse=True)
def llama(home, address, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@each_prompt
def test_the_deciding_token_takes_80_calls_and_passes_verify(keys, commonest):
    # This server gives no digest, so 12 stored questions are asked again first.
    assert_cheap_and_verified(
        AGENT["model"], keys | {"agent.api": "openai"}, commonest, spot_check=12
    )


@pytest.mark.parametrize("mode", ["sampled", "live"])
def test_a_group(mode):
    agent = AGENT | {"mode": mode, "samples": 2, "options": {"grammar": 'root ::= "k" | "z"'}}
    prompt = {"template": "{neighbours}\nk or z?"}
    result = study(agent, [4], prompt=prompt, group={}, replicas=1, sweeps=2)
    assert result.calls == (8 if mode == "sampled" else len(result.updates))
    assert (result.status, result.counts["n_invalid"].sum()) == ("done", 0)


def test_it_tells_its_slots(real):
    with smollm2(real, "--parallel", "5") as host:
        (model := open_model(preset(AGENT), Access([host]))).identify()
    assert model.threads() == 5


def test_a_prompt_too_long_and_a_wrong_key(monkeypatch):
    with pytest.raises(ServerError, match="larger context"):
        study(AGENT, [300], group={})
    monkeypatch.setenv("OPENAI_API_KEY", "wrong")
    with pytest.raises(ServerError, match="refused the key"):
        study(AGENT)


def test_a_router_that_unloads_the_model_and_a_template_with_a_date(real, tmp_path, monkeypatch):
    (tmp_path / "smollm2.gguf").symlink_to(real("TEST_GGUF"))
    # The prompt grows by many tokens unless it is given the date that Llama 3.1 has by default.
    (tmp_path / "dated.jinja").write_text(
        "{% if date_string != '26 Jul 2024' %}{{ 'a ' * 100 }}{% endif %}{{ messages[0].content }}"
    )
    monkeypatch.setenv("LLAMA_CACHE", str(tmp_path / "empty"))
    routing = ["--models-dir", tmp_path, "--chat-template-file", tmp_path / "dated.jinja"]
    with serving(real, *routing) as host:
        client = httpx.Client(base_url=f"http://{host}", headers={"Authorization": f"Bearer {KEY}"})

        def unload():
            client.post("/models/unload", json={"model": "smollm2"}).raise_for_status()
            wait_for(lambda: "meta" not in client.get("/models").json()["data"][0])

        model = open_model(preset(AGENT), Access([host]))
        first = model.ask(Question("Hello", 0, 1), Progress())
        unload()
        assert model.ask(Question("Hello", 0, 1), Progress()).text == first.text
        unload()
        assert open_model(preset(AGENT), Access([host])).identify() == model.identify()
    assert "date_string" in model.identify().template
    assert first.prompt_tokens < 10


def test_sampler_flags_are_pinned_or_else_change_the_key(real):

    def drawn(host, sampler):
        model = open_model(preset(AGENT | {"sampler": sampler}), Access([host]))
        model.identify()
        questions = [Question("Name a word.", 2, seed) for seed in range(12)]
        return model, [model.servers[0].ask(model.request, each).text for each in questions]

    flags = "--top-n-sigma 0.01 --typical 0.2 --xtc-probability 1 --dry-multiplier 5"
    flags += " --dynatemp-range 1 --mirostat 2 --mirostat-ent 0.1 --ignore-eos"
    with smollm2(real, *flags.split(), "--samplers", "top_n_sigma;temperature") as host:
        (pinned, replies), (own, own_replies) = drawn(host, "pinned"), drawn(host, "server")
    # A new server too, since what its prompt cache holds moves the odds enough to change a draw.
    with smollm2(real) as host:
        (plain, expected), (plain_own, unflagged) = drawn(host, "pinned"), drawn(host, "server")
    assert (replies, len(set(expected)) > 4) == (expected, True)
    assert own_replies != unflagged
    assert (pinned.identify(), plain_own.identify()) == (plain.identify(), plain.identify())
    assert {"top_n_sigma 0.01", "mirostat_tau 0.1"} < {*own.identify().parameters.split("\n")}
    # With no flag, the key is made of what it always was.
    assert (plain.identify().parameters, len(plain.options())) == ("", 6)


def test_a_study_goes_on_under_the_larger_context_that_we_advise(real, monkeypatch, tmp_path):
    agent = AGENT | {"mode": "sampled", "samples": 2, "options": {"grammar": 'root ::= "k" | "z"'}}
    prompt = {"system": "Hi", "template": "{neighbours}\nk or z?"}
    small = settings(agent, [4], prompt=prompt, group={}, replicas=1)
    with smollm2(real, "--ctx-size", "256") as host, monkeypatch.context() as as_in_0_2:
        as_in_0_2.setattr("llm_lattice_tui.llm.llama_server.about_weights", lambda meta: meta)
        old = run(small, host=host)
        endless = AGENT | {"max_tokens": 40, "options": {"ignore_eos": True}}
        with pytest.raises(ServerError, match=r"out of context during a reply.*larger context"):
            open_model(preset(endless), Access([host])).ask(Question(" a" * 220, 0, 1), Progress())
    grown, new = run(small, set={"run.replicas": 2}), run(small, out=tmp_path / "new")
    assert (grown.path, len(grown.runs), new.policy.equals(old.policy)) == (old.path, 2, True)
    assert len([*paths.cache_dir().glob("replies/*.journal")]) == 1
    digests = [json.loads((each.path / "study.json").read_text())["digest"] for each in (old, new)]
    assert digests[0] != digests[1] == open_model(preset(AGENT), Access()).identify().digest
