"""All that a reply holds: its text, thoughts, stop reason and the odds at each token."""

import json

import pytest
from fake_server import Said, scripted

from llm_lattice_tui.llm.journal import Journal, journal_line
from llm_lattice_tui.llm.model import open_servers
from llm_lattice_tui.llm.server import Question, Reply, Request

APIS = ["ollama", "openai"]
CHOICE = [(" k", -0.5), (" z", -1.0)]


def ask(api, max_tokens=16, think=False):
    (client,) = open_servers(api, ())
    client.identify("toy")
    return client.ask(Request("toy", "", max_tokens, think), Question("k or z?", 0, 1, True))


@pytest.mark.parametrize("api", APIS)
def test_places_thoughts_and_the_stop_reason_arrive_and_are_journalled(server, tmp_path, api):
    server.reply = scripted("Answer", ":", CHOICE, thinking="Let me see")
    whole, cut = ask(api), ask(api, max_tokens=2)
    assert (whole.text, whole.thinking, whole.cut_off) == ("Answer: k", "Let me see", False)
    assert (whole.tokens, whole.places[2]) == ([("Answer", 0)], (" k", CHOICE))
    assert (cut.text, cut.thinking, cut.cut_off, cut.places) == ("", "Let me", True, None)
    Journal(tmp_path / "journal").append("key", whole)
    assert Journal(tmp_path / "journal").replies == {"key": whole}

    server.reply = scripted(*"a" * 40)
    assert len(ask(api, max_tokens=50).places) == 32


def test_a_line_of_the_first_release_gets_defaults(tmp_path):
    line = journal_line(json.dumps(["key", "no", [["no", -0.7]], 41, 0.6]).encode())
    (tmp_path / "journal").write_bytes(line)
    assert Journal(tmp_path / "journal").replies["key"] == Reply("no", [("no", -0.7)], 41, 0.6)


def test_content_as_parts_or_absent(server):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "z, or"}]}
    parts = [thought, {"type": "text", "text": "k"}, {"type": "text", "text": "."}]
    messages = [{"content": parts}, {"reasoning": "z, or"}]
    server.faults = [{"choices": [{"message": message}]} for message in messages]
    found = [ask("openai") for _ in messages]
    assert [(each.text, each.thinking, each.cut_off) for each in found] == [
        ("k.", "z, or", None),
        ("", "z, or", None),
    ]


@pytest.mark.parametrize("text", [" a" * 31, "Well: " + "<fim_prefix>" * 31, "k" + "\n" * 31])
def test_a_reply_that_ollama_stops_for_its_repeats_is_cut_off(server, text):
    server.faults = [{"message": {"role": "assistant", "content": text}, "done": False}]
    reply = ask("ollama", max_tokens=50)
    assert (reply.text, reply.cut_off) == (text, True)


def test_a_level_of_thinking_is_sent_in_each_apis_way(server):
    server.reply = lambda *_: Said("k")
    ask("ollama", think="low")
    ask("openai", think="low")
    server.owner = "system"
    ask("openai", think="high")
    native, local, hosted = server.requests
    assert native["think"] == "low"
    switches = local["chat_template_kwargs"]
    assert (switches["enable_thinking"], switches["reasoning_effort"]) == (True, "low")
    assert (hosted["reasoning_effort"], "chat_template_kwargs" in hosted) == ("high", False)
