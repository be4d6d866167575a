"""What each page claims is what its screen shows."""

import numpy as np
import pytest
from helpers import codes, wait_for
from pilots import SIZES, app_on, screen_text, step, until_shown

from llm_lattice_tui import run
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.session import LiveSession
from llm_lattice_tui.preset.loading import catalogue, load_preset, pages_of

LESSONS = [entry.name for entry in catalogue() if entry.agent == "lesson"]


def play(lesson, number, sweeps, *keys):
    """Return a page's snapshots after so many sweeps. A key is a session's method and arguments."""
    session = LiveSession(pages_of(load_preset(lesson), lesson)[number - 1], [])
    session.toggle_pause()
    for name, *arguments in keys:
        getattr(session, name)(*arguments)
    session.start()
    try:
        wait_for(lambda: session.status().busy == "")
        with session.crowd() as crowd:
            for _ in range(20):
                crowd.advance(sweeps * crowd.crowd.sites // 20, narrate=False)
            snapshot = crowd.snapshot()
            return snapshot, getattr(snapshot, "twin", None)
    finally:
        session.close()


def test_the_tour():
    assert abs(play("tour", 1, 400)[0].mean_m) < 0.05

    winners = [play("tour", 2, 6000, *[["reset"]] * count)[0] for count in range(6)]
    assert all(abs(each.mean_m) > 0.85 and each.own.field.value == 0 for each in winners)
    assert {np.sign(each.m) for each in winners} == {1, -1}

    pushed, alone = play("tour", 3, 8000)
    assert pushed.mean_m > 0.4 > 2 * abs(alone.mean_m)
    assert play("tour", 3, 2000, *[["turn_temperature", 1]] * 9)[0].mean_m < 0.08

    assert abs(play("tour", 4, 400)[0].mean_m) > 0.7
    model, deaf = play("tour", 5, 400)
    assert abs(model.mean_m) > 3 * abs(deaf.mean_m) > 0.3
    assert model.own.coupling.value > abs(model.own.field.value)

    biased, deaf = play("tour", 6, 100)
    assert min(biased.mean_m, deaf.mean_m) > 0.9
    biased, flipped = play("tour", 7, 20)
    assert min(biased.m, -flipped.m) > 0.9
    assert play("tour", 8, 100)[0].adoption.verdict == "bias-dominated"


def test_the_false_exponent():
    larger = [["turn_size", 1]] * 2
    small, large = (play("lesson-exponent", 1, 50_000, *keys)[0] for keys in ([], larger))
    assert (len(small.spins), len(large.spins)) == (16, 32)
    assert (small.chi, large.chi) == pytest.approx((4, 14), rel=0.2)

    for keys in ([], larger):
        assert play("lesson-exponent", 2, 4000, *keys)[0].chi == pytest.approx(0.4, rel=0.2)
    one, other = play("lesson-exponent", 3, 2000)
    assert one.mean_m == pytest.approx(-other.mean_m, abs=0.01)
    gaps = []
    for page, keys in ((4, []), (5, [["turn_size", 1]]), (5, [["turn_size", -1]])):
        one, other = play("lesson-exponent", page, 2000, *keys)
        assert other.own.coupling.value < 0
        assert max(one.chi, other.chi) < 1.1
        gaps.append(abs(one.mean_m) - abs(other.mean_m))
    assert min(gaps) > 0.2
    assert np.ptp(gaps) < 0.02
    assert "sector-mismatch" in codes(
        run("weak-reply", set={"lattice.sizes": [16], "run.sweeps": 200})
    )


def test_groups():
    assert abs(play("lesson-groups", 1, 20)[0].m) == 1
    assert abs(play("lesson-groups", 2, 2000)[0].m) < 1
    assert abs(play("lesson-groups", 2, 2000, ["turn_size", -1])[0].m) == 1
    assert 0.7 < abs(play("lesson-groups", 3, 2000)[0].m) < 1
    betas = [
        play("lesson-groups", 4, 20, *[["turn_size", 1]] * n)[0].force.beta.value for n in (0, 2)
    ]
    assert betas == pytest.approx([0.6, 0.3], abs=0.05)


@pytest.mark.parametrize("name", LESSONS)
async def test_every_page_fits_the_smallest_screen_and_needs_no_server(name):
    app, steps = app_on(name, paused=True), load_preset(name).step
    async with app.run_test() as pilot:
        for number, page in enumerate(steps, start=1):
            await until_shown(pilot, f"{number}/{len(steps)} {page.title}")
            assert app.screen.query_one("LessonPane").max_scroll_y == 0, page.title
            assert not app.screen.session.source.model
            await pilot.press("pagedown")
        await pilot.press("comma")
        await until_shown(pilot, steps[-2].title)


def test_a_teachers_lesson(tmp_path):
    path = tmp_path / "mine.toml"
    head = '[agent]\nrule = "ising"\n[lattice]\nsizes = [8]\n[run]\ntemperatures = [1]\n'
    page = '[[step]]\ntitle = "T"\ntext = ""\nset = {{ {} }}\n'.format
    path.write_text(head + page("view.temperature = 2.5") + page('"agent.recording" = "r.json"'))
    second = pages_of(load_preset(path), "")[1]
    assert (second.view.temperature, second.agent.recording) == (2.5, str(tmp_path / "r.json"))
    path.write_text(head + page("") + page('"view.temprature" = 2'))
    with pytest.raises(
        InputError, match=r"mine.toml, step 2: unknown key view.temprature; did you"
    ):
        load_preset(path)


@pytest.mark.parametrize("size", SIZES)
def test_snapshot(snap_compare, size):
    async def turn(pilot):
        await pilot.press(*["full_stop"] * 4)
        await step(pilot, 60)
        assert "Coupling off" in screen_text(pilot.app)

    assert snap_compare(app_on("tour", paused=True), terminal_size=size, run_before=turn)
