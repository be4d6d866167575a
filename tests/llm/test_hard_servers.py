"""A server that sends nonsense, half a reply or nothing, and a cache that cannot be used."""

import math
import shutil

import pytest
from helpers import TOY, command, preset_file, study

from llm_lattice_tui.errors import LatticeError, ServerAway, ServerError
from llm_lattice_tui.llm.model import open_servers
from llm_lattice_tui.llm.responses import MAX_REPLY
from llm_lattice_tui.llm.server import Question, Request

APIS = ["ollama", "openai"]
LOGPROBS = TOY | {"mode": "logprobs"}


def ask(api):
    (client,) = open_servers(api, ())
    return lambda: client.ask(Request("toy", "", 16, False), Question("yes?", 0, 1, True))


def answer(content="yes", logprob=-0.1, token="yes", length=5, candidates=1, **more):
    """In both APIs at once."""
    top = [{"token": token, "logprob": logprob}] * candidates
    logprobs = [{"token": "yes", "logprob": -0.1, "top_logprobs": top}]
    message = {"role": "assistant", "content": content}
    choice = {"message": message, "logprobs": {"content": logprobs}, **more}
    native = {"message": choice["message"], "logprobs": logprobs, "prompt_eval_count": length}
    return native | {"done": not more, "choices": [choice], "usage": {"prompt_tokens": length}}


@pytest.mark.parametrize("api", APIS)
def test_each_kind_of_nonsense_is_named(server, api):
    call = ask(api)
    impossible = [0.5, "low", True, None, [-1], math.nan, -math.inf, -(10**400)]
    for fault, message in [
        *(
            (answer(logprob=each), "(log-probability is impossible|logprob is wrong)")
            for each in impossible
        ),
        (answer(content={"yes": 1}), "(the reply is no text|message.content is wrong)"),
        (answer(content="y" * (MAX_REPLY + 1)), "longer than the limit of 1,000,000"),
        (answer(token=7), "token is (no text|wrong)"),
        (answer(candidates=1001), "limit of 1,000 likely tokens"),
        (answer(length="five"), "(length is no count|prompt_eval_count is wrong)"),
        (answer(finish_reason="abort"), "broke off"),
        ({"error": {"message": "out of \x1b[31mmemory"}}, r"an error: .out of \\x1b\[31mmemory"),
        ({}, "it lacks '(message|choices)'"),
        (b"", "it is empty"),
        (b"null", "no JSON object"),
        (b'{"message": {"content": "ye', "no whole JSON"),
        (b"\xff\xfe\xfd", "no whole JSON"),
        (b"[" * 60 + b"]" * 60, "nested deeper"),
        (b"[" * 10**6, "nested deeper"),
        ("endless", "limit of 32 MiB"),
        ("bomb", "limit of 32 MiB"),
        ("half", "dropped the connection"),
        ("drop", "dropped the connection"),
    ]:
        server.faults = [fault]
        with pytest.raises(ServerError, match=f"the server at http://{server.host}.*{message}"):
            call()
    server.faults = [answer(logprob=0), answer(content=None, logprob=-3.4e38)]
    assert [call().tokens, call().text] == [[("yes", 0.0)], ""]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("fault", "message"), [("silent", "nothing in time"), ("trickle", "end")])
def test_a_server_that_never_finishes_is_given_up(server, monkeypatch, api, fault, message):
    monkeypatch.setattr("llm_lattice_tui.llm.transport.REPLY_SECONDS", 0.3)
    server.faults = [fault]
    # On a busy machine, a trickle may itself pause for that long.
    with pytest.raises(ServerError, match=f"{message}|nothing in time"):
        ask(api)()


@pytest.mark.parametrize(
    ("api", "path"),
    [
        ("ollama", "/api/version"),
        ("ollama", "/api/tags"),
        ("ollama", "/api/show"),
        ("openai", "/v1/models"),
        ("openai", "/props"),
    ],
)
def test_nonsense_about_itself(server, api, path):
    (client,) = open_servers(api, ())
    for nonsense in (b"", b"[1]", b"[" * 5000, b"<html>"):
        server.about = {path: nonsense}
        with pytest.raises(ServerError, match=r"is not .* API"):
            client.identify("toy")


def test_a_key_stays_out_of_the_nonsense_and_a_wait_has_an_end(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-0123456789")
    server.faults = [{"error": "bad sk-secret-0123456789"}, 429]
    server.headers = {"Retry_After": "9" * 400}
    with pytest.raises(ServerError, match=r"bad \[key\]"):
        ask("openai")()
    with pytest.raises(ServerAway) as away:
        ask("openai")()
    assert away.value.retry_after == 300


def test_models_without_a_digest_share_no_replies(server):
    server.models = {"a": "", "b": ""}
    assert [study({"model": name, "mode": "logprobs"}).calls for name in "ab"] == [16, 16]


def test_any_reply_is_logged_as_text(server):
    server.reply = lambda *_: "=yes \x1b[2J\0 \ud83d"
    replies = study(TOY | {"mode": "live"}, [2], sweeps=1, replicas=1).updates["reply"]
    assert set(replies) == {"=yes \x1b[2J\0 \ufffd"}


def test_a_cache_that_is_noise_a_folder_or_unwritable(server, capsys, home, tmp_path):
    first = study(LOGPROBS)
    (cache,) = (home / "cache").rglob("*.journal")
    cache.write_bytes(bytes(range(256)) * 100)
    again = study(LOGPROBS, out=tmp_path / "again")
    assert (again.calls, again.policy.equals(first.policy)) == (16, True)

    cache.unlink()
    cache.mkdir()
    arguments = ["run", preset_file(tmp_path, LOGPROBS), "--out", tmp_path / "out"]
    for ran in (command(capsys, *arguments), command(capsys, *arguments, "--dry-run")):
        assert (ran.status, f"{cache} should be a file" in ran.err) == (1, True)

    shutil.rmtree(cache.parent)
    cache.parent.touch()  # not even root can write below a file
    with pytest.raises(LatticeError, match=f"cannot keep the model's replies in {cache.parent}"):
        study(LOGPROBS, out=tmp_path / "out")
    assert study(TOY | {"mode": "live"}, [2], sweeps=1, replicas=1).status == "done"


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        (":5000", "http://127.0.0.1:5000"),
        ("http://box", "http://box"),
        ("https://box:443/", "https://box"),
        ("Box:5000/under/", "http://box:5000/under"),
        ("[::1]", "http://[::1]:11434"),
    ],
)
def test_an_ollama_address_is_read_as_ollama_reads_it(monkeypatch, host, address):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert open_servers("ollama", ())[0].address == address
