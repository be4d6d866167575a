"""Steering, the twin and saving, on the Live screen."""

import re
from dataclasses import replace

import numpy as np
import pytest
from fake_server import toy_tokens
from pilots import SIZES, app_on, burst, drag, screen_text, step, until, until_shown

from llm_lattice_tui import load
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.preset.loading import load_preset

FROZEN = {"run.start": "up", "view.size": 16, "view.temperature": 0.5}
LIVE = {"agent.model": "toy", "agent.mode": "live", "view.size": 3, "view.temperature": 0.5}


def snapshot(app):
    return app.screen.session.snapshot()


@pytest.mark.slow
async def test_paint_heals_and_pins_hold():
    app = app_on("ising", FROZEN, paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 1)
        assert "steered" not in screen_text(app)
        await pilot.press("e", "enter")
        await until_shown(pilot, "steered")
        assert np.argwhere(snapshot(app).held == 0).tolist() == [
            [r, c] for r in (7, 8, 9) for c in (7, 8, 9)
        ]
        await step(pilot, 40)
        assert snapshot(app).m == 1

        await pilot.press("right", "up", "x")
        await step(pilot, 40)
        assert app.screen.session.controls.temperature == 0.5
        assert (snapshot(app).pinned == (snapshot(app).held == 0)).all()
        assert (snapshot(app).pinned[7, 9], snapshot(app).pinned.sum()) == (True, 9)
        assert "9 stubborn" in screen_text(app)
        await pilot.press("x", "escape", "right")
        await until(pilot, lambda: app.screen.session.controls.temperature > 0.5)
        assert not snapshot(app).pinned.any()
        await pilot.press("r")
        await until(pilot, lambda: "steered" not in screen_text(app))


@pytest.mark.parametrize("button", [1, 3])
async def test_the_mouse_paints_where_it_points(button):
    app = app_on("ising", FROZEN, paused=True)
    # At this size, an agent is two columns wide and one line high.
    async with app.run_test(size=(80, 27)) as pilot:
        await step(pilot, 1)
        await drag(pilot, (5, 4), (22, 4), button)
        await until(pilot, lambda: snapshot(app).m < 1)
        await pilot.pause()
        rows, columns = np.nonzero(snapshot(app).held == 0)
        assert (set(rows), set(columns)) == ({1, 2, 3}, set(range(1, 12)))
        assert snapshot(app).pinned.any() == (button == 3)


@pytest.mark.slow
async def test_a_selected_agent_shows_its_exact_prompt_and_odds(server):
    app = app_on("paper-llama", {"agent.model": "toy", "view.size": 8}, paused=True)
    async with app.run_test(size=(120, 37)) as pilot:
        await step(pilot, 2)
        await pilot.click("SteeredPane", offset=(2, 1))
        await until_shown(pilot, "agent (0, 0)")
        spins = snapshot(app).held
        words = ", ".join("yes" if spins[at] else "no" for at in ((0, 1), (0, -1), (1, 0), (-1, 0)))
        weights = {token: np.exp(logprob / 0.45) for token, logprob in toy_tokens(words)}
        p_yes = (weights["yes"] + weights["Yes"]) / (sum(weights.values()) - weights["Hmm"])
        await pilot.press("i")
        await until_shown(pilot, f"P(yes) = {p_yes:.3f}")
        assert f"[{words}]" in screen_text(app)


async def test_the_outside_field_is_named_and_counts_in_the_verdict():
    app = app_on("ising", {"view.temperature": 5.0, "view.size": 32}, paused=True)
    async with app.run_test() as pilot:
        await pilot.press(*["H"] * 6)
        await step(pilot, 50)
        field = snapshot(app).adoption.fit.field
        assert abs(field.value - 0.5) < 4 * field.err
        assert "field +0.5" in screen_text(app)
        assert "bias-dominated" in screen_text(app)
        assert "outside field counts" in str(app.screen.panes.query_one("GuidePane").render())
        await pilot.press("backspace")
        assert app.screen.session.controls.outside_field == 0


@pytest.mark.slow
async def test_each_twin():
    app = app_on("weak-relabel", {"view.size": 32}, paused=True)
    async with app.run_test() as pilot:
        for title, values, mean in [
            ("Coupling off", "J̃ 0.00  h̃ 1.04", np.tanh(1.04)),
            ("Bias off", "J̃ 0.12  h̃ 0.00", 0),
            ("Other sector", "J̃ 0.12  h̃ -1.04", -0.9),
            ("Ising rule", "J̃ 2.00  h̃ 0.00", 1),
            ("Not steered", "J̃ 0.12  h̃ 1.04", 0.9),
        ]:
            await pilot.press("v")
            await step(pilot, 40)
            assert title in screen_text(app)
            assert values in screen_text(app)
            shown = re.findall(r"mean m (\S+)", screen_text(app))
            assert float(shown[1]) == pytest.approx(mean, abs=0.04)
        await pilot.press("v")
        await until_shown(pilot, "Adoption")


async def test_a_twin_that_rests_on_a_bound_says_so():
    app = app_on("demo", {"view.temperature": 0.0, "view.beside": "no-field"}, paused=True)
    async with app.run_test() as pilot:
        await until_shown(pilot, "only a bound")


@pytest.mark.slow
async def test_a_live_model_has_ising_for_a_twin_and_no_field(server):
    app = app_on("paper-llama", LIVE, paused=True)
    async with app.run_test() as pilot:
        await pilot.press("v", "H", "n")
        await until_shown(pilot, "update 1")
        assert "Ising rule" in screen_text(app)
        assert app.screen.session.controls.outside_field == 0


async def save(pilot, kind, path):
    await pilot.press("s", *["down"] * kind)
    await pilot.pause()
    pilot.app.screen.query_one("Input").value = str(path)
    await pilot.press("enter")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["demo", "group-demo"])
async def test_saving_three_ways_and_never_over_a_file(tmp_path, name):
    app = app_on(name, {"view.size": 6}, paused=True)
    async with app.run_test() as pilot:
        await pilot.press("right", "f")
        controls, live = app.screen.session.controls, app.screen
        for kind, file in enumerate(["mine.toml", "results", "screen.svg"]):
            await save(pilot, kind, tmp_path / file)
            await until(pilot, lambda: app.screen is live)
        await save(pilot, 0, tmp_path / "screen.svg")
        await until_shown(pilot, "exists")
    assert open_session(load_preset(tmp_path / "mine.toml"), []).controls == replace(
        controls, paused=False
    )
    assert load(tmp_path / "results").points.select("size", "temperature").rows() == [
        (6, controls.temperature)
    ]
    assert "bundled" in (tmp_path / "screen.svg").read_text()


@pytest.mark.slow
async def test_a_live_run_is_saved_as_it_was_shown_without_a_call(server, tmp_path):
    app = app_on("paper-llama", LIVE, paused=True)
    async with app.run_test() as pilot:
        live = app.screen
        await pilot.press("r")
        await save(pilot, 1, tmp_path / "run")
        await until_shown(pilot, "whole sweep")
        await pilot.press("escape")
        for _ in range(18):
            live.session.step()
        await until(pilot, lambda: snapshot(app).updates == 18)
        shown, calls = snapshot(app), len(server.requests)
        await save(pilot, 1, tmp_path / "run")
        await until(pilot, lambda: app.screen is live)
    saved = load(tmp_path / "run")
    assert (len(saved.updates), saved.series["m"][-1]) == (18, shown.m)
    assert saved.calls == calls == len(server.requests)


@pytest.mark.slow
@pytest.mark.parametrize("size", SIZES)
def test_snapshot(snap_compare, size):
    async def play(pilot):
        await step(pilot, 40)
        await pilot.press("e", "x", *["left"] * 7, "H")
        await step(pilot, 10)

    app = app_on("demo", {"view.temperature": 0.25}, paused=True)
    assert snap_compare(app, terminal_size=size, run_before=play)


async def test_arrows_that_arrive_with_e_move_the_cursor_and_not_the_temperature():
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        before = app.screen.session.controls.temperature
        burst(app, "e", "right", "right")
        await until(pilot, lambda: app.screen.panes.selected == 13 * 26 + 15)
        assert app.screen.session.controls.temperature == before
