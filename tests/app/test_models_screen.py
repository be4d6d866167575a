import re
import threading
import time
from functools import partial

import pytest
from fake_server import CHECKS, FakeServer
from helpers import command
from pilots import FIRST_SIZES, app_on, burst, press, screen_text, until, until_shown
from rich.color import Color

from llm_lattice_tui import probe
from llm_lattice_tui.app.themes import palette
from llm_lattice_tui.errors import Stopped
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset.loading import load_preset

HALF = {"status": "pulling a", "digest": "sha256:a", "total": 2 * 10**9, "completed": 10**9}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def settled(pilot):
    await until(
        pilot, lambda: pilot.app.screen.rows and not any(r.progress for r in pilot.app.screen.rows)
    )
    await pilot.pause()


async def on_models(pilot):
    await press(pilot, "4")
    await until_shown(pilot, "Press enter to probe")
    await settled(pilot)
    return pilot.app.screen


def prose(app):
    """The words on the screen, without the frames and the breaks between lines."""
    return " ".join(re.sub("[│┃]", " ", screen_text(app)).split())


def names(screen):
    return [row.name for row in screen.rows if row.address]


@pytest.fixture
def other():
    with FakeServer() as fake:
        fake.models = {"toy:latest": "c" * 64, "wide:latest": "d" * 64}
        yield fake


@pytest.fixture
def download(server):
    """A download that stays at half until `go_on` is set. `ended` is set when its stream closes."""

    def pull(name):
        try:
            while not pull.go_on.is_set():
                yield HALF
                time.sleep(0.02)
            server.models[name.lower()] = "e" * 64
            yield {"status": "success"}
        finally:
            pull.ended.set()

    pull.go_on, pull.ended, server.pull = threading.Event(), threading.Event(), pull
    return pull


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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
        await pilot.press("end", *["up"] * 4, "o")  # past the bundled games
        await until_shown(pilot, "toy · recording")
        await until(pilot, lambda: app.current_mode == "live")


@pytest.mark.slow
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


@pytest.mark.slow
async def test_another_server_takes_the_place_of_the_first_and_of_its_results(server, other):
    server.models["slow:latest"] = "b" * 64
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        screen = await on_models(pilot)
        await press(pilot, "down", "enter")
        await settled(pilot)
        server.open.clear()
        server.requests.clear()
        await press(pilot, "up", "enter")
        await until(pilot, lambda: server.requests)
        running = screen.rows[0].progress

        burst(app, "h", *other.host, "enter", "down", "enter")
        await until(pilot, lambda: other.requests)
        await settled(pilot)
        assert app.shared.hosts == [other.host]
        assert f"The server at http://{other.host} has 2 models" in screen_text(app)
        assert [(row.name, bool(row.probed)) for row in screen.rows[:2]] == [
            ("toy", False),
            ("wide", True),
        ]
        assert not re.search(r"slow|\d +toy", screen_text(app))
        with pytest.raises(Stopped):
            running.check()

        await press(pilot, "o")
        await until_shown(pilot, "wide · measured policy")
        assert app.screen.session.hosts == [other.host]


@pytest.mark.slow
async def test_a_late_list_from_the_first_server_is_not_shown(server, other):
    asked, go_on = threading.Event(), threading.Event()

    def slowly(_):
        asked.set()
        go_on.wait()
        return {"models": [{"model": "late", "digest": "f" * 64}]}

    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        screen = await on_models(pilot)
        server.about["/api/tags"] = slowly
        await press(pilot, "r")
        await until(pilot, asked.is_set)
        burst(app, "h", *other.host, "enter")
        await until_shown(pilot, "has 2 models")
        go_on.set()
        await until(pilot, lambda: not any(each.group == "look" for each in app.workers))
        assert names(screen) == ["toy", "wide"]


@pytest.mark.slow
async def test_a_bad_address_is_explained_and_kept(server, other, closed_port):
    other.about["/api/tags"] = b"<html>"
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        screen = await on_models(pilot)
        for typed, cause in (
            ("", "That is no address"),
            ("[b]ox", "That is no address"),
            ("ftp://127.0.0.1", "That is no address"),
            ("127.0.0.1:99999", "Port out of range"),
            (closed_port, f"no Ollama server answers at http://{closed_port}"),
            (other.host, "is not Ollama's API"),
        ):
            burst(app, "h", *typed, "enter")
            await until(pilot, lambda cause=cause: cause in prose(app))
            assert app.screen.query_one("Input").value == typed
            await press(pilot, "escape")
        assert (app.shared.hosts, names(screen)) == ((), ["toy"])


@pytest.mark.slow
async def test_a_password_is_used_but_neither_shown_nor_stored(server, other, closed_port, home):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await on_models(pilot)
        for typed, cause in (
            (f"me:sesame@{closed_port}", "no Ollama server answers"),
            ("http://127.0.0.1:99999/?key=sesame", "That is no address"),
        ):
            burst(app, "h", *typed, "enter")
            await until_shown(pilot, cause)
            assert "sesame" not in screen_text(app)
            await press(pilot, "escape")
        burst(app, "h", *f"me:sesame@{other.host}", "enter", "enter")
        await until_shown(pilot, "At T = ")
        assert other.last_headers["Authorization"] == "Basic bWU6c2VzYW1l"
        assert "sesame" not in screen_text(app) + app.told
    stored = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert stored
    assert not any(b"sesame" in each for each in stored)


@pytest.mark.slow
async def test_a_server_with_the_other_api_is_probed_but_pulls_nothing(server, other):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await on_models(pilot)
        burst(app, "h", "down", *other.host, "enter", "u", "enter")
        await until_shown(pilot, "At T = ")
        assert f"http://{other.host}/v1 has 1 model" in screen_text(app)
        assert "Only Ollama pulls" in app.told
        assert (len(other.requests) > 16, server.requests) == (True, [])


@pytest.mark.slow
async def test_a_model_is_pulled_to_an_empty_server_and_selected(server, download):
    server.models.clear()
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await press(pilot, "4")
        await until_shown(pilot, "has no model yet")
        burst(app, "u", *"New:1b", "enter")
        await until_shown(pilot, "50%  1.00 of 2.00 GB")
        server.models["aaa:latest"] = "a" * 64
        download.go_on.set()
        await until_shown(pilot, "has 2 models")
        await settled(pilot)
        assert names(app.screen) == ["aaa", "new:1b"]
        assert "Pulled New:1b (2.0 GB)" in app.told
        await press(pilot, "enter")
        await until(pilot, lambda: server.requests)
        assert server.requests[0]["model"] == "new:1b"


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["key", "address"])
async def test_stopping_a_pull_hangs_up(server, other, download, stop):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        screen = await on_models(pilot)
        burst(app, "u", *"new:1b", "enter")
        await until_shown(pilot, "1.00 of 2.00 GB")
        burst(app, *(["c"] if stop == "key" else ["h", *other.host, "enter"]))
        await until(pilot, download.ended.is_set)
        await until_shown(pilot, "Ollama keeps what it got" if stop == "key" else "has 2 models")
        assert ("new:1b" in names(screen)) == (stop == "key")
        assert "new:1b" not in server.models


@pytest.mark.slow
async def test_a_pull_that_fails_says_why_and_keeps_the_name(server):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        screen = await on_models(pilot)
        burst(app, "u", *"a b", "enter")
        await until_shown(pilot, "without spaces")
        burst(app, "escape", "u", *"[b]toy", "enter")
        await until_shown(pilot, "cannot pull [b]toy: there is no such model")
        burst(app, "u", "home", *["delete"] * 3, "enter")
        await until(pilot, lambda: "The server has toy already" in app.told)
        await settled(pilot)
        assert names(screen) == ["toy"]


@pytest.mark.slow
async def test_tune_gives_the_commands_answer_and_its_prompt_is_saved(
    server, capsys, monkeypatch, tmp_path
):
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        screen = await on_models(pilot)
        await press(pilot, "g", *"200")
        await until_shown(pilot, "up to 200 model calls, or about 100 s")
        assert not server.requests
        burst(app, "down", *"0.7", "enter", "o")
        await until(pilot, lambda: app.current_mode == "live")
        await until_shown(pilot, "toy · measured policy")
        burst(app, "s", "enter")
        await until(pilot, lambda: "Saved" in app.told)
        await press(pilot, "4")
        chapter = screen.rows[1].found.chapter
        await until_shown(pilot, chapter.answer[0])
        assert chapter.origin in screen_text(app)

    # With a cache of its own, the command has as many calls to spend as the app had.
    monkeypatch.setenv("LLM_LATTICE_HOME", str(tmp_path / "second"))
    ran = command(capsys, "tune", "toy", "--max-calls", 200, "-T", 0.7)
    for sentence in [chapter.origin, *chapter.answer]:
        assert " ".join(sentence.split()) in " ".join(ran.out.split())
    saved, written = load_preset("toy-tuned-saved.toml"), load_preset("toy-tuned.toml")
    assert (saved.prompt, saved.agent) == (written.prompt, written.agent)
    assert saved.view.temperature == 0.7


@pytest.mark.slow
async def test_tune_begins_with_an_edited_prompt_and_can_be_stopped(server):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        screen = await on_models(pilot)
        burst(app, "e", *"Vote", "enter")
        await until_shown(pilot, "At T = ")
        server.open.clear()
        server.requests.clear()
        burst(app, "g", *"300", "enter")
        await until_shown(pilot, "Trying prompt 2")
        await until(pilot, lambda: server.requests)
        assert "0 of 300 calls" in screen_text(app)
        assert "Vote" in server.requests[0]["messages"][0]["content"]
        await press(pilot, "c")
        await until_shown(pilot, "press g to go on")
        server.open.set()
        await until(pilot, lambda: not any(each.group == "rows" for each in app.workers))
        assert len(server.requests) < 16

        await press(pilot, "g")
        await until_shown(pilot, "Its calls have taken")
        assert "up to 300 model calls" in screen_text(app)
        await press(pilot, "enter")
        await until_shown(pilot, "The best: ")
        assert names(screen) == ["toy", "toy #2", "toy #2 tuned"]


@pytest.mark.slow
async def test_tune_explains_bad_fields_a_small_budget_and_a_chatterer(server):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await on_models(pilot)
        for keys, cause in (
            (["0"], "whole number from 1"),
            ([*"9" * 12], "whole number from 1"),
            (["down", *"[b]"], 'a number, not "[b]"'),
            (["down", *"nan"], "run.temperatures"),
            (["down", *"-1"], "run.temperatures"),
        ):
            burst(app, "g", *keys, "enter")
            await until_shown(pilot, cause)
            await press(pilot, "escape")
        assert not server.requests
        burst(app, "g", "5", "enter")
        await until_shown(pilot, "5 is too few to measure one prompt")
        server.reply, server.tokens = lambda *_: "As an AI", lambda _: [("As", 0.0)]
        burst(app, "g", *"200", "enter", "o")
        await until(pilot, lambda: "nothing to watch" in app.told)
        assert "No prompt gave usable replies" in screen_text(app)


def colours(app):
    """The colours of each glyph on the screen that stands for a row."""
    found = {}
    for strip in app.screen._compositor.render_strips():
        for segment in strip:
            for glyph in set(segment.text) & set("●□◆○■"):
                found.setdefault(glyph, set()).add(segment.style.color.triplet)
    return found


@pytest.mark.slow
async def test_a_row_keeps_its_colour_in_the_list_and_the_plot(server):
    server.models["abc:latest"] = "b" * 64
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await on_models(pilot)
        before = colours(app)
        await press(pilot, "down", "enter")
        await settled(pilot)
        await press(pilot, "up", "enter")
        await settled(pilot)
        after = colours(app)
        assert (len(before), len(after)) == (3, 4)
        assert {glyph: after[glyph] for glyph in before} == before
        assert [len(each) for each in after.values()] == [1] * 4
        assert len(set.union(*after.values())) == 4
        await press(pilot, "slash", *"abc", "enter")
        await until(pilot, lambda: "smollm2" not in screen_text(app))
        assert colours(app) == {glyph: after[glyph] for glyph in after.keys() - before.keys()}


@pytest.mark.slow
async def test_the_filter_takes_any_letter_and_enter_goes_deeper(server):
    server.models["hugo:latest"] = server.models["abc:latest"] = "b" * 64
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        burst(app, "4", "slash", *"hugo", "enter", "enter")
        await until_shown(pilot, "At T = ")
        assert {each["model"] for each in server.requests} == {"hugo"}
        await press(pilot, "enter")
        await until_shown(pilot, "read as")
        await press(pilot, "escape")
        await until_shown(pilot, "Models /hugo")
        await press(pilot, "slash", "x", "enter", "enter", "g", "o", "e")
        await until_shown(pilot, "Nothing matches")
        assert "At T = " not in screen_text(app)
        await press(pilot, "escape")
        await until_shown(pilot, "abc")


@pytest.mark.slow
async def test_r_probes_a_model_again_whose_weights_have_changed(server):
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await on_models(pilot)
        await press(pilot, "enter")
        await until_shown(pilot, "0.75 ± 0.01")
        server.models["toy:latest"] = "b" * 64
        server.reply, server.tokens = lambda *_: "As an AI", lambda _: [("As", 0.0)]
        await press(pilot, "r")
        await until_shown(pilot, 'It says "As an AI')
        assert "0.75" not in screen_text(app)


@pytest.mark.slow
async def test_the_plot_marks_each_temperature_where_its_coupling_is(server):
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        screen = await on_models(pilot)
        await press(pilot, "enter")
        await settled(pilot)
        pane = screen.query_one("PathsPane")
        own = Color.parse(palette(app.current_theme)[screen.rows[0].colour]).triplet
        tags = {}
        for strip in pane.draw():
            own_text = "".join(each.text for each in strip if each.style.color.triplet == own)
            tags |= {tag: strip.text.index(tag) for tag in re.findall(r"T=[\d.]+", own_text)}
        # The toy model's coupling is 0.15 / T, so a colder point stands further right.
        assert sorted(tags, key=tags.get) == ["T=1", "T=0.5", "T=0.2"]


SITUATIONS = {
    "probed": (["enter"], "At T = "),
    "editor": (["e"], "An agent reads"),
    "address": (["h"], "To make it last"),
    "pull": (["u"], "Pull a model"),
    "pulling": (["u", *"mistral:7b", "enter"], "1.00 of 2.00 GB"),
    "tune": (["g"], "is assumed"),
    "tuned": (["g", *"300", "enter"], "The best: "),
}


@pytest.mark.slow
@pytest.mark.parametrize("size", FIRST_SIZES)
@pytest.mark.parametrize("situation", SITUATIONS)
def test_snapshot(snap_compare, server, download, monkeypatch, size, situation):
    shown = "llm_lattice_tui.crowd.probing.catalogue.shown_address"
    monkeypatch.setattr(shown, lambda *_: "http://gpu-box:11434")
    # Calls that are in flight when a prompt is given up, or the budget ends, would vary in number.
    for module in ("catalogue", "search"):
        access = f"llm_lattice_tui.crowd.probing.{module}.Access"
        monkeypatch.setattr(access, partial(Access, in_flight=1))
    keys, awaited = SITUATIONS[situation]

    async def play(pilot):
        screen = await on_models(pilot)
        await press(pilot, *keys)
        await until_shown(pilot, awaited)
        screen.on_screen_resume()  # the list may have been drawn a moment before the pane

    assert snap_compare(app_on("demo", paused=True), terminal_size=size, run_before=play)
