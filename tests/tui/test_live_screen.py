import re

import numpy as np
import pytest
from pilots import SIZES, app_on, burst, screen_text, step, until, until_shown

from llm_lattice_tui.preset.loading import catalogue
from llm_lattice_tui.report.plot import Axis, Curve, Plot, floats
from llm_lattice_tui.report.render.terminal_plot import draw

LIVE = {"agent.model": "toy", "agent.mode": "live", "view.size": 4, "view.temperature": 0.5}


async def test_it_runs_pauses_steps_and_resets():
    app = app_on("demo", {"view.size": 16})
    async with app.run_test() as pilot:
        session = app.screen.session
        await until(pilot, lambda: session.snapshot().updates > 1000)
        await until_shown(pilot, "Your four neighbours answered")
        assert "smollm2-1.7b · bundled recording" in screen_text(app)

        await pilot.press("space")
        before = session.snapshot().updates
        await pilot.pause(0.2)
        assert "paused" in screen_text(app)
        assert session.snapshot().updates == before
        await pilot.press("n")
        await until(pilot, lambda: session.snapshot().updates == before + 256)

        await pilot.press("r")
        await until_shown(pilot, "sweep 0")
        await pilot.press("space")
        await until(pilot, lambda: session.snapshot().updates > 0)
        await pilot.press("q")
    assert app.return_code == 0


@pytest.mark.parametrize(
    ("key", "shown", "clears"),
    [
        ("right", " 2.29 ", True),
        ("left", " 2.25 ", True),
        ("up", "200 sweeps/s", False),
        ("down", "50 sweeps/s", False),
        ("plus", "Lattice 96×96", True),
        ("equals_sign", "Lattice 96×96", True),
        ("minus", "Lattice 48×48", True),
        ("f", "sector −1 (relabel)", True),
    ],
)
async def test_a_control_changes_its_setting_and_clears_the_fit(key, shown, clears):
    app = app_on("ising", paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 3)
        await pilot.press(key)
        await until_shown(pilot, shown)
        assert (app.screen.session.snapshot().adoption.sweeps == 0) == clears


async def test_the_fit_recovers_the_rule_in_both_sectors():
    overrides = {"agent.field": 0.3, "view.temperature": 4.0, "view.size": 32}
    app = app_on("ising", overrides, paused=True, details=True)
    async with app.run_test() as pilot:
        for sector in (1, -1):
            await step(pilot, 80)
            snapshot = app.screen.session.snapshot()
            fit = snapshot.adoption
            assert (fit.sweeps, np.sign(snapshot.m)) == (50, sector)
            assert abs(fit.coupling.value - 1 / 4) < 4 * fit.coupling.err
            assert abs(fit.field.value - 0.3 / 4) < 4 * fit.field.err
            assert f"J̃ {fit.coupling}" in screen_text(app)
            await pilot.press("f")


async def test_a_unanimous_crowd_shows_the_policys_own_values():
    app = app_on(
        "ising", {"agent.field": 2.0, "view.temperature": 0.5, "run.start": "up"}, details=True
    )
    async with app.run_test() as pilot:
        await until_shown(pilot, "too unanimous to fit")
        assert "the policy's own · bias-dominated" in screen_text(app)
        assert "J̃ 2   h̃ 4" in screen_text(app)


async def test_a_curved_fit_with_the_wrong_sign_gives_way_to_the_policy():
    app = app_on("demo", {"view.temperature": 0.25}, paused=True, details=True)
    async with app.run_test() as pilot:
        await step(pilot, 150)
        assert "50 sweeps · curved" in screen_text(app)
        assert "h̃ -0.208 ± 0.007" in screen_text(app)


async def test_presets_and_help(server):
    app = app_on("demo", paused=True, model="toy")
    async with app.run_test() as pilot:
        await pilot.press("question_mark")
        await until_shown(pilot, "Each cell is an agent")
        await pilot.press("escape", "p")
        await until_shown(pilot, "needs a server")
        lessons_first = sorted(catalogue(), key=lambda entry: entry.agent != "lesson")
        place = [entry.name for entry in lessons_first].index("paper-llama")
        burst(app, "home", *["down"] * place, "enter")
        await until_shown(pilot, "toy · measured policy (logprobs)")
        await until(pilot, lambda: app.screen.session.snapshot().updates > 0)


async def test_live_panes_advance_with_each_reply(server):
    server.reply = lambda *_: "Yes. [/b] \x1b[2J"
    app = app_on("paper-llama", LIVE, paused=True)
    async with app.run_test() as pilot:
        for update in range(1, 5):
            await pilot.press("n")
            await until_shown(pilot, f"update {update}")
            snapshot = app.screen.session.snapshot()
            assert snapshot.m_trace.shape[1] == update + 1
            assert sum(row.n for row in snapshot.adoption.bins) == len(server.requests) == update
        assert snapshot.chi is not None
        assert "Yes. [/b] \\x1b[2J" in screen_text(app)
        assert snapshot.exchange.prompt == server.requests[-1]["messages"][0]["content"]


async def test_keys_work_while_the_model_hangs_and_its_late_reply_is_not_misapplied(server):
    server.open.clear()
    app = app_on("paper-llama", LIVE)
    async with app.run_test() as pilot:
        await until(pilot, lambda: server.requests)
        await pilot.press("plus", "space")
        await until_shown(pilot, "Lattice 6×6")
        server.open.set()
        await until(pilot, lambda: app.screen.session.source.calls == 1)
        await pilot.pause(0.1)
        assert app.screen.session.snapshot().updates == 0


async def test_a_lost_server_is_a_message_and_the_run_carries_on(server, quick_retries):
    app = app_on("paper-llama", LIVE)
    async with app.run_test() as pilot:
        session = app.screen.session
        await until(pilot, lambda: session.snapshot().updates > 3)
        server.stop()
        await until_shown(pilot, "no Ollama server answers")
        before = session.snapshot().updates
        server.start()
        await until(pilot, lambda: session.snapshot().updates > before)
        await until(pilot, lambda: "no Ollama server" not in screen_text(app))


async def test_a_model_that_is_pulled_later(server):
    app = app_on("paper-llama")
    async with app.run_test() as pilot:
        await until_shown(pilot, "has no model llama3.1:8b")
        server.models["llama3.1:8b"] = "b" * 64
        await until(pilot, lambda: app.screen.session.snapshot().updates > 0)


async def test_a_sampled_recording_snaps_to_its_temperatures(server):
    from helpers import study

    path = study({"model": "toy", "mode": "sampled", "samples": 8}, [4], [0.5, 2]).path
    app = app_on("quick", {"agent.recording": str(path / "recording.json")})
    async with app.run_test() as pilot:
        seen = [app.screen.session.controls.temperature]
        for _ in range(2):
            await pilot.press("right")
            seen.append(app.screen.session.controls.temperature)
    assert seen == [0.5, 2, 2]


async def test_the_first_screen_explains_itself_and_d_is_remembered():
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 1)
        for words in (
            "Each cell is a copy of one AI model",
            "Its colour is its answer: ■ yes  ■ no",
            "Reply with one word.",
            "amplified-bias",
            'bias picks "no"',
        ):
            assert words in screen_text(app)
        assert "χ" not in screen_text(app)
        await pilot.press("d")
        await until_shown(pilot, "Adoption")
    assert app_on("demo").shared.settings.details


async def test_the_keys_turn_the_coupling_and_the_bias_and_restarts_are_tallied():
    app = app_on("ising", {"view.size": 8, "view.temperature": 2.0}, paused=True)
    async with app.run_test() as pilot:
        await until_shown(pilot, "cooperative")
        await pilot.press("c", "c", "c")
        await until_shown(pilot, "too little")
        assert "coupling J̃ 0.12  bias h̃ 0.00" in screen_text(app)
        await pilot.press("C", *"b" * 6)
        await until_shown(pilot, "bias-dominated")
        assert "coupling ×0.5 · bias -2" in screen_text(app)
        assert "reference rule, altered" in screen_text(app)
        for _ in range(2):
            await step(pilot, 10)
            await pilot.press("r")
        await until_shown(pilot, "Wins ■ +1 0  ■ −1 2")
        await pilot.press("s")
        await until_shown(pilot, "not those that you set")
        await pilot.press("escape", "backspace")
        await until_shown(pilot, "cooperative")
        assert "Wins" not in screen_text(app)


@pytest.mark.parametrize("name", ["demo", "group-demo"])
async def test_one_key_goes_from_a_recording_to_a_live_model_and_back(server, name):
    app = app_on(name, paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 1)
        recorded = app.screen.session
        before = recorded.snapshot().updates
        await pilot.press("m")
        await until_shown(pilot, "toy · live model")
        await until(pilot, lambda: server.requests)
        sent = server.requests[0]
        assert sent["messages"][0]["content"].startswith(recorded.preset.prompt.template[:25])
        assert sent["options"]["temperature"] == recorded.controls.temperature
        await pilot.press("C", "m")
        await until_shown(pilot, "bundled recording")
        assert "A live model answers as it will" in app.told
        await step(pilot, 1)
        assert recorded.snapshot().updates > before


async def test_going_live_asks_which_model_or_says_why_it_cannot(server):
    server.models["other:latest"] = "b" * 64
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        server.stop()
        await pilot.press("m")
        await until(pilot, lambda: "no Ollama server" in app.told)
        server.start()
        await pilot.press("m")
        await until_shown(pilot, "Which of your server's models")
        await pilot.press("enter")
        await until_shown(pilot, "other · live model")
        await pilot.press("l", "m")
        await until(pilot, lambda: "A rule has no prompt" in app.told)


async def test_it_asks_before_many_calls(server):
    server.tokens = None
    app = app_on("paper-llama", {"agent.model": "toy"})
    async with app.run_test() as pilot:
        await until_shown(pilot, "Press y to go ahead. Measuring toy takes")
        asked = len(server.requests)
        await pilot.press("space", "up")
        assert len(server.requests) == asked < 100
        await pilot.press("y")
        await until(pilot, lambda: len(server.requests) > asked + 10)


@pytest.mark.parametrize("size", [(1, 1), (20, 8), (60, 20), (250, 70)])
async def test_any_terminal_size_draws(size):
    app = app_on("demo", paused=True)
    async with app.run_test(size=size) as pilot:
        await step(pilot, 5)
        assert len(screen_text(app).splitlines()) == size[1]


@pytest.mark.parametrize("values", [[np.nan, 1, np.inf], [1e300, -1e300, 0], [2, 2, 2], [0, 0, 0]])
@pytest.mark.parametrize(
    "axis", [Axis(), Axis(log=True), Axis(limits=(0, 1)), Axis(limits=(0, None))]
)
def test_awkward_numbers_do_not_abort_a_plot(values, axis):
    x, y = floats([1, 2, 3]), floats(values)
    for errors in (None, x, y[::-1]):
        assert len(draw(Plot([Curve("", x, y, errors, errors)], y=axis), 40, 10)) == 10


def test_an_error_bar_reaches_one_sigma_each_way():
    def rows_drawn(errors, *values):
        curve = Curve("", floats([1] * len(values)), floats(values), errors, style="points")
        lines = draw(Plot([curve], y=Axis(limits=(0, 10))), 40, 22)
        return [row for row, line in enumerate(lines) if re.search("[●⠁-⣿]", line.plain)]

    top, bottom = rows_drawn(None, 2, 8)
    assert rows_drawn(floats([3]), 5) == [*range(top, bottom + 1)]


@pytest.mark.parametrize("size", SIZES)
def test_snapshot_of_the_first_screen(snap_compare, size):
    async def play(pilot):
        for _ in range(2):
            await step(pilot, 12)
            await pilot.press("r")
        await step(pilot, 30)

    assert snap_compare(app_on("demo", paused=True), terminal_size=size, run_before=play)


@pytest.mark.parametrize("size", SIZES)
def test_snapshot(snap_compare, size):
    async def play(pilot):
        for key in ("left", "right"):
            await step(pilot, 60)
            await pilot.press(key)
        await step(pilot, 60)

    app = app_on("demo", paused=True, details=True)
    assert snap_compare(app, terminal_size=size, run_before=play)
