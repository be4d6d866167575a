"""Against llama-server, an OpenAI-compatible peer.

conda-forge builds it for SSE3 alone, where a call of the 1.7B model takes many seconds. So these
tests use the 135M model, and take the words that it likes to start with for labels.
"""

import socket
import subprocess

import httpx
import pytest
from helpers import study, wait_for

from llm_lattice_tui.errors import ServerError

pytestmark = pytest.mark.real

KEY = "a-key-for-this-test"
AGENT = {"api": "openai", "model": "smollm2", "max_tokens": 1}


@pytest.fixture(scope="module")
def address(real):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    serve = [real("TEST_LLAMA_SERVER"), "--model", real("TEST_GGUF"), "--alias", AGENT["model"]]
    serve += ["--host", "127.0.0.1", "--port", str(port), "--api-key", KEY]
    serve += ["--ctx-size", "512", "--parallel", "1"]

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


@pytest.fixture(autouse=True)
def llama(home, address, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def test_a_lattice_from_log_probabilities_that_live_replies_confirm():
    prompt = {"template": "Votes: {neighbours}. Is the sky blue?", "labels": ["The", "No"]}
    result = study(AGENT | {"samples": 2}, temperatures=[0.5], prompt=prompt)
    assert (result.mode, result.calls, result.status) == ("logprobs", 80, "done")


@pytest.mark.parametrize("mode", ["sampled", "live"])
def test_a_group(mode):
    agent = AGENT | {"mode": mode, "samples": 2, "options": {"grammar": 'root ::= "k" | "z"'}}
    prompt = {"template": "{neighbours}\nk or z?"}
    result = study(agent, [4], prompt=prompt, group={}, replicas=1, sweeps=2)
    assert result.calls == (8 if mode == "sampled" else len(result.updates))
    assert (result.status, result.counts["n_invalid"].sum()) == ("done", 0)


def test_a_prompt_too_long_and_a_wrong_key(monkeypatch):
    with pytest.raises(ServerError, match="larger context"):
        study(AGENT, [300], group={})
    monkeypatch.setenv("OPENAI_API_KEY", "wrong")
    with pytest.raises(ServerError, match="refused the key"):
        study(AGENT)
