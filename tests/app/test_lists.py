"""Every list filters with a slash, goes deeper with enter, and comes back with escape."""

import pytest
from helpers import study
from pilots import app_on, screen_text, send, until_shown

from llm_lattice_tui.jobs.database import Task, transaction
from llm_lattice_tui.jobs.queue import NewJob


@pytest.mark.slow
async def test_from_a_job_down_to_a_plot_and_back(idle_queue, tmp_path):
    for name in ("cold-run", "hot-run"):
        study({"rule": "ising"}, [4, 6], [2, 3], sweeps=20, out=tmp_path / name)
        idle_queue.add([NewJob(name, tmp_path / name, 4, Task({}))])
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await send(pilot, "2")
        await until_shown(pilot, "2 waiting")
        # Each of these letters is also a key of the screen.
        await send(pilot, *"/HOT-ruc", "backspace")
        assert ("cold-run" in screen_text(app), "/HOT-ru" in screen_text(app)) == (False, True)
        await send(pilot, "enter", "enter")
        results = app.screen
        assert results.reading.document.chapters[0].folder.path == tmp_path / "hot-run"
        place = results.reading.place
        await send(pilot, "enter", *"/≡ -+[", "backspace", "backspace", "backspace", "enter")
        assert results.reading.place == place
        await send(pilot, "enter")
        assert type(results.maximized).__name__ == "TablePane"
        for focus in ("Contents", "Contents", "StudyList", "JobTable"):
            await send(pilot, "escape")
            assert type(app.focused).__name__ == focus
        await send(pilot, "escape")
        assert "cold-run" in screen_text(app)
        assert app.focused.selected.name == "hot-run"
    assert [job.state for job in idle_queue.jobs()] == ["queued", "queued"]


@pytest.mark.slow
async def test_a_filter_that_leaves_nothing_leaves_no_numbers(tmp_path):
    study({"rule": "ising"}, sweeps=20, out=tmp_path / "only")
    app = app_on("demo", paused=True, folder=tmp_path / "only")
    async with app.run_test() as pilot:
        await until_shown(pilot, "reference rule")
        await send(pilot, *"/zzz", "enter", "enter", "e", "o", "c", "]")
        assert "Nothing matches" in screen_text(app)
        assert "reference rule" not in screen_text(app)
        await send(pilot, "escape")
        await until_shown(pilot, "reference rule")


@pytest.mark.slow
async def test_a_new_job_is_selected_even_under_a_filter(idle_queue, tmp_path):
    idle_queue.add([NewJob(f"old {n}", tmp_path / "out", 4, Task({})) for n in range(30)])
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await send(pilot, "2")
        await until_shown(pilot, "30 waiting")
        await send(pilot, *"/old", "enter", "a", "enter")
        assert (app.focused.selected.id, app.focused.selected.name) == (31, "quick")


@pytest.mark.slow
async def test_a_study_whose_job_has_failed_says_so(queue, server):
    server.reply = lambda *_: "Hmm."
    server.tokens = lambda _: [("Hmm", 0.0)]
    app = app_on("demo", paused=True, model="toy")
    async with app.run_test(size=(160, 48)) as pilot:
        await send(pilot, "2", "a", "enter", "enter")
        await until_shown(pilot, "Job 1 has failed. ", 120)
        assert queue.jobs()[0].message[:40] in screen_text(app)


@pytest.mark.slow
async def test_a_job_without_results_says_why_and_is_followed_to_a_new_folder(idle_queue, tmp_path):
    idle_queue.add([NewJob("one", tmp_path / "first", 4, Task({}))])
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await send(pilot, "2")
        await until_shown(pilot, "1 waiting")
        await send(pilot, "enter")
        assert "Job 1 is queued" in screen_text(app)
        await send(pilot, "e", *str(tmp_path / "page"), "enter", "q")
        await until_shown(pilot, "Waiting for job 1")
        assert app.screen.query_one("Input").value == str(tmp_path / "page")
        with transaction(idle_queue.database) as jobs:
            jobs.update(1, state="failed", message="the server has no model toy")
        await until_shown(pilot, "Job 1 has failed. the server has no model toy. Enter")
        await send(pilot, "enter")
        await until_shown(pilot, "There is nothing to export")
        assert not (tmp_path / "page").exists()
        await send(pilot, "escape")
        study({"rule": "ising"}, sweeps=20, out=tmp_path / "second")
        with transaction(idle_queue.database) as jobs:
            jobs.update(1, state="done", out=str(tmp_path / "second"), message="")
        await until_shown(pilot, "reference rule")
