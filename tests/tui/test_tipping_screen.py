"""Stubborn agents on the Live screen, and the claims of their lesson for ten seeds."""

import pytest
from pilots import SIZES, app_on, step, until_shown

from llm_lattice_tui.live.session import LiveSession
from llm_lattice_tui.preset.loading import load_preset, pages_of

LESSON = "lesson-tipping"


def groups(page, **controls):
    """Yield ten groups of a page, each with its own seed."""
    session = LiveSession(pages_of(load_preset(LESSON), LESSON)[page], [])
    session.change(**controls)
    policy = session.source.policy(1.0, session.controls.size)
    fit = session.kind.fit(session.source, session.controls)
    for _ in range(10):
        session.reset()
        with session.crowd() as group:
            group.use(policy, fit)
        yield group


def rest_after(group, sweeps):
    """Return the share of the free agents at +1."""
    group.advance(sweeps * group.crowd.size, narrate=False)
    return group.crowd.spins[~group.crowd.pinned].mean()


def test_the_lessons_claims():
    for group in groups(0):
        for _ in range(5):
            group.turn_stubborn(1)
        assert group.crowd.spins.sum() == 45
        assert rest_after(group, 1000) > 0.8
        assert [row["agents"] for row in group.snapshot().tipping.rows()] == [11, 11]
    for group in groups(2):
        assert (group.snapshot().pins, rest_after(group, 100)) == (13, 0)
        group.free_all()
        before = group.sweeps
        assert rest_after(group, 1000) < 0.2
        assert group.sweeps == pytest.approx(before + 1000)
    for group in groups(3):
        rest_after(group, 50)
        assert sum(rest_after(group, 1) for _ in range(50)) / 50 < 0.45
        group.free_all()
        assert rest_after(group, 200) > 0.7
    assert all(rest_after(group, 1000) > 0.8 for group in groups(4))
    assert all(rest_after(group, 2000) == 0 for group in groups(4, size=20))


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


@pytest.mark.parametrize("size", SIZES)
def test_snapshot(snap_compare, size):
    async def play(pilot):
        for _ in range(10):
            pilot.app.screen.panes.action_stubborn(1)
        await step(pilot, 3)

    assert snap_compare(app_on(LESSON, paused=True), terminal_size=size, run_before=play)
