"""Whole jobs, done by keys alone and with no path typed in full."""

import html
import tomllib
from pathlib import Path

import fake_committee
import pytest
from pilots import app_on, burst, screen_text, send, until, until_shown

from llm_lattice_tui import load, run
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.kind import analyse

pytestmark = pytest.mark.parametrize("together", [True, False], ids=["burst", "one-by-one"])


@pytest.fixture
def work(tmp_path, monkeypatch):
    (folder := tmp_path / "work" / "data").mkdir(parents=True)
    monkeypatch.chdir(folder.parent)
    return folder


@pytest.mark.slow
async def test_from_a_csv_file_to_a_committees_page(work, server, queue, together):
    fake_committee.install(server)
    server.models["other:latest"] = "b" * 64
    questions = fake_committee.questions_file(work, 12)
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        pick = ["p", *"dat", "enter", *"qui", "enter"]
        build = [*"to", "enter", "down", "down", "down", "3", "enter"]
        await send(pilot, *pick, *build, "enter", "e", "enter", together=together)
        await until(pilot, lambda: "Wrote the page" in app.told, 120)
    (job,) = queue.jobs()
    assert {request["model"] for request in server.requests} == {"toy"}
    (page,) = work.parent.glob("quiz-*-report/report.html")
    # The page is of the whole study, although it was asked for before the job had begun.
    same = {"agent": {"model": "toy"}, "committee": {"questions": str(questions), "sizes": [3]}}
    assert job.state == "done"
    assert load(job.out).committees.equals(run(same, out=work / "same").committees)
    assert analyse(Folder(Path(job.out))).answer.sentences[0] in html.unescape(page.read_text())
    assert "unfinished" not in page.read_text()


@pytest.mark.slow
async def test_from_an_edge_list_to_a_networks_figures(work, queue, together):
    ring = "".join(f"n{each},n{(each + 1) % 9}\n" for each in range(9))
    (work / "friends.csv").write_text(f"source,target\n{ring}")
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        pick = ["p", *"dat", "tab", *"fri", "enter"]
        build = ["down", *"vot", "enter", *["down"] * 7, *"50", "enter"]
        await send(pilot, *pick, *build, "enter", "e", "enter", together=together)
        await until(pilot, lambda: "Wrote the page" in app.told, 120)
        await send(pilot, "escape", together=together)
        assert app.current_mode == "sweeps"
    study = load(queue.jobs()[0].out)
    assert study.runs["size"].unique().to_list() == [9]
    preset = tomllib.loads((study.path / "preset.toml").read_text())
    assert (preset["agent"]["rule"], preset["run"]["sweeps"]) == ("voter", 50)
    (figures,) = work.parent.glob("friends-*-report/figures")
    assert {".png", ".pdf", ".csv"} <= {each.suffix for each in figures.iterdir()}


@pytest.mark.slow
async def test_a_saved_preset_is_found_again_from_any_folder(work, monkeypatch, together):
    app = app_on("ising", paused=True)
    async with app.run_test() as pilot:
        await send(pilot, "right", "minus", together=together)
        controls = app.screen.session.controls
        if not together:
            await send(pilot, "s", "enter", together=False)
        burst(app, *(["s", "enter"] if together else []), "q")
        await until(pilot, lambda: app._exit)
    for folder, note in ((work.parent, "recent"), (work, "recent, in")):
        monkeypatch.chdir(folder)
        app = app_on("demo", paused=True)
        async with app.run_test() as pilot:
            if not together:
                await send(pilot, "p")
                await until_shown(pilot, "ising-saved.toml")
                assert note in screen_text(app)
            await send(pilot, *(["p"] if together else []), *"saved", "enter", together=together)
            again = app.screen.session.controls
            assert app.screen.session.preset.name == "ising-saved"
            assert (again.size, again.temperature) == (controls.size, controls.temperature)
