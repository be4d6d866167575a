"""Each page is read with the very keys that it names, and keeps its promises for ten seeds."""

from contextlib import asynccontextmanager
from operator import attrgetter

import numpy as np
import pytest
from helpers import codes
from pilots import SIZES, app_on, drag, press, screen_text, send, step, until, until_shown

from llm_lattice_tui import run
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.loading import catalogue, load_preset, pages_of

LESSONS = [entry.name for entry in catalogue() if entry.agent == "lesson"]


class Reader:
    """Goes through a lesson in the app. The crowd runs only for as long as it is told."""

    def __init__(self, pilot, name):
        self.pilot, self.steps, self.number = pilot, load_preset(name).step, -1

    @property
    def session(self):
        return self.pilot.app.screen.session

    async def turn_to(self, title):
        """Turn to the next page, so that none is left out."""
        self.number += 1
        if self.number:
            await press(self.pilot, ".")
        await until_shown(self.pilot, f"{self.number + 1}/{len(self.steps)} {title}")

    async def press(self, words, keys):
        """Press the keys that these words of the page ask for."""
        assert words in " ".join(self.steps[self.number].text.split())
        await press(self.pilot, *keys)

    async def wait(self, sweeps):
        """Let so many sweeps pass, and return the snapshot."""
        await until(self.pilot, lambda: self.session.snapshot().verdict)
        with self.session.crowd() as crowd:
            crowd.advance(sweeps * crowd.crowd.agents, narrate=False)
        self.session.steer(lambda crowd: None)  # which tells the screen
        return self.session.snapshot()

    async def runs(self, sweeps):
        """Return the ends of ten runs, between which r is pressed."""
        snapshots = []
        for _ in range(10):
            await press(self.pilot, "r")
            snapshots.append(await self.wait(sweeps))
        return snapshots

    async def sees(self, *texts):
        for text in texts:
            await until_shown(self.pilot, text)


@asynccontextmanager
async def reading(name):
    async with app_on(name, paused=True).run_test() as pilot:
        yield (reader := Reader(pilot, name))
        assert reader.number == len(reader.steps) - 1


def twins(runs):
    return [run.twin for run in runs]


def values(runs, name="mean_m"):
    return np.array([attrgetter(name)(run) for run in runs])


def verdict(runs):
    (name,) = set(values(runs, "verdict.name"))
    return name


def winners(runs):
    """Return the spins that three quarters of a run's agents end at, with 0 for neither."""
    m = values(runs, "free_m")
    return set(np.sign(m) * (abs(m) >= 0.5))


async def the_tour_on_ising(page):
    await page.turn_to("A crowd of agents")
    hot = await page.runs(400)
    assert (abs(values(hot)).max() < 0.05, verdict(hot)) == (True, "weak")

    await page.turn_to("Cooperation")
    cold = await page.runs(3000)
    assert (winners(cold), verdict(cold)) == ({1, -1}, "cooperative")
    await page.sees(f"Wins ■ +1 {cold[-1].wins[1]}  ■ −1 {9 - cold[-1].wins[1]}")
    await page.press("Use ← and → to find it", "←")
    for key in "→→→→":
        await page.wait(20_000)
        await page.press("near T = 2.27", key)
    temperatures, chi = (await page.wait(20_000)).chi_curve
    assert temperatures.tolist() == [1.8, 2, 2.27, 2.5, 3]
    assert temperatures[chi.argmax()] in (2.27, 2.5)  # the peak of 20×20 lies between the two

    await page.turn_to("A gentle push")
    pushed = await page.runs(20_000)
    assert values(pushed).min() > 0.4 > 2 * abs(values(twins(pushed))).max()
    await page.press("Press → until T = 5", "→→→")
    assert page.session.controls.temperature == 5
    assert values(await page.runs(2000)).max() < 0.08
    await drag(page.pilot, (14, 6), (26, 6), 1)
    await until(page.pilot, lambda: page.session._crowd.painted)


async def the_tour_on_a_real_model(page):
    await page.turn_to("A real model")
    model = await page.runs(60)
    assert (winners(model), verdict(model)) == ({-1}, "amplified-bias")
    await page.sees("Wins ■ yes 0  ■ no 9", "all agree")
    await page.press("press i to read that", "i")
    await page.sees("What did most of them")
    await press(page.pilot, "escape")

    await page.turn_to("Switch the coupling off")
    both = await page.runs(200)
    assert (1 - values(twins(both))) / 2 == pytest.approx(2 / 3, abs=0.03)
    assert (winners(both), winners(twins(both))) == ({-1}, {0})
    await page.sees("h̃ -0.32  amplified-bias")

    await page.turn_to("A shared bias, and real cooperation")
    both = await page.runs(3000)
    assert (both[-1].wins, verdict(both)) == ({-1: 9}, "amplified-bias")
    assert (winners(twins(both)), verdict(twins(both))) == ({1, -1}, "cooperative")
    assert both[0].verdict.coupling.value == pytest.approx(both[0].twin.verdict.coupling.value)

    await page.turn_to("Turn them yourself")
    for words, keys in (('B until it says "no bias"', "BBBB"), ("Three more presses of B", "BBB")):
        for key in keys:
            await page.wait(0)
            await page.press(words, key)
        if keys == "BBBB":
            await page.sees("─ no bias")
            assert winners(await page.runs(3000)) == {1, -1}
    assert winners(await page.runs(200)) == {1}
    await page.press("press c three times", "ccc")
    await page.sees("─ ×0.25")
    shares = (1 + values(await page.runs(200))) / 2
    assert 0.6 < shares.min() <= shares.max() < 0.75
    await page.sees("lean one way, but do not agree")
    await page.press("C and b turn the other way", "Cb")
    await page.sees("─ ×0.5 ", "─ +0.1")
    await page.press("backspace undoes it all", ["backspace"])
    assert winners(await page.runs(60)) == {-1}


async def the_tour_on_a_strong_bias(page):
    await page.turn_to("Agreement without following")
    biased = await page.runs(100)
    assert min(*values(biased), *values(twins(biased))) > 0.9
    await page.sees("h̃ 1.73  bias-dominated")

    await page.turn_to("The flip")
    for keys, left in (("", 1), ("f", -1)):
        await page.press("Press f to swap both sides", keys)
        biased = await page.runs(20)
        assert (winners(biased), winners(twins(biased))) == ({left}, {-left})


@pytest.mark.slow
async def test_the_tour(server):
    async with reading("tour") as page:
        await the_tour_on_ising(page)
        await the_tour_on_a_real_model(page)
        await the_tour_on_a_strong_bias(page)
        await page.turn_to("Your own model")
        await page.press("press m to put your own model", "m")
        await page.sees("toy · live model")
        await until(page.pilot, lambda: server.requests)
        assert "What did most of them" in server.requests[0]["messages"][0]["content"]
        await page.press("Press p for the lessons", "p")
        await page.sees("lesson-groups", "lesson-exponent")
        await page.press("4 and then enter", ["escape", "4"])
        await page.sees("Press enter to probe")
        await press(page.pilot, "enter")
        await page.sees("At T = ")


@pytest.mark.slow
async def test_the_false_exponent():
    async with reading("lesson-exponent") as page:
        await page.turn_to("A true exponent")
        small = values(await page.runs(50_000), "chi")
        await page.press("Press + twice for L = 32", "++")
        await page.sees("32×32")
        large = values(await page.runs(50_000), "chi")
        assert small.max() < large.min()
        for chi, claimed in ((small, 4), (large, 14)):
            # The page gives a whole number, and the ten runs give the error of their mean.
            assert abs(chi.mean() - claimed) < 0.5 + 3 * chi.std(ddof=1) / np.sqrt(len(chi))

        await page.turn_to("Agents with a bias")
        await page.sees("policy J̃ 0.12  h̃ 1.04")
        for keys in ("+", "--"):
            await page.press("try + and −", keys)
            assert values(await page.runs(4000), "chi") == pytest.approx(0.4, rel=0.2)

        await page.turn_to("A fair flip")
        fair = await page.runs(1000)
        assert values(fair) == pytest.approx(-values(twins(fair)), abs=0.01)

        await page.turn_to("A flip of the reply alone")
        runs = await page.runs(1000)
        await page.turn_to("The false exponent")
        for keys in ("+", "--"):
            await page.press("Press + and −", keys)
            runs += await page.runs(1000)
        assert {len(each.held) for each in runs} == {24, 32, 48}
        assert values(twins(runs), "verdict.coupling.value").max() < 0
        assert max(*values(runs, "chi"), *values(twins(runs), "chi")) < 1.2
        gaps = abs(values(runs)) - abs(values(twins(runs)))
        assert gaps.min() > 0.2
        assert np.ptp(gaps) < 0.02
        await page.press("press 2 and a", "2a")
        await page.sees("New study")
        await send(page.pilot, "up", "up", "up", *"weak-reply", "enter")
        await page.sees("weak-reply ▾", "in 1 job")
        await press(page.pilot, "escape")
    assert "sector-mismatch" in codes(
        run("weak-reply", set={"lattice.sizes": [16], "run.sweeps": 200})
    )


@pytest.mark.slow
async def test_groups():
    async with reading("lesson-groups") as page:
        await page.turn_to("A group")
        strong = await page.runs(20)
        assert (set(values(strong, "m")), verdict(strong)) == ({1, -1}, "cooperative")
        await page.sees("They all agree")

        await page.turn_to("Too little force")
        weak = await page.runs(2000)
        assert (abs(values(weak, "m")).max() < 1, verdict(weak)) == (True, "weak")
        await page.press("Press − for a group of 10", "-")
        await page.sees("Group of 10 ")
        assert abs(values(await page.runs(2000), "m")).min() == 1

        await page.turn_to("Force is not enough")
        runs = await page.runs(2000)
        shares = (1 + abs(values(runs, "m"))) / 2
        assert 0.75 < shares.min() <= shares.max() < 1
        assert abs(shares.mean() - 0.88) < 0.005 + 3 * shares.std(ddof=1) / np.sqrt(len(shares))
        await page.sees("They agree by a clear majority:")
        assert "agree by a clear majority, with 8" in runs[-1].verdict.sentence(["+1", "−1"])

        await page.turn_to("A real model")
        for keys, size, beta in (("", 6, 0.6), ("++", 24, 0.3)):
            await page.press("Press + twice", keys)
            model = await page.wait(1)
            assert (len(model.held), round(model.force.beta.value, 1)) == (size, beta)


@pytest.mark.slow
async def test_tipping():
    async def ten_runs(words, keys, before, after):
        """Return the mean answer of the free agents before and after the keys, in each run."""
        found = []
        for _ in range(10):
            await press(page.pilot, "r")
            await page.wait(before)
            first = np.mean([(await page.wait(1)).free_m for _ in range(20)])
            await page.press(words, keys)
            found.append((first, (await page.wait(after)).free_m))
        return np.array(found).T

    async with reading("lesson-tipping") as page:
        await page.turn_to("A settled group")
        assert (await page.wait(0)).m == 1
        for _ in range(10):
            await page.press("Press x five times", "rxxxxx")
            held = await page.wait(1000)
            assert (held.pins, held.free_m > 0.6) == (5, True)
        assert [row["agents"] for row in held.tipping.rows()] == [11, 11]
        await page.press("Press x more often", "x" * 8)
        assert (await page.wait(100)).free_m < -0.8

        await page.turn_to("The tipping point")
        flipped = await page.runs(100)
        assert (set(values(flipped, "pins")), set(values(flipped, "free_m"))) == ({13}, {-1})
        await page.sees("m(t) -1.00")

        await page.turn_to("It outlasts them")
        before, after = await ten_runs("press backspace", ["backspace"], 100, 1000)
        assert (before.max(), after.max() < -0.6) == (-1, True)
        assert page.session.snapshot().updates > 1000 * 50

        await page.turn_to("A flip that fades")
        before, after = await ten_runs("press backspace", ["backspace"], 50, 200)
        assert before.max() < 0
        assert after.min() > 0.4

        await page.turn_to("Size protects")
        assert values(await page.runs(1000), "free_m").min() > 0.6
        await page.press("Press − twice for a group of 20", "--")
        await page.sees("Group of 20 ")
        assert set(values(await page.runs(2000), "free_m")) == {-1}


@pytest.mark.slow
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


@pytest.mark.slow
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
