"""The sliders of the Live screen, by mouse and by keys, and the words beside them."""

import pytest
from fake_committee import design, install, questions_file
from helpers import study
from pilots import FIRST_SIZES, app_on, drag, press, screen_text, step, until, until_shown
from textual import events

from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.widgets.controls import CONTROLS
from llm_lattice_tui.app.widgets.sliders import Sliders
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.loading import load_preset


def bar(app):
    return app.screen.query_one(Sliders)


def words(app):
    return bar(app).render().plain


def place(app, control, share):
    """Return the screen's cell at this share of a slider's track."""
    track, (left, top) = bar(app).track_of(control), bar(app).content_region.offset
    return left + track.first_cell + round(share * (track.cells - 1)), top + track.row


def knob(app, control):
    """Return the screen's cell at which a slider's knob is drawn."""
    (start, row), (end, _) = place(app, control, 0), place(app, control, 1)
    return screen_text(app).splitlines()[row].index("●", start, end + 1), row


async def mouse(pilot, kind, cell, button=1):
    pilot.app.post_message(kind(None, *cell, 0, 0, button, False, False, False, *cell))
    await pilot.pause()


async def click(pilot, cell, button=1):
    await drag(pilot, cell, cell, button)
    await pilot.pause()


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("size", FIRST_SIZES)
async def test_a_click_sets_each_slider_and_its_value_stands_beside_it(size):
    app = app_on("ising", paused=True)
    async with app.run_test(size=size) as pilot:
        await step(pilot, 1)
        for control, share, value, text in (
            ("temperature", 1, 5, "● 5 "),
            ("coupling", 1, 10, "● ×10 "),
            ("bias", 0, -2, "─ -2"),
            ("size", 0, 4, "─ 4 "),
            ("speed", 0, 0.2, "─ 0.2 sweeps/s"),
        ):
            await click(pilot, cell := place(app, control, share))
            assert getattr(app.screen.session.controls, control) == value
            assert text in screen_text(app).splitlines()[cell[1]][cell[0] :]
            assert knob(app, control) == cell
        await press(pilot, "H")
        for text in ("paused", "steered: field +0.01", "altered", "4×4", "m(t)", "χ", "Adoption"):
            await until_shown(pilot, text)


async def test_a_wide_screen_has_a_cell_for_every_value():
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await step(pilot, 1)
        for control in CONTROLS:
            track = bar(app).track_of(control)
            reached = {track.value_at(track.first_cell + cell) for cell in range(track.cells)}
            assert reached == {*app.screen.session.values(control)}


async def test_the_wheel_and_the_keys_take_the_same_steps():
    app = app_on("ising", paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 1)
        session = app.screen.session
        for control, key in zip(CONTROLS, ("left", "c", "b", "minus", "down"), strict=True):
            before = session.controls
            await mouse(pilot, events.MouseScrollUp, place(app, control, 0), 0)
            assert getattr(session.controls, control) > (getattr(before, control) or 0)
            await press(pilot, key)
            assert session.controls == before
        await mouse(pilot, events.MouseScrollDown, place(app, "bias", 1), 0)
        assert session.controls.bias == -0.05


async def test_a_rules_temperature_follows_the_drag_but_the_size_waits_for_its_end():
    app = app_on("ising", paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 2)
        session = app.screen.session
        await mouse(pilot, events.MouseDown, place(app, "temperature", 0.5))
        await mouse(pilot, events.MouseMove, (79, 3))  # off the track, and off the bar
        assert session.controls.temperature == 5
        await mouse(pilot, events.MouseUp, (79, 3))

        await mouse(pilot, events.MouseDown, knob(app, "size"))
        for share in (0.5, 1, 0):
            await mouse(pilot, events.MouseMove, place(app, "size", share))
        assert (session.controls.size, session.snapshot().updates) == (64, 2 * 64**2)
        assert "─ 64 " in words(app)
        assert "Let go for Size 4" in words(app)
        await mouse(pilot, events.MouseUp, place(app, "size", 0))
        assert (session.controls.size, session.snapshot().updates) == (4, 0)
        assert "Let go" not in words(app)


async def test_what_is_no_choice_of_a_value_changes_nothing():
    app = app_on("ising", paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 1)
        session, before = app.screen.session, app.screen.session.controls
        for control in CONTROLS:
            await click(pilot, knob(app, control))  # its cell holds other values too
            await click(pilot, place(app, control, 0), button=3)
        await click(pilot, (2, place(app, "temperature", 0)[1]))
        # A drag that returns, and one whose button goes up outside the terminal.
        await mouse(pilot, events.MouseDown, start := knob(app, "size"))
        await mouse(pilot, events.MouseMove, place(app, "size", 0))
        await mouse(pilot, events.MouseUp, start)
        await mouse(pilot, events.MouseDown, place(app, "size", 0))
        await mouse(pilot, events.MouseMove, (40, 5), button=0)
        assert (session.controls, session.snapshot().updates) == (before, 64**2)
        assert app.mouse_captured is None


async def test_a_drag_asks_a_model_only_at_the_temperature_where_it_ends(server, tmp_path):
    install(server)
    preset = design(questions_file(tmp_path, 3), agent={"mode": "live"}, sizes=[3])
    app = app_on(preset, {"view.question": 1, "view.speed": 5000})
    async with app.run_test() as pilot:
        session = app.screen.session
        await until(pilot, lambda: session.snapshot().waiting)
        asked = len(server.requests)
        await mouse(pilot, events.MouseDown, place(app, "temperature", 0))
        for share in (0.2, 0.4, 0.8, 1):
            await mouse(pilot, events.MouseMove, place(app, "temperature", share))
        assert (session.controls.temperature, len(server.requests)) == (1, asked)
        await mouse(pilot, events.MouseUp, place(app, "temperature", 1))
        await until(pilot, lambda: session.snapshot().waiting)
        assert {each["options"]["temperature"] for each in server.requests[asked:]} - {0} == {5}


@pytest.mark.slow(after=3)
@pytest.mark.parametrize(
    ("name", "overrides", "expected", "text"),
    [
        ("demo", {}, "temperature coupling bias size speed", "─ own"),
        ("demo", {"agent": {"model": "toy", "mode": "live"}}, "temperature size", " call"),
        ("curie-weiss", {}, "coupling bias size speed", "This rule has no temperature"),
        ("stubborn-hubs", {}, "temperature size speed", "steered: 3 stubborn"),
        ("committee-demo", {}, "speed", "Temperature 0.7"),
    ],
)
async def test_only_a_control_that_does_something_has_a_slider(
    server, name, overrides, expected, text
):
    app = app_on(name, overrides, paused=True)
    async with app.run_test() as pilot:
        await until(pilot, lambda: text in words(app))
        assert [each for each in CONTROLS if bar(app).track_of(each)] == expected.split()


@pytest.mark.slow
async def test_the_sliders_of_the_results_screen_choose_the_point():
    study({"rule": "ising"}, [4, 6], [2, 3, 4], sweeps=100)
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await press(pilot, "3")
        await until(pilot, lambda: app.screen.reading and app.screen.reading.place)
        await pilot.pause()
        for control, share in (("size", 0), ("temperature", 1)):
            await click(pilot, place(app, control, share))
        await until(pilot, lambda: app.screen.reading.place == (4, 4))
        await mouse(pilot, events.MouseScrollDown, place(app, "temperature", 0), 0)
        await until(pilot, lambda: app.screen.reading.place == (4, 3))


def test_a_value_that_is_not_offered_is_refused():
    session = open_session(load_preset("committee-demo"), [])
    for control, value in (("speed", 3.0), ("temperature", 0.2), ("coupling", 2.0)):
        with pytest.raises(InputError, match=f"The {control} cannot be {value:g} here"):
            session.choose(control, value)


async def test_the_bar_does_not_say_running_of_a_crowd_that_stands_still(server, tmp_path):
    (path := tmp_path / "broken.py").write_text("def agent(view):\n    raise ValueError('no')\n")
    app = app_on("demo", {"agent": {"function": f"{path}:agent"}})
    async with app.run_test() as pilot:
        await until_shown(pilot, "Space starts it")
        await press(pilot, "space")
        await until_shown(pilot, "ValueError")
        assert ("stopped" in words(app), "running" in words(app)) == (True, False)
    server.stop()
    app = app_on("demo", {"agent": {"model": "toy", "mode": "live"}})
    async with app.run_test() as pilot:
        await until(pilot, lambda: "waiting" in words(app))
        server.start()
        await until(pilot, lambda: "running" in words(app))
