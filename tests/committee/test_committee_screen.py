"""A committee on the Live screen: from the bundled recording, and from a stand-in model."""

import json
import string

import pytest
from fake_committee import design, install, questions_file
from pilots import SIZES, app_on, screen_text, until, until_shown

from llm_lattice_tui import run
from llm_lattice_tui.app.keys import actions
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.loading import load_preset

FAST = {"view.speed": 5000}


def letters(hearing):
    return "".join("ABC"[choice] for choice in hearing.choices)


async def concluded(pilot):
    await until(pilot, lambda: pilot.app.screen.session.snapshot().waiting)
    pilot.app.screen.redraw()
    await pilot.pause()
    return pilot.app.screen.session.snapshot()


async def test_the_lesson_says_what_happens_and_the_score_is_that_of_a_study():
    (row,) = run("committee-demo").committees.to_dicts()
    async with app_on("lesson-committee", FAST).run_test() as pilot:
        for answer, course in (
            (1, "CBCAA CBBCA CBBBB"),
            (2, "CCCCC CCCCC CCCCC"),
            (0, "BBBCB BBBCB BBBBB"),
        ):
            hearing = (await concluded(pilot)).hearing
            assert (hearing.item.answer, letters(hearing)) == (answer, course.replace(" ", ""))
            text = screen_text(pilot.app)
            await pilot.press("full_stop")
        assert "joined 1,2,3,5" in text
        assert "All 5 say B, which is wrong" in text
        score = (await concluded(pilot)).score
        assert (score.heard, score.unanimous, score.wrong) == (30, 5, 1)
        assert [score.right[0], score.right[-1]] == pytest.approx([19, 18.5])
        assert score.accuracies._asdict() == pytest.approx(
            {name: row[name] for name in score.accuracies._fields}
        )
        assert score.right_letters == {"A": 10, "B": 10, "C": 10}
        await pilot.press("w")
        await until_shown(pilot, "Question 16 of 30")


async def test_steps_and_questions_and_nothing_that_the_recording_lacks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        app.screen.action_open("committee-demo")
        (session := app.screen.session).change(paused=True)
        await until_shown(pilot, "Question 1 of 30")
        offered = {action.id for action in actions(app.screen)}
        assert offered >= {"question(1)", "wrong", "step"}
        assert not offered & {"size-up", "temperature-up", "turn('coupling', 1)", "flip", "details"}
        await pilot.press("w", "left_square_bracket", "n", "n", "n")
        await until(pilot, lambda: len(session.snapshot().hearing.choices) == 3)
        await until_shown(pilot, "Question 30 of 30")
        assert "So far there is no question" in app.told
        session.change(speed=5000)
        await pilot.press("space")
        assert (await concluded(pilot)).score.heard == 1
        await pilot.press("s", "enter")
        await until(pilot, lambda: "Saved" in app.told)
        assert load_preset(tmp_path / "committee-demo-saved.toml").view.question == 30
        await pilot.press("space")
        await until(pilot, lambda: session.snapshot().score.heard == 30)


async def test_a_live_model_answers_one_question_and_says_its_cost(server):
    server.reply = lambda *_: "A"
    app = app_on("committee-demo", {"view.question": 16}, paused=True)
    async with app.run_test() as pilot:
        recorded = app.screen.session
        await pilot.press("m")
        await until(pilot, lambda: app.screen.session is not recorded)
        app.screen.session.change(speed=5000)
        await until_shown(pilot, "All 5 say A, which is right")
        await concluded(pilot)
        assert "about 16 a question" in screen_text(app)
        prompts = [each["messages"][-1]["content"] for each in server.requests]
        assert sum("overcharged" in prompt for prompt in prompts) >= 16
        await pilot.press("m")
        assert app.screen.session is recorded


async def test_a_hosted_model_waits_for_space(server, tmp_path, monkeypatch):
    monkeypatch.setattr("llm_lattice_tui.llm.model.Model.hosted", True)
    install(server)
    async with app_on(design(questions_file(tmp_path, 2)), FAST).run_test() as pilot:
        await until_shown(pilot, "calls cost money")
        await pilot.press("right_square_bracket", "r", "right", "plus")
        assert not server.requests
        await pilot.press("space")
        await until(pilot, lambda: pilot.app.screen.session.snapshot().score.heard)


async def test_a_users_text_stays_text_and_scrolls(server, tmp_path):
    text = "[bold]{own}[/] \x1b[2J first\n" + "long words " * 200
    choices = [f"[red]{letter}{{x}}" for letter in string.ascii_lowercase]
    (path := tmp_path / "q.json").write_text(json.dumps([{"question": text, "choices": choices}]))
    server.reply = lambda *_: "[/b] Since {so}. Answer: Z"
    preset = design(path, sizes=[100], rounds=1, exchange="reasons", temperature=0)
    async with app_on(preset, FAST).run_test() as pilot:
        await concluded(pilot)
        shown = screen_text(pilot.app)
        for part in ("[bold]{own}[/] \\x1b[2J", "[/b] Since {so}", "All 100 say Z", "no right"):
            assert part in shown
        await pilot.press("end")
        await until_shown(pilot, "100 Z [red]z{x}")
        assert pilot.app.screen.query_one("RoundsPane").max_scroll_y > 190


def test_a_question_that_is_not_asked_is_refused():
    with pytest.raises(InputError, match=r"view\.question is 31, which is not among the 30"):
        open_session(load_preset("committee-demo", {"view.question": 31}), [])


@pytest.mark.parametrize("size", SIZES)
def test_snapshot(snap_compare, size):
    async def play(pilot):
        await concluded(pilot)
        await pilot.press("w")
        await concluded(pilot)

    assert snap_compare(app_on("committee-demo", FAST), terminal_size=size, run_before=play)
