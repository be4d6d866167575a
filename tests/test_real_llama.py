"""Against llama-server, an OpenAI-compatible peer, on the same weights as Ollama."""

import socket
import subprocess

import httpx
import pytest
from helpers import study, wait_for

from llm_lattice_tui import run
from llm_lattice_tui.errors import ServerError

pytestmark = pytest.mark.real

KEY = "a-key-for-this-test"
AGENT = {"api": "openai", "model": "smollm2"}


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
    result = study(AGENT, temperatures=[0.5])
    assert (result.mode, result.calls, result.status) == ("logprobs", 80, "done")
    assert result.policy["p_invalid"].max() < 0.1


def test_a_group():
    small = {"agent.api": "openai", "agent.samples": 2, "group.sizes": [6], "group.points": 4}
    result = run("group-demo", model=AGENT["model"], set=small | {"agent.mode": "logprobs"})
    assert result.calls == 8
    assert result.policy["p_up"][-1] > result.policy["p_up"][0]


def test_a_prompt_too_long_and_a_wrong_key(monkeypatch):
    with pytest.raises(ServerError, match="larger context"):
        study(AGENT, [300], group={})
    monkeypatch.setenv("OPENAI_API_KEY", "wrong")
    with pytest.raises(ServerError, match="refused the key"):
        study(AGENT)
