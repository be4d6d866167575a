import re

import numpy as np
import pytest
from pilots import FIRST_SIZES, SIZES, app_on, burst, press, screen_text, step, until, until_shown

from llm_lattice_tui.app.keys import actions
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.widgets.guide import standing_at
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.report.plot import Axis, Curve, Plot, floats
from llm_lattice_tui.report.render.terminal_plot import draw

ALTERING = ("turn('coupling', 1)", "turn('bias', 1)")
LIVE = {"agent.model": "toy", "agent.mode": "live", "view.size": 4, "view.temperature": 0.5}


PANES = ("Lattice", "Mean answer", "m(t)", "Wavering χ", "Adoption by neighbours, k")


def shown_fit(app):
    """Return the running J̃, its error, h̃ and its error, as they stand on the screen."""
    found = re.search(r"J̃ (\S+) ± (\S+) .*h̃ (\S+) ± ([\d.]+)", screen_text(app))
    return [float(each) for each in found.groups()]


def colours_of(app, widget, text):
    """Return the colour and the background of the first run of cells that holds this text."""
    region = app.screen.query_one(widget).region
    for line in app.screen._compositor.render_strips()[region.y : region.bottom]:
        for run in line.crop(region.x, region.right):
            if re.fullmatch(text, run.text):
                return run.style.color.triplet, run.style.bgcolor.triplet
    raise AssertionError(screen_text(app))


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
        await until_shown(pilot, "16×16 · t=0")
        await pilot.press("space")
        await until(pilot, lambda: session.snapshot().updates > 0)
        await pilot.press("q")
    assert app.return_code == 0


@pytest.mark.slow(after=2)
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
    app = app_on("ising", {"agent.field": 0.01}, paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 3)
        await pilot.press(key)
        await until_shown(pilot, shown)
        assert (app.screen.session.snapshot().adoption.sweeps == 0) == clears


@pytest.mark.slow
async def test_the_fit_recovers_the_rule_in_both_sectors():
    overrides = {"agent.field": 0.3, "view.temperature": 4.0, "view.size": 32}
    app = app_on("ising", overrides, paused=True, details=True)
    async with app.run_test() as pilot:
        for sector in (1, -1):
            await step(pilot, 80)
            snapshot = app.screen.session.snapshot()
            fit = snapshot.adoption.fit
            assert (snapshot.adoption.sweeps, np.sign(snapshot.m)) == (50, sector)
            assert abs(fit.coupling.value - 1 / 4) < 4 * fit.coupling.err
            assert abs(fit.field.value - 0.3 / 4) < 4 * fit.field.err
            assert shown_fit(app)[0] == pytest.approx(fit.coupling.value, abs=0.005)
            await pilot.press("f")


async def test_the_running_fit_follows_the_temperature_and_the_dials():
    app = app_on("ising", {"view.temperature": 3.0, "view.size": 32}, paused=True)
    async with app.run_test() as pilot:
        # Ising's rule has J̃ = 1/T.
        for keys, coupling, field in (("", 1 / 3, 0), ("→→", 1 / 5, 0), ("ccBB", 1 / 10, 0.1)):
            await press(pilot, *keys)
            assert "no fit, too few updates" in screen_text(app)
            await step(pilot, 20)
            j, j_err, h, h_err = shown_fit(app)
            assert abs(j - coupling) < 4 * j_err < 0.05
            assert abs(h - field) < 4 * h_err < 0.07
            assert f"policy J̃ {coupling:.2f}  h̃ {field:.2f}" in screen_text(app)


async def test_a_unanimous_crowd_has_no_fit_and_shows_the_policys_own_values():
    app = app_on("ising", {"agent.field": 2.0, "view.temperature": 0.5, "run.start": "up"})
    async with app.run_test() as pilot:
        await until_shown(pilot, "J̃, h̃: no fit, answers too alike")
        assert "bias-dominated · policy J̃ 2.00  h̃ 4.00" in screen_text(app)


@pytest.mark.slow
async def test_a_curved_policy_is_fitted_by_its_patterns_or_not_at_all():
    app = app_on("demo", {"view.temperature": 0.25}, paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 150)
        # A line through the commonest values of k would give h̃ the wrong sign.
        assert "J̃, h̃: no fit, some patterns too rare" in screen_text(app)
        assert "h̃ -0.21" in screen_text(app)
        await press(pilot, *"→→→→")
        await step(pilot, 50)
        j, j_err, h, h_err = shown_fit(app)
        assert (abs(j - 0.30) < 4 * j_err, abs(h + 0.09) < 4 * h_err) == (True, True)


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("size", [(80, 23), (110, 33), (160, 48)])
async def test_a_recording_a_rule_and_a_live_model_open_with_four_panes(server, size):
    app = app_on("demo", paused=True, details=size[1] == 23)
    async with app.run_test(size=size) as pilot:
        live = open_session(load_preset("paper-llama", LIVE), [])
        for session in (app.screen.session, open_session(load_preset("ising"), []), live):
            app.screen.open(session)
            session.change(paused=False)
            await until(pilot, lambda: app.screen.session.snapshot().chi is not None)
            session.change(paused=True)
            await until(pilot, lambda: re.search(r"Wavering χ \d", screen_text(app)))
            for words in (*PANES, " -4 ", " +4 ", "J̃", "h̃", "erdict"):
                assert words in screen_text(app)
            for plot in ("#m", "#chi"):
                colours_of(app, plot, ".*[⠁-⣿●].*")


async def test_a_label_has_one_colour_in_either_sector():
    app = app_on("demo", {"view.temperature": 0.15, "run.start": "second"}, paused=True)
    async with app.run_test() as pilot:
        for m in ("-", "+"):
            await step(pilot, 5)
            assert re.search(rf"m\(t\) \{m}", screen_text(app))
            assert re.search(r"■ no (99|100)%", screen_text(app))
            cell = colours_of(app, "SteeredPane", " {20,}")[1]
            assert colours_of(app, "ExchangePane", "no")[1] == cell
            assert colours_of(app, "AdoptionPane", "■■■■")[0] == cell
            assert colours_of(app, "#m", ".*[⠁-⣿].*")[0] == cell
            await press(pilot, "f", "r")


@pytest.mark.slow(after=3)
@pytest.mark.parametrize(
    ("name", "overrides", "lacking"),
    [
        ("demo", {}, set()),
        ("ising", {}, {"model"}),
        ("curie-weiss", {}, {"model", "temperature-up", "field(1)"}),
        ("paper-llama", LIVE, {"model", "speed-up", *ALTERING, "field(1)"}),
    ],
)
async def test_a_control_that_would_do_nothing_is_not_offered(server, name, overrides, lacking):
    controls = {"model", "temperature-up", "speed-up", *ALTERING, "field(1)"}
    app = app_on(name, overrides, paused=True)
    async with app.run_test():
        assert controls - {action.id for action in actions(app.screen)} == lacking
        assert ("Live model" in screen_text(app)) == ("model" not in lacking)


async def test_only_a_rule_with_a_bias_can_be_flipped_and_its_line_matches_its_cells():
    app = app_on("ising", {"view.temperature": 0.5, "view.size": 8}, paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 1)
        assert "flip" not in {action.id for action in actions(app.screen)}
        await press(pilot, *"BBBBBB", "f", "r")
        await step(pilot, 20)
        snapshot = app.screen.session.snapshot()
        assert (snapshot.sector, snapshot.m) == (-1, -1)
        assert snapshot.exchange.prompt == "Neighbours −1, −1, −1, −1, so k = -4"
        assert (snapshot.exchange.reply, snapshot.exchange.odds["−1"] > 0.99) == ("−1", True)


def test_rounding_never_puts_a_crowd_beyond_a_step_of_the_scale():
    said = [standing_at(share, "no", 2, stubborn=False) for share in (0.7496, 0.75, 0.998)]
    assert said == [
        "They lean one way, but do not agree: 74.9% say no.",
        "They agree by a clear majority: 75% say no.",
        "They nearly all agree: over 99% say no.",
    ]


async def test_a_shuffled_prompt_says_so():
    async with app_on("group-demo", paused=True).run_test() as pilot:
        await step(pilot, 1)
        assert "Asked, order and labels shuffled:" in screen_text(pilot.app)


async def test_no_notice_covers_a_pane(server):
    app = app_on("demo", paused=True, welcome=True)
    async with app.run_test(notifications=True) as pilot:
        await until_shown(pilot, "Press 4 to probe one, or m to ask it live.")
        app.shared.warn("A long message. " * 30)
        await until_shown(pilot, "A long message.")
        above = screen_text(app).splitlines()[: app.screen.panes.region.bottom]
        assert not [line for line in above if "message" in line or "Press 4" in line]


@pytest.mark.slow
async def test_presets_and_help(server):
    app = app_on("demo", paused=True, model="toy")
    async with app.run_test() as pilot:
        await pilot.press("question_mark")
        await until_shown(pilot, "Each cell is an agent")
        await pilot.press("escape", "p")
        await until_shown(pilot, "needs a server")
        burst(app, *"llama", "enter")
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
            assert snapshot.trace.shape[1] == update + 1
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


@pytest.mark.slow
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
            "Each cell is an AI agent.",
            "Reply with one word.",
            "amplified-bias",
            'five such agents follow each other, but their shared bias picks "no"',
            "coupling J̃",
        ):
            assert words in screen_text(app)
        await pilot.press("w")
        await until_shown(pilot, "χ: how much the agreement wavers")
        await pilot.press("w", "d")
        await until_shown(pilot, "n  fit")
    assert app_on("demo").shared.settings.details


@pytest.mark.slow
async def test_the_keys_turn_the_coupling_and_the_bias_and_restarts_are_tallied():
    app = app_on("ising", {"view.size": 8, "view.temperature": 2.0}, paused=True)
    async with app.run_test() as pilot:
        await until_shown(pilot, "cooperative")
        await pilot.press("c", "c", "c")
        await until_shown(pilot, "only weakly")
        assert "policy J̃ 0.12  h̃ 0.00" in screen_text(app)
        await pilot.press("C", *"b" * 6)
        await until_shown(pilot, "bias-dominated")
        assert re.search(r"Coupling \S+ ×0.5 +Bias \S+ -2", screen_text(app))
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


@pytest.mark.slow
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
        await step(pilot, 1)
        assert recorded.snapshot().updates > before


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow(after=3)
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


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("size", FIRST_SIZES)
def test_snapshot_of_the_first_screen(snap_compare, size):
    async def play(pilot):
        for _ in range(2):
            await step(pilot, 12)
            await pilot.press("r")
        await step(pilot, 30)

    assert snap_compare(app_on("demo", paused=True), terminal_size=size, run_before=play)


@pytest.mark.slow
@pytest.mark.parametrize("size", SIZES)
def test_snapshot(snap_compare, size):
    async def play(pilot):
        for key in ("left", "right"):
            await step(pilot, 60)
            await pilot.press(key)
        await step(pilot, 60)

    app = app_on("demo", paused=True, details=True)
    assert snap_compare(app, terminal_size=size, run_before=play)
