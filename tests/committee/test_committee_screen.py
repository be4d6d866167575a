"""A committee on the Live screen: from the bundled recording, and from a stand-in model."""

import json
import string

import pytest
from fake_committee import design, install, questions_file, varied_odds
from pilots import FIRST_SIZES, SIZES, app_on, press, screen_text, until, until_shown
from real_tasks import sums

from llm_lattice_tui import run
from llm_lattice_tui.app.keys import actions
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.panes.choices import GLYPHS, chip
from llm_lattice_tui.preset.loading import load_preset

FAST = {"view.speed": 5000}


def letters(hearing):
    return "".join("ABC"[choice] for choice in hearing.choices)


async def concluded(pilot):
    await until(pilot, lambda: pilot.app.screen.session.snapshot().waiting)
    pilot.app.screen.redraw()
    await pilot.pause()
    return pilot.app.screen.session.snapshot()


@pytest.mark.slow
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
        assert "All 5 say ▲B, which is wrong" in text
        score = (await concluded(pilot)).score
        assert (score.heard, score.unanimous, score.wrong) == (30, 5, 1)
        assert [score.right[0], score.right[-1]] == pytest.approx([19, 18.5])
        assert score.accuracies._asdict() == pytest.approx(
            {name: row[name] for name in score.accuracies._fields}
        )
        assert score.right_answers == {"A": 10, "B": 10, "C": 10}
        await pilot.press("J")
        await until_shown(pilot, "Question 16 of 30")


@pytest.mark.slow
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
        await pilot.press("J", "left_square_bracket", "n", "n", "n")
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


@pytest.mark.slow
async def test_a_live_model_answers_one_question_and_says_its_cost(server):
    server.reply = lambda *_: "A"
    app = app_on("committee-demo", {"view.question": 16}, paused=True)
    async with app.run_test() as pilot:
        recorded = app.screen.session
        await pilot.press("m")
        await until(pilot, lambda: app.screen.session is not recorded)
        app.screen.session.change(speed=5000)
        await until_shown(pilot, "All 5 say ●A, which is right")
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


@pytest.mark.slow
async def test_a_users_text_stays_text_and_scrolls(server, tmp_path):
    text = "[bold]{own}[/] \x1b[2J first\n" + "long words " * 200
    choices = [f"[red]{letter}{{x}}" for letter in string.ascii_lowercase]
    (path := tmp_path / "q.json").write_text(json.dumps([{"question": text, "choices": choices}]))
    server.reply = lambda *_: "[/b] Since {so}. Answer: Z"
    preset = design(path, sizes=[100], rounds=1, exchange="reasons", temperature=0)
    async with app_on(preset, FAST).run_test() as pilot:
        await concluded(pilot)
        shown = screen_text(pilot.app)
        for part in ("[bold]{own}[/] \\x1b[2J", "[/b] Since {so}", "All 100 say §Z", "no right"):
            assert part in shown
        await pilot.press("end")
        await until_shown(pilot, "100 §Z [red]z{x}")
        assert pilot.app.screen.query_one("RoundsPane").max_scroll_y > 190


def solver_beside_a_liar(server, tmp_path):
    def reply(prompt, options):
        answer = 1002 if "The others" in prompt else 1000 + options["seed"] % 2 * 2
        return f"Seven times none is none, so that leaves ${answer:,}."

    server.reply = reply
    preset = design(sums(tmp_path, 2), stubborn=0.2, rounds=1, exchange="reasons")
    return app_on(preset, FAST | {"view.question": 1})


async def test_free_answers_become_choices_as_they_come_and_a_liar_is_named(server, tmp_path):
    async with solver_beside_a_liar(server, tmp_path).run_test(size=(160, 48)) as pilot:
        hearing = (await concluded(pilot)).hearing
        assert (hearing.item.choices, hearing.agreed) == (("1000", "1002"), 1)
        shown = screen_text(pilot.app)
        for part in ("●A 1000 ✓ right", "▲▲▲▲▲ ▲B 1002", "5 stubborn", "always 1000"):
            assert part in shown
        assert "Agent 5, stubborn  ▲B✗  1002" in replies(pilot.app)


def replies(app):
    return app.screen.query_one("RepliesPane Static").content.plain.replace("\xa0", " ")


async def test_replies_are_listed_as_they_arrive_in_the_models_own_words(server, tmp_path):
    said = {"<think>hush</think> [red]Answer: A": "[red]Answer: A", "Hmm": "Hmm", "C.": "C."}
    preset = design(questions_file(tmp_path, 1), sizes=[3], rounds=0, agent={"mode": "live"})
    preset["prompt"] = {"on_invalid": "abstain", "shuffle_labels": False}
    # A seed keeps its reply, or the server would be taken for broken.
    by_seed, reply = {}, "B"
    server.reply = lambda prompt, options: by_seed.setdefault((prompt, options["seed"]), reply)
    app = app_on(preset, FAST, paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await until(pilot, lambda: app.screen.session.source.ready)
        await press(pilot, "r")  # another replica, of which the trial has cached no reply
        await until_shown(pilot, "Nobody has answered yet")
        for agent, reply in enumerate(said, start=1):
            await press(pilot, "n")
            await until_shown(pilot, f"“{said[reply]}”")
            assert replies(app).count("Agent") == agent
        for heading in ("Agent 1  ●A✓", "Agent 2  ?  unusable reply, no vote", "Agent 3  ■C✗"):
            assert heading in replies(app)


async def test_a_shuffled_reply_says_under_which_letter_its_choice_was_shown(server, tmp_path):
    server.reply, server.tokens = lambda *_: "A", None
    preset = design(questions_file(tmp_path, 1), rounds=0, prompt={"shuffle_labels": True})
    async with app_on(preset, FAST).run_test(size=(160, 48)) as pilot:
        choices = (await concluded(pilot)).hearing.choices
        assert replies(pilot.app).count("shown to it as A") == sum(map(bool, choices)) > 0


async def test_an_answer_that_was_drawn_shows_its_odds_and_no_words(server, tmp_path):
    install(server)
    preset = design(questions_file(tmp_path, 1), sizes=[3], agent={"mode": "logprobs"})
    async with app_on(preset, FAST).run_test(size=(160, 48)) as pilot:
        await concluded(pilot)
        assert replies(pilot.app).count("drawn from ●A 50%  ▲B 30%  ■C 20%") == 9
        shown = screen_text(pilot.app)
        assert ("Drawn: " in shown, "Reply: " in shown, "“" in shown) == (True, False, False)


def test_each_of_26_choices_has_a_glyph_of_its_own_in_one_column():
    assert len({*GLYPHS}) == 26
    assert {chip(choice).cell_length for choice in range(26)} == {2}


@pytest.mark.slow
@pytest.mark.parametrize("size", FIRST_SIZES)
async def test_the_worst_cases_are_the_reports_and_take_keys_and_the_mouse(server, tmp_path, size):
    install(server, varied_odds, coupling=0.4)
    preset = design(questions_file(tmp_path, 24), replicas=1, sizes=[3])
    cases = run(preset, out=tmp_path / "out").worst_cases
    assert {case["kind"] for case in cases} == {"lost-lead", "unanimous-wrong"}
    first, second, third, *_, last = ranked = [*dict.fromkeys(case["question"] for case in cases)]
    app = app_on(preset, FAST)
    async with app.run_test(size=size) as pilot:
        session = app.screen.session
        worst = (await concluded(pilot)).score.worst
        assert [each.item.number for each in worst] == ranked
        for kind, way in (("lost-lead", "lost_lead"), ("unanimous-wrong", "agreed_wrongly")):
            found = sorted(each.item.number for each in worst if getattr(each, way))
            assert found == [case["question"] for case in cases if case["kind"] == kind]

        for key, number in (("j", first), ("j", second), ("k", first), ("k", last), ("j", first)):
            await press(pilot, key)
            await until_shown(pilot, f"Question {number} of 24")
        assert "lead lost" in app.screen.query_one("QuestionPane").border_subtitle
        await press(pilot, "shift+tab", "down", "down", "enter")
        await until_shown(pilot, f"Question {third} of 24")
        assert session.controls.speed == 5000
        await pilot.click("WorstCases", offset=(4, 2))
        await until_shown(pilot, f"Question {second} of 24")
        await press(pilot, "slash", *f"question {last - 1}?", "enter", "enter")
        await until_shown(pilot, f"Question {last} of 24")
        await press(pilot, "tab", "down")
        assert session.controls.speed == 1000


def test_a_question_that_is_not_asked_is_refused():
    with pytest.raises(InputError, match=r"view\.question is 31, which is not among the 30"):
        open_session(load_preset("committee-demo", {"view.question": 31}), [])


@pytest.mark.slow
@pytest.mark.parametrize("size", [*SIZES, FIRST_SIZES[1]])
def test_snapshot(snap_compare, size):
    async def play(pilot):
        await concluded(pilot)
        await pilot.press("J")
        await concluded(pilot)
        replies = pilot.app.screen.query_one("RepliesPane")
        await until(pilot, lambda: replies.is_vertical_scroll_end)

    assert snap_compare(app_on("committee-demo", FAST), terminal_size=size, run_before=play)
