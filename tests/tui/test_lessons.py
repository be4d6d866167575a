"""What each page claims is what its crowd does, for ten seeds."""

from operator import attrgetter

import numpy as np
import pytest
from helpers import codes
from pilots import SIZES, app_on, screen_text, step, until_shown

from llm_lattice_tui import run
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.session import LiveSession
from llm_lattice_tui.preset.loading import catalogue, load_preset, pages_of

LESSONS = [entry.name for entry in catalogue() if entry.agent == "lesson"]


def play(lesson, title, sweeps, **turns):
    """Return the snapshots of ten runs of a page, each with its own seed, after so many sweeps.

    Each of `turns` names a control, and how many steps it is turned up or down first.
    """
    preset = load_preset(lesson)
    page = pages_of(preset, lesson)[[step.title for step in preset.step].index(title)]
    session = LiveSession(page, [])

    def prepare():
        controls, source = session.controls, session.source
        policy = source.policy(controls.temperature, page.policy_size(controls.size))
        with session.crowd() as crowd:
            crowd.use(policy, session.kind.fit(source, controls))
        return crowd

    prepare()
    for name, steps in turns.items():
        for _ in range(abs(steps)):
            getattr(session, f"turn_{name}")(np.sign(steps))
    snapshots = []
    for _ in range(10):
        session.reset()
        crowd = prepare()
        crowd.advance(sweeps * crowd.crowd.sites, narrate=False)
        snapshots.append(crowd.snapshot())
    return snapshots


def twins(runs):
    return [run.twin for run in runs]


def values(runs, name="mean_m"):
    return np.array([attrgetter(name)(run) for run in runs])


def verdict(runs):
    (name,) = set(values(runs, "verdict.name"))
    return name


def either_wins(runs):
    """Return whether every run has a clear winner, and each label is that at least once."""
    return abs(values(runs, "m")).min() > 2 / 3 and set(np.sign(values(runs, "m"))) == {1, -1}


def test_the_tour_on_ising():
    hot = play("tour", "A crowd of agents", 400)
    assert (abs(values(hot)).max() < 0.05, verdict(hot)) == (True, "weak")

    cold = play("tour", "Cooperation", 3000)
    assert (either_wins(cold), verdict(cold)) == (True, "cooperative")

    pushed = play("tour", "A gentle push", 20_000)
    assert values(pushed).min() > 0.4 > 2 * abs(values(twins(pushed))).max()
    assert values(play("tour", "A gentle push", 2000, temperature=9)).max() < 0.08


def test_the_tour_on_a_real_model():
    model = play("tour", "A real model", 60)
    assert values(model, "m").max() < -0.9
    assert (model[-1].wins, verdict(model)) == ({-1: 9}, "amplified-bias")

    deaf = twins(play("tour", "Switch the coupling off", 200))
    assert (1 - values(deaf)) / 2 == pytest.approx(2 / 3, abs=0.03)

    both = play("tour", "A shared bias, and real cooperation", 3000)
    assert (both[-1].wins, verdict(both)) == ({-1: 9}, "amplified-bias")
    assert (either_wins(twins(both)), verdict(twins(both))) == (True, "cooperative")
    assert both[0].verdict.coupling.value == pytest.approx(both[0].twin.verdict.coupling.value)

    fair = play("tour", "Turn them yourself", 3000, bias=4)
    assert (either_wins(fair), fair[0].verdict.field.value) == (True, 0)
    assert values(play("tour", "Turn them yourself", 200, bias=7), "m").min() > 0.9
    assert values(play("tour", "Turn them yourself", 200, bias=7, coupling=-2)).max() < 0.75


def test_the_tour_on_a_strong_bias():
    biased = play("tour", "Agreement without following", 100)
    assert min(*values(biased), *values(twins(biased))) > 0.9
    assert verdict(biased) == "bias-dominated"
    biased = play("tour", "The flip", 20)
    assert min(*values(biased, "m"), *-values(twins(biased), "m")) > 0.9


def test_the_false_exponent():
    lesson = "lesson-exponent"
    small, large = (play(lesson, "A true exponent", 50_000, size=steps) for steps in (0, 2))
    assert (len(small[0].spins), len(large[0].spins)) == (16, 32)
    small, large = values(small, "chi"), values(large, "chi")
    assert small.max() < large.min()
    for chi, claimed in ((small, 4), (large, 14)):
        # The page gives a whole number, and the ten runs give the error of their mean.
        assert abs(chi.mean() - claimed) < 0.5 + 3 * chi.std(ddof=1) / np.sqrt(len(chi))

    for steps in (0, 2):
        biased = play(lesson, "Agents with a bias", 4000, size=steps)
        assert values(biased, "chi") == pytest.approx(0.4, rel=0.2)
    fair = play(lesson, "A fair flip", 1000)
    assert values(fair) == pytest.approx(-values(twins(fair)), abs=0.01)
    gaps = []
    for title, steps in (
        ("A flip of the reply alone", 0),
        ("The false exponent", 1),
        ("The false exponent", -1),
    ):
        runs = play(lesson, title, 1000, size=steps)
        assert values(twins(runs), "verdict.coupling.value").max() < 0
        assert max(*values(runs, "chi"), *values(twins(runs), "chi")) < 1.2
        gaps += [*abs(values(runs)) - abs(values(twins(runs)))]
    assert min(gaps) > 0.2
    assert np.ptp(gaps) < 0.02
    assert "sector-mismatch" in codes(
        run("weak-reply", set={"lattice.sizes": [16], "run.sweeps": 200})
    )


def test_groups():
    lesson = "lesson-groups"
    strong = play(lesson, "A group", 20)
    assert (set(values(strong, "m")), verdict(strong)) == ({1, -1}, "cooperative")
    weak = play(lesson, "Too little force", 2000)
    assert (abs(values(weak, "m")).max() < 1, verdict(weak)) == (True, "weak")
    assert abs(values(play(lesson, "Too little force", 2000, size=-1), "m")).min() == 1
    majority = abs(values(play(lesson, "Force is not enough", 2000), "m"))
    assert 0.5 < majority.min() <= majority.max() < 1
    for steps, beta in ((0, 0.6), (2, 0.3)):
        model = play(lesson, "A real model", 1, size=steps)
        assert values(model, "force.beta.value") == pytest.approx(beta, abs=0.05)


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
        await pilot.press(*["full_stop"] * 5)
        for _ in range(3):
            await step(pilot, 12)
            await pilot.press("r")
        await step(pilot, 40)
        assert "Bias off" in screen_text(pilot.app)

    assert snap_compare(app_on("tour", paused=True), terminal_size=size, run_before=turn)
