import json
from pathlib import Path

import pytest
from helpers import study
from pilots import FIRST_SIZES, app_on, burst, screen_text, send, step, until, until_shown
from rich.style import Style
from textual import events

from llm_lattice_tui.app.keys import actions
from llm_lattice_tui.app.screens.live import live_keys
from llm_lattice_tui.base import paths
from llm_lattice_tui.preset.loading import catalogue
from llm_lattice_tui.report.plot import Curve, Plot, floats
from llm_lattice_tui.report.render.terminal_plot import draw, legend


async def test_the_palette_has_each_action_once_and_runs_it():
    app = app_on("ising", {"agent.field": 0.01}, paused=True)
    async with app.run_test() as pilot:
        for key in "321":
            await pilot.press(key)
            titles = [action.title for action in actions(app.screen)]
            assert len(set(titles)) == len(titles)
            assert all(binding.id for binding in app.screen.BINDINGS)
        own = {binding.id for binding in live_keys(type(app.screen.panes))}
        # These belong to a lesson, a question of cost and a model.
        own -= {"page(1)", "page(-1)", "allow", "model"}
        assert own | {"theme", "zoom", "quit"} <= {action.id for action in actions(app.screen)}
        await pilot.press("ctrl+p")
        await until_shown(pilot, "Pause or resume")
        await pilot.press(*"flip")
        await until(pilot, lambda: "Pause or resume" not in screen_text(app))
        await until_shown(pilot, "Flip: swap")
        await pilot.press("enter")
        await until_shown(pilot, "sector −1")


async def test_panes_take_the_focus_explain_themselves_and_zoom():
    app = app_on("ising", paused=True, details=True)
    async with app.run_test() as pilot:
        await until_shown(pilot, "┏━ Lattice")
        await pilot.press("tab")
        await until_shown(pilot, "┏━ Mean answer m(t)")
        await pilot.click("AdoptionPane")
        await pilot.press("question_mark")
        await until_shown(pilot, "is an agent's four neighbours")
        await pilot.press("end")
        await until_shown(pilot, "Zoom the focused pane")
        await pilot.press("escape", "z", "right")
        await until_shown(pilot, " 2.29 ")
        assert app.screen.focused.outer_size.width == 80
        assert "Lattice" not in screen_text(app)
        assert "reference rule" in screen_text(app)
        await pilot.press("z")
        await until_shown(pilot, "Lattice")

        await pilot.press("p")
        await until_shown(pilot, "needs a server")
        await send(pilot, *"tour")
        (tour,) = [each for each in catalogue() if each.name == "tour"]
        assert tour.description.split()[-1] + " " in screen_text(app)


@pytest.mark.slow
async def test_the_theme_is_remembered_beside_a_later_versions_settings():
    paths.settings_file().parent.mkdir()
    paths.settings_file().write_text('{"format": 1, "later": 7}')
    async with app_on("ising", paused=True).run_test() as pilot:
        await pilot.press("t")
    assert json.loads(paths.settings_file().read_text())["later"] == 7
    assert not app_on("ising").current_theme.dark


@pytest.mark.slow(after=2)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "is damaged"),
        ("{", "line 1"),
        ('{"format": 1, "theme": "Light"}', "theme: "),
        ('{"format": 99}', "newer"),
        (None, "cannot write"),
    ],
)
async def test_bad_settings_are_a_notice_and_stay_as_they_are(home, content, cause):
    file = paths.settings_file() if content else home
    file.parent.mkdir(exist_ok=True)
    file.write_text(content or "")
    app = app_on("ising", paused=True)
    async with app.run_test() as pilot:
        await pilot.press("t")
        assert not app.current_theme.dark
        assert [cause in each.message for each in app._notifications] == [True] * (
            1 + bool(content)
        )
    assert file.read_text() == (content or "")


async def test_a_small_terminal_is_a_message_until_it_grows():
    app = app_on("ising", paused=True)
    async with app.run_test(size=(70, 30)) as pilot:
        await until_shown(pilot, "The terminal is 70×30, and the app needs 80×24.")
        await pilot.press("z", "2")
        await pilot.resize_terminal(100, 22)
        await until_shown(pilot, "is 100×22")
        await pilot.resize_terminal(80, 24)
        await until_shown(pilot, "No jobs yet")
        await pilot.press("1")
        await until_shown(pilot, "Lattice 64×64")


async def test_without_colour_the_labels_differ_by_glyph(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    app = app_on("curie-weiss", {"view.size": 10}, paused=True)
    async with app.run_test() as pilot:
        await until_shown(pilot, "■ +1 50%  □ −1 50%")
        assert screen_text(app).count("█") == screen_text(app).count("░") > 0


def test_without_colour_the_curves_differ_by_glyph():
    x = floats(range(10))
    plot = Plot([Curve("a", x, x), Curve("b", x, 9 - x), Curve("c", x, x * 0, style="points")])
    assert legend(plot, 80, marked=True)[0].plain.endswith("━● a  ━□ b  ◆ c")
    assert set("●□◆") <= set("".join(line.plain for line in draw(plot, 40, 12, marked=True)))


def test_snapshot(snap_compare):
    async def play(pilot):
        await step(pilot, 30)
        await pilot.press("t")

    assert snap_compare(app_on("demo", paused=True), terminal_size=(120, 36), run_before=play)


async def test_a_dialog_takes_a_key_that_arrives_with_the_one_that_opens_it():
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        burst(app, "ctrl+p", "pagedown")
        await until(pilot, lambda: any(each.highlighted for each in app.screen.query("Hits")), 10)


async def test_a_burst_of_keys_does_what_the_same_keys_do_one_by_one():
    app = app_on("ising", {"agent.field": 0.01}, paused=True)
    async with app.run_test() as pilot:
        keys = ["ctrl+p", *"flip", "enter", "question_mark", "escape", "e", "right", "escape"]
        burst(app, *keys, "right", "a", *"toy")
        await until(
            pilot, lambda: [each for each in app.screen.query("Input") if each.value == "toy"]
        )
        live, builder, _ = app.screen_stack
        assert builder.texts["run.temperatures"] == "2.29"
        assert live.session.controls.sector == -1


async def test_a_click_on_a_line_that_has_just_gone_does_nothing():
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await pilot.press("ctrl+p", *"quit")
        hits, drawn = app.screen.query_one("Hits"), Style.from_meta({"option": 5})
        hits.post_message(events.Click(hits, 1, 5, 0, 0, 1, False, False, False, style=drawn))
        await pilot.pause()
        assert (app.is_running, hits.is_attached, hits.highlighted) == (True, True, 0)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("size", FIRST_SIZES)
def test_snapshot_of_the_palette(snap_compare, size):
    async def search(pilot):
        await step(pilot, 1)
        await pilot.press("ctrl+p", *"field")

    assert snap_compare(app_on("ising", paused=True), terminal_size=size, run_before=search)


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("size", FIRST_SIZES)
@pytest.mark.parametrize("dialog", ["help", "save", "export"])
def test_snapshot_of_a_dialog(snap_compare, tmp_path, monkeypatch, dialog, size):
    monkeypatch.chdir(tmp_path)
    options = {}
    if dialog == "export":
        study({"rule": "ising"}, sweeps=200, out="study")
        options["folder"] = Path("study")

    async def play(pilot):
        if dialog == "export":
            await until_shown(pilot, "reference rule")
        else:
            await step(pilot, 1)
        await send(pilot, *{"help": "?", "save": "s", "export": "epage"}[dialog])

    app = app_on("ising", paused=True, **options)
    assert snap_compare(app, terminal_size=size, run_before=play)


async def test_paging_a_list_that_has_no_room_does_nothing():
    app = app_on("demo", paused=True)
    async with app.run_test(size=(3, 2)) as pilot:
        await pilot.press("p", "pagedown", "pageup", "escape", "ctrl+p", "down", "pagedown")
        assert type(app.screen).__name__ == "Palette"
