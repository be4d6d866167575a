"""Hosted models that refuse a temperature or block a prompt, in their servers' own words."""

import json

import pytest
from fake_committee import install, questions_file, seen
from helpers import TOY, codes, command, study

from llm_lattice_tui import load, probe
from llm_lattice_tui.errors import ServerError

AGENT = TOY | {"api": "openai", "samples": 2}
SMALL = {"sizes": [2], "sweeps": 2, "replicas": 1}
FILTERED = {"message": "The response was filtered", "param": "prompt", "code": "content_filter"}
CUT = {"choices": [{"message": {"role": "assistant"}, "finish_reason": "content_filter"}]}


def gpt_5(server):
    message = (
        "Unsupported value: 'temperature' does not support {} with this model. Only the default "
        "(1) value is supported."
    )
    server.refuse = lambda body: (
        body.get("temperature", 1) != 1
        and (400, {"error": {"message": message.format(body["temperature"])}})
    )


def claude(server):
    error = {
        "type": "invalid_request_error",
        "message": "`temperature` is deprecated for this model.",
    }
    server.refuse = lambda body: "temperature" in body and (400, {"error": error})


def openrouter(server):
    entry = {"id": "toy", "supported_parameters": ["max_tokens", "reasoning", "stop"]}
    server.about["/v1/models"] = {"data": [entry]}


@pytest.fixture(autouse=True)
def hosted(server):
    server.owner = "system"


@pytest.fixture
def committee(server, capsys, tmp_path):
    install(server)
    path = questions_file(tmp_path, 6)
    small = ["--size", 2, "--rounds", 1, "--set", "run.replicas=1", "--set", "agent.api=openai"]
    return lambda *more: command(capsys, "committee", path, "--model", "toy", *small, *more)


def warnings(document):
    return {each["code"]: each["message"] for each in document["warnings"]}


def sent_temperatures(server):
    return {body.get("temperature") for body in server.requests}


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(("provider", "sent"), [(gpt_5, 1), (claude, None), (openrouter, None)])
def test_a_committee_runs_at_the_models_own_temperature(
    server, committee, capsys, tmp_path, provider, sent
):
    provider(server)
    first = committee("--json").json["studies"][0]
    assert [(each["temperature"], each["questions"]) for each in first["committees"]] == [(1, 6)]
    assert sent_temperatures(server) == {sent}
    assert "refuses T = 0" in warnings(first)["no-greedy"]
    assert ("own-temperature" in warnings(first)) == (sent is None)
    assert committee("--dry-run", "--json").json["studies"][0]["runs"] == 0
    again = committee("--json").json["studies"][0]
    assert (again["path"], again["committees"]) == (first["path"], first["committees"])
    assert committee("-T", 0.7).status == 1
    report = " ".join(command(capsys, "report", first["path"]).out.split())
    assert ("one call, at T = 1" if sent else "one call, at the model's own T") in report
    assert ("T = 1" in report) == bool(sent)
    assert "at T = 0" not in report
    assert json.loads((load(first["path"]).path / "study.json").read_text())["preset"]["run"][
        "temperatures"
    ] == [1]
    replay = ["--set", f"agent.recording={first['path']}/recording.json", "--out", tmp_path / "r"]
    replayed = command(capsys, "run", first["path"], *replay, "--json").json["studies"][0]
    assert replayed["committees"] == first["committees"]


@pytest.mark.parametrize("provider", [gpt_5, claude, openrouter])
def test_a_temperature_that_was_asked_for_is_never_dropped(server, committee, home, provider):
    provider(server)
    refused = committee("-T", 0.7)
    assert (refused.status, "T = 0.7" in " ".join(refused.err.split())) == (1, True)
    with pytest.raises(ServerError, match=r"cannot be asked at T = 0\.5.*run\.temperatures"):
        study(AGENT, temperatures=[0.5], **SMALL)
    assert not server.requests
    assert not [*home.rglob("study.json")]


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("provider", [claude, openrouter])
@pytest.mark.parametrize("mode", ["auto", "live"])
def test_a_crowd_says_that_no_temperature_acted(server, provider, mode, capsys):
    provider(server)
    result = study(AGENT | {"mode": mode}, **SMALL)
    assert "own-temperature" in codes(result)
    report = " ".join(command(capsys, "report", result.path, "--details").out.split())
    assert "the model's own T" in report
    assert "T = 1" not in report
    with pytest.raises(ServerError, match=r"cannot be asked at T = 1\.5"):
        study(AGENT | {"mode": mode}, temperatures=[1, 1.5], **SMALL)
    assert sent_temperatures(server) == {None}


@pytest.mark.parametrize("provider", [gpt_5, claude, openrouter])
def test_a_probe_has_a_row_only_for_the_models_own_temperature(server, provider):
    provider(server)
    keys = {"agent.api": "openai", "agent.samples": 4}
    assert probe("toy", set=keys).temperatures["temperature"].to_list() == [1]
    with pytest.raises(ServerError, match="cannot be asked"):
        probe("toy", temperatures=0.5, set=keys)


def blocking(server, answer, when):
    def refuse(body):
        prompt = body["messages"][-1]["content"]
        return "Question" in prompt and when(*seen(prompt)) and answer

    server.refuse = refuse


@pytest.mark.slow
@pytest.mark.parametrize("answer", [(400, {"error": FILTERED}), (200, CUT)])
def test_a_blocked_question_is_named_and_left_out(server, committee, capsys, tmp_path, answer):
    # Question 2 is blocked outright, and question 4 only in a committee of three.
    blocking(server, answer, lambda n, _, __, peers: n == 2 or (n == 4 and len(peers) == 2))
    assert "stopped" in committee("--max-calls", 30).err
    assert committee("--json").json["studies"][0]["committees"][0]["questions"] == 5
    both = committee("--size", 3, "--json").json["studies"][0]
    assert [each["questions"] for each in both["committees"]] == [4, 4]
    assert all(f'"Question {n}?"' in warnings(both)["blocked"] for n in (2, 4))
    assert "earlier-runs" not in warnings(both)
    assert committee("--size", 3, "--dry-run", "--json").json["studies"][0]["runs"] == 0
    report = " ".join(command(capsys, "report", both["path"]).out.split())
    assert ("on 4 questions" in report, '"Question 2?"' in report) == (True, True)
    gate = committee("--size", 3, "--require", "wrong_when_unanimous<0.99")
    assert (gate.status, "blocked 2 of the 6 questions" in gate.err) == (3, True)
    replay = ["--set", f"agent.recording={both['path']}/recording.json", "--out", tmp_path / "r"]
    replayed = command(capsys, "run", both["path"], *replay, "--json").json["studies"][0]
    assert replayed["committees"] == both["committees"]


def test_a_filter_that_blocks_every_question_or_a_crowds_prompt_stops_the_study(server, committee):
    server.refuse = lambda _: (400, {"error": FILTERED})
    refused = committee()
    assert (refused.status, "every question is blocked" in refused.err) == (1, True)
    with pytest.raises(ServerError, match=r"content filter.*The response was filtered"):
        study(AGENT, **SMALL)
