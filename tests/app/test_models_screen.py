import re

import pytest
from fake_server import CHECKS
from pilots import SIZES, app_on, burst, screen_text, until, until_shown

from llm_lattice_tui import probe


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def settled(pilot):
    await until(
        pilot, lambda: pilot.app.screen.rows and not any(r.progress for r in pilot.app.screen.rows)
    )
    await pilot.pause()


async def test_a_first_time_user_is_led_to_their_own_model_in_three_keys(server):
    app = app_on("demo", paused=True, welcome=True)
    async with app.run_test(size=(120, 36)) as pilot:
        await until(pilot, lambda: "Press 4" in app.told)
        await pilot.press("4")
        await until_shown(pilot, "Press enter to probe")
        assert not server.requests
        await pilot.press("enter")
        await until_shown(pilot, "At T = 1, the agents listen to each other, but only weakly")
        await until_shown(pilot, "0.75 ± 0.01  0.50 ± 0.01")
        assert re.search(r'"Yes\." ×\d+ as yes; "Hmm\." ×\d+ as unusable', screen_text(app))
        await pilot.press("o")
        await until_shown(pilot, "toy · measured policy (logprobs)")
        await until(pilot, lambda: app.screen.session.snapshot().updates > 0)
        assert len(server.requests) == 80 + CHECKS
    assert app_on("demo").shared.settings.welcomed


async def test_an_edited_prompt_is_measured_and_opened(server):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await pilot.press("4")
        await until_shown(pilot, "Press enter to probe")
        await pilot.press("e")
        await until_shown(pilot, "states: [yes, no, no,")
        app.screen.query_one("TextArea").text = "No list"
        await pilot.press("enter")
        await until_shown(pilot, "lacks {neighbours}")
        app.screen.query_one("TextArea").text = r"[b]Vote\n{neighbours}"
        await pilot.press("ctrl+o")
        await until_shown(pilot, "[b]Vote ⏎")
        await until(pilot, lambda: app.current_mode == "live")
        assert server.requests[0]["messages"][0]["content"] == "[b]Vote\nno, no, no, no"
        await pilot.press("4")
        await until_shown(pilot, "toy #2")


async def test_a_probe_can_be_stopped_and_a_chatterer_is_not_opened(server):
    server.reply = lambda *_: "As an AI, I cannot"
    server.open.clear()
    app = app_on("demo", paused=True)
    async with app.run_test(size=(120, 36)) as pilot:
        await pilot.press("4")
        await until_shown(pilot, "Press enter to probe")
        await pilot.press("enter")
        await until(pilot, lambda: server.requests)
        await pilot.press("c")
        server.open.set()
        await until_shown(pilot, "Press enter to probe")
        await pilot.press("o")
        await until_shown(pilot, 'It says "As an AI')
        await until(pilot, lambda: "nothing to watch" in app.told)
        assert app.current_mode == "models"


async def test_a_probe_asks_before_many_calls(server):
    server.tokens = None
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await pilot.press("4")
        await until_shown(pilot, "Press enter to probe")
        for key in "cy":
            await pilot.press("enter")
            await until_shown(pilot, "Measuring toy takes 9,")
            asked = len(server.requests)
            assert asked < 100
            await pilot.press(key)
            await until(pilot, lambda: "Measuring toy takes" not in screen_text(app))
        await until(pilot, lambda: len(server.requests) > asked + 10)


async def test_without_a_server_the_recordings_are_there(
    server, closed_port, monkeypatch, tmp_path
):
    probe("toy", set={"agent.mode": "logprobs"}, save="mine.json")
    (tmp_path / "cut.json").write_text((tmp_path / "mine.json").read_text()[:200])
    monkeypatch.setenv("OLLAMA_HOST", closed_port)
    app = app_on("demo", paused=True)
    async with app.run_test(size=(120, 36)) as pilot:
        await pilot.press("4")
        await until_shown(pilot, "no Ollama server answers")
        await settled(pilot)
        assert "cut.json: damaged" in app.told
        await pilot.press("end", "o")
        await until_shown(pilot, "toy · recording")
        await until(pilot, lambda: app.current_mode == "live")


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("keys", ["enter", "e"], ids=["probed", "editor"])
def test_snapshot(snap_compare, server, size, keys):
    async def play(pilot):
        await pilot.press("4")
        await until_shown(pilot, "Press enter to probe")
        await settled(pilot)
        await pilot.press(keys)
        if keys == "e":
            pilot.app.screen.query_one("TextArea").cursor_blink = False
            await pilot.pause()
        else:
            await settled(pilot)

    assert snap_compare(app_on("demo", paused=True), terminal_size=size, run_before=play)


async def test_enter_does_not_overtake_the_keys_that_arrive_with_it(server):
    server.models["other:latest"] = "b" * 64
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await pilot.press("4")
        await until_shown(pilot, "Press enter to probe")
        burst(app, "down", "enter")
        await until(pilot, lambda: server.requests)
        await settled(pilot)
        assert [bool(row.probed) for row in app.screen.rows[:2]] == [False, True]

        await pilot.press("e")
        await until_shown(pilot, "An agent reads")
        server.requests.clear()
        burst(app, *"Vote", "enter")
        await until(pilot, lambda: server.requests)
        assert "Vote" in server.requests[0]["messages"][0]["content"]
