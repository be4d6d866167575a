"""Stubborn agents on the Live screen."""

import pytest
from pilots import SIZES, app_on, screen_text, step, until_shown

LESSON = "lesson-tipping"


async def test_keys_add_and_free_stubborn_agents():
    app = app_on(LESSON, {"group.sizes": [4, 20, 50, 400], "step": []}, paused=True)
    async with app.run_test(size=(120, 36)) as pilot:
        session = app.screen.session
        await pilot.press("x", "x", "X")
        await until_shown(pilot, '1 stubborn × at "−1" flip under 1%')
        await pilot.press("backspace")
        await until_shown(pilot, 'None is stubborn. A flip to "−1" takes 11.')
        session.change(size=4)
        await pilot.press(*"xxxx")
        assert (session.snapshot().pins, "must stay free" in app.told) == (3, True)


async def test_the_words_and_the_plot_leave_a_loud_minority_out_of_the_count():
    overrides = {"agent.beta": 0, "agent.field": 9, "group.stubborn": 0.8, "step": []}
    app = app_on(LESSON, overrides, paused=True)
    async with app.run_test() as pilot:
        await step(pilot, 0)
        await until_shown(pilot, "■ +1 20%  ■ −1 80%")
        assert "The free agents all agree: 100% say +1." in screen_text(app)
        assert "m(t) +1.00" in screen_text(app)


@pytest.mark.parametrize("size", SIZES)
def test_snapshot(snap_compare, size):
    async def play(pilot):
        for _ in range(10):
            pilot.app.screen.panes.action_stubborn(1)
        await step(pilot, 3)

    assert snap_compare(app_on(LESSON, paused=True), terminal_size=size, run_before=play)
