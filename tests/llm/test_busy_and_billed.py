"""Stand-ins for servers that queue calls, are busy, forbid a call, or bill for it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_server import toy_reply
from helpers import TOY, preset, study

from llm_lattice_tui import probe
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import Blocked, ServerAway, ServerError
from llm_lattice_tui.llm.model import Access, open_servers
from llm_lattice_tui.llm.retries import ATTEMPTS
from llm_lattice_tui.llm.server import Question, Request

OPENAI = TOY | {"api": "openai"}
KEY = "sk-secret-0123456789"
LIMITED = {"code": 429, "message": "Provider returned error", "metadata": {"raw": "rate-limited"}}


def ask(agent):
    return open_model(preset(agent), Access()).ask(Question("yes?", 0, 1), Progress())


def test_calls_that_wait_for_the_one_slot_are_finished(server, monkeypatch, quick_retries):
    """A reply takes a fifth of the time limit, and the twelve calls wait for each other."""
    monkeypatch.setattr("llm_lattice_tui.llm.transport.REPLY_SECONDS", 0.25)

    def slowly(*arguments):
        time.sleep(0.05)
        return toy_reply(*arguments)

    with ThreadPoolExecutor(1) as slot, ThreadPoolExecutor(12) as callers:
        server.reply = lambda *arguments: slot.submit(slowly, *arguments).result()
        # Two models on one server wait in one line.
        models = [open_model(preset(TOY), Access()) for _ in range(2)]
        replies = callers.map(
            lambda seed: models[seed % 2].ask(Question("yes?", 0, seed), Progress()), range(24)
        )
        assert [each.text for each in replies] == ["yes."] * 24


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(
    "busy",
    [529, {"error": LIMITED}, {"choices": [{"finish_reason": "error", "error": LIMITED}]}],
)
def test_a_busy_server_is_waited_for_however_it_says_so(server, quick_retries, busy):
    server.faults = [busy] * 2 * ATTEMPTS
    assert ask(OPENAI).text == "yes."

    server.faults, server.headers = [busy], {"Retry_After": "7"}
    with pytest.raises(ServerAway, match=r"529|429.*rate-limited") as away:
        open_servers("openai", ())[0].ask(Request("toy", "", 16, False), Question("yes?", 0, 1))
    assert away.value.retry_after == (7 if busy == 529 else 0)


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ({"message": "Project `p` does not have access to model `toy`"}, "access to model"),
        ({"message": "Input was flagged", "metadata": {"reasons": ["violence"]}}, "violence"),
        ({"message": f"{KEY} (sk-sec***6789) is for another region"}, "another region"),
    ],
)
def test_a_403_gives_its_reason_and_not_the_key(server, monkeypatch, error, reason):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.refuse = lambda _: (403, {"error": error})
    with pytest.raises(ServerError, match=reason) as forbidden:
        ask(OPENAI)
    assert not any(word in str(forbidden.value) for word in ("sk-sec", "6789", "OPENAI_API_KEY"))


def test_a_403_for_one_flagged_prompt_blocks_only_that(server):
    error = {"message": "Flagged", "metadata": {"reasons": ["violence"], "flagged_input": "yes?"}}
    server.refuse = lambda _: (403, {"error": error})
    with pytest.raises(Blocked, match="violence"):
        ask(OPENAI)


@pytest.mark.slow
def test_later_ollama_gets_its_new_settings_and_no_reason_to_reload(server):
    """Ollama 0.33 loads a model again whenever `shift` differs from that of the last call."""
    study(TOY | {"think": "max", "options": {"draft_num_predict": 3}})
    for sent in server.requests:
        options = sent["options"]
        assert (sent["think"], options["draft_num_predict"], options["min_p"]) == ("max", 3, 0)
        assert (sent["shift"], sent["truncate"]) == (False, False)


def test_ollamas_cloud_models_are_billed_and_probed_only_by_name(server):
    listed = [{"model": name, "digest": "a"} for name in ("toy:latest", "big:120b-cloud")]
    listed.append({"model": "alias:latest", "digest": "b", "remote_host": "https://cloud.test"})
    server.about["/api/tags"] = {"models": listed}
    toy, big, alias = (open_model(preset({"model": m["model"]}), Access()) for m in listed)
    alias.identify()
    assert (toy.hosted, big.hosted, alias.hosted) == (False, True, True)
    probe(set={"agent.mode": "logprobs"})
    assert {sent["model"] for sent in server.requests} == {"toy"}


def test_each_call_of_the_package_says_so_when_the_server_has_gone(server):
    (ollama,) = open_servers("ollama", [server.host])
    request = Request("toy", "", 16, False, {})
    calls = [ollama.models, ollama.loaded, lambda: ollama.ask(request, Question("?", 0, 1))]
    server.stop()
    for call in [*calls, lambda: [*ollama.pull("toy")]]:
        with pytest.raises(ServerAway, match="no Ollama server answers"):
            call()
    server.start()
