import pytest
from fake_server import FakeServer
from helpers import TOY, command, preset_file, settings, study
from pilots import app_on, until, until_shown

from llm_lattice_tui import run
from llm_lattice_tui.errors import InputError, ServerError

AGENT = TOY | {"api": "openai"}
KEY = "sk-secret-0123456789"


def test_the_same_model_gives_the_same_policy_through_either_api(server, quick_retries):
    native = study(TOY)
    server.faults = [429, 503, "drop", "garbage", None, "half"]
    result = study(AGENT)
    assert result.mode == "logprobs"
    assert result.policy.equals(native.policy)
    sent = server.requests[-1]
    assert (sent["top_k"], sent["min_p"], sent["top_p"], sent["max_tokens"]) == (20, 0, 1, 16)


def test_a_hosted_service_gets_only_standard_fields_and_is_sampled(server):
    server.owner = "system"
    assert study(AGENT | {"samples": 2}).mode == "sampled"
    assert not {"top_k", "min_p", "chat_template_kwargs"} & server.requests[-1].keys()


@pytest.mark.parametrize("temperature", [2.5, 0.001])
def test_a_temperature_that_the_server_would_change_is_refused(server, home, temperature):
    server.owner = "vllm"
    with pytest.raises(InputError, match=f"cannot do T = {temperature}"):
        study(AGENT, temperatures=[1, temperature])
    assert (server.requests, home.exists()) == ([], False)


def test_a_prompt_that_was_cut_is_refused(server):
    server.context = 100
    with pytest.raises(ServerError, match="cut the prompt"):
        study(AGENT, [200], group={})


@pytest.mark.slow
def test_a_wrong_key_fails_at_once_and_no_key_is_written(
    server, queue, capsys, tmp_path, home, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    preset, server.key = preset_file(tmp_path, AGENT), "another"
    ran = command(capsys, "run", preset)
    assert (ran.status, len(server.requests)) == (1, 1)
    assert "OPENAI_API_KEY" in ran.err
    command(capsys, "queue", "add", preset)
    failed = command(capsys, "queue", "wait")
    assert "refused the key" in failed.out
    server.key = KEY
    assert command(capsys, "run", preset).status == 0
    written = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert "secret" not in ran.err + failed.out + written.decode(errors="ignore")


def test_no_server_and_no_model(server, closed_port):
    with pytest.raises(InputError, match=r"has no model other.*toy"):
        study(AGENT | {"model": "other"})
    server.stop()
    with pytest.raises(ServerError, match=r"no server answers.*OPENAI_BASE_URL"):
        study(AGENT)


def test_two_services_with_one_model_name_share_no_replies(server, tmp_path):
    with FakeServer() as other:
        server.owner = other.owner = "someone"
        for index, each in enumerate((server, other)):
            each.reply = lambda *_: "yes"
            run(settings(AGENT | {"samples": 2}), host=each.host, out=tmp_path / str(index))
            assert len(each.requests) == 32


async def test_the_app_asks_before_it_calls_a_hosted_model(server, monkeypatch):
    monkeypatch.setattr("llm_lattice_tui.llm.model.Model.hosted", True)
    async with app_on(
        "group-paper", {"agent.model": "toy", "agent.samples": 2}
    ).run_test() as pilot:
        await until_shown(pilot, "calls cost money")
        await pilot.press("right", "n")
        assert not server.requests
        await pilot.press("space")
        await until(pilot, lambda: server.requests)


def test_doctor_lists_a_compatible_servers_models(server, capsys):
    checks = {each["topic"]: each for each in command(capsys, "doctor", "--json").json["checks"]}
    assert checks["openai"]["message"] == f"http://{server.host}/v1 has toy"
