import shutil
from pathlib import Path

import pytest
from helpers import settings, study
from pilots import FIRST_SIZES, app_on, screen_text, until, until_shown

from llm_lattice_tui import run
from llm_lattice_tui.base.text import with_error
from llm_lattice_tui.jobs.browse import find_studies
from llm_lattice_tui.jobs.database import Task
from llm_lattice_tui.jobs.queue import NewJob
from llm_lattice_tui.kinds.group import plots as group_plots
from llm_lattice_tui.kinds.lattice import plots

ISING = {"rule": "ising"}


def results_of(folder):
    return app_on("demo", paused=True, folder=folder)


def turn_to(app, name):
    contents = app.screen.query_one("Contents")
    contents.highlighted = [str(each.prompt).strip() for each in contents.options].index(name)


def test_every_plot_has_a_caption():
    for module in (plots, group_plots):
        assert all(map(all, module.PLOTS.captions.values()))
        assert module.COMPARISONS.makers.keys() <= module.PLOTS.makers.keys()


def test_studies_are_found_in_sets_in_the_default_folder_and_by_their_jobs(idle_queue, tmp_path):
    small = settings(ISING, sweeps=10, replicas=1)
    first, second = run(small, vary={"agent.field": [0.0, 0.5]})
    queued, asked = (run(small, out=tmp_path / name).path for name in ("queued", "asked"))
    jobs = idle_queue.add([NewJob("", out, 1, Task({})) for out in (queued, tmp_path / "later")])
    assert [(row.path, len(row.studies), row.nested) for row in find_studies([asked], jobs)] == [
        (asked, 1, False),
        (queued, 1, False),
        (first.path.parent, 2, False),
        (first.path, 1, True),
        (second.path, 1, True),
    ]


@pytest.mark.slow
async def test_a_study_appears_grows_and_turns_by_size_and_temperature():
    app = app_on("demo", paused=True)
    async with app.run_test(size=(120, 36)) as pilot:
        await pilot.press("3")
        await until_shown(pilot, "No studies yet")
        study(ISING, [4], [2, 3], sweeps=3000)
        await until_shown(pilot, "━ L = 4")
        assert "ising · reference rule" in screen_text(app)
        found = study(ISING, [4, 6], [2, 3], sweeps=3000)
        await pilot.press("1", "3")
        await until_shown(pilot, "━ L = 6")
        assert f"! {found.warnings[0]['code']}" in screen_text(app)

        await pilot.press("question_mark")
        await until_shown(pilot, "A bold row is a set")
        await pilot.press("escape", "tab")
        turn_to(app, "Distribution of m")
        await pilot.press("minus", "left")
        await until_shown(pilot, "P(m) by sector, L = 4, T = 2 ")
        await pilot.press("right", "plus")
        await until_shown(pilot, "P(m) by sector, L = 6, T = 3 ")
        await pilot.press("question_mark")
        await until_shown(pilot, "How often the crowd's mean answer")
        await pilot.press("escape")
        turn_to(app, "≡ Points")
        await until_shown(pilot, "⟨|m|⟩")
        await pilot.press("enter")
        await until(pilot, lambda: "Studies" not in screen_text(app))
        for point in found.points.iter_rows(named=True):
            chi = with_error(point["chi_abs"], point["chi_abs_err"])
            assert (chi in screen_text(app)) == (point["size"] == 6)
        await pilot.press("right_square_bracket")
        await until_shown(pilot, "━ Coupling and field")


@pytest.mark.slow
async def test_a_point_reopens_from_its_recording_without_a_server(server):
    server.models["[b]toy"] = "c" * 64
    path = study({"model": "[b]toy", "mode": "logprobs"}, [4, 6], [0.5, 2], sweeps=20).path
    server.requests.clear()
    app = results_of(path)
    async with app.run_test() as pilot:
        await until_shown(pilot, "[b]toy · measured policy")
        await pilot.press("minus", "right", "o")
        await until_shown(pilot, "[b]toy · recording")
        session = app.screen.session
        await until(pilot, lambda: session.snapshot().updates > 0)
        assert (session.controls.size, session.controls.temperature, server.requests) == (4, 2, [])


@pytest.mark.slow
async def test_overlays_groups_and_damage(tmp_path):
    for name, sizes in (("a", [4, 6]), ("b", [4])):
        study(ISING, sizes, [2, 3], sweeps=3000, out=tmp_path / "all" / name)
    group = {"rule": "curie-weiss", "beta": 3.0}
    study(group, [6, 10], group={}, sweeps=20, out=tmp_path / "all" / "c")
    for name, file in (("d", "study.json"), ("e", "runs/000001.parquet")):
        shutil.copytree(tmp_path / "all" / "b", tmp_path / "all" / name)
        (tmp_path / "all" / name / file).write_text("[/]")
    app = results_of(tmp_path / "all")
    async with app.run_test(size=(160, 24)) as pilot:
        await until_shown(pilot, "━ L = 6")
        await pilot.press("c", "down")
        await until_shown(pilot, "━ a (L = 4)  ━ b (L = 4)")
        await pilot.press("down")
        await until_shown(pilot, "cannot be overlaid")
        await pilot.press("c")
        await until_shown(pilot, "N = 10: β = 3")
        await pilot.press("down")
        await until_shown(pilot, "study.json")
        assert "reference rule" not in screen_text(app)
        await pilot.press("o", "e", "left", "plus", "right_square_bracket", "down")
        await until_shown(pilot, "000001.parquet")


@pytest.mark.slow
async def test_a_set_opens_overlaid_and_exports_only_to_an_empty_folder(tmp_path, monkeypatch):
    # Drawing is the report's own, and tested there.
    monkeypatch.setattr("llm_lattice_tui.report.render.figures.figure_of", lambda _: Blank())
    monkeypatch.chdir(tmp_path)
    run(settings(ISING, [4], [2, 3], sweeps=3000), vary={"agent.field": [0.0, 0.5]}, out="set")
    (taken := tmp_path / "comparison-report").mkdir()
    (taken / "report.html").write_text("mine")
    app = results_of(tmp_path / "set")
    async with app.run_test(size=(160, 24)) as pilot:
        await until_shown(pilot, "lean against agent.field")
        turn_to(app, plots.PLOTS.captions["susceptibility"][0])
        await until_shown(pilot, "━ field=0.5 (L = 4)")
        await pilot.press("e")
        field = app.screen.query_one("Input")
        assert field.value == f"{taken}-2"
        field.value = str(taken)
        await pilot.press("enter")
        await until_shown(pilot, "empty one")
        field.value = "new"
        await pilot.press("enter")
        await until(pilot, lambda: len(app.screen_stack) == 1)
    assert [file.read_text() for file in taken.iterdir()] == ["mine"]
    assert "Side by side" in Path("new/report.html").read_text()
    assert "field=0.5 (L = 4)" in Path("new/figures/susceptibility.csv").read_text()


class Blank:
    def savefig(self, *_, **__):
        pass

    set_layout_engine = savefig


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("size", FIRST_SIZES)
@pytest.mark.parametrize("situation", ["empty", "filled"])
def test_snapshot(snap_compare, tmp_path, monkeypatch, situation, size):
    monkeypatch.chdir(tmp_path)
    if situation == "filled":
        run(
            "quick",
            set={"lattice.sizes": [6, 8]},
            vary={"run.flip": ["relabel", "reply"]},
            out="flips",
        )

    async def play(pilot):
        await pilot.press("3")
        if situation == "filled":
            await until_shown(pilot, "flip=reply")
            await pilot.press("down")
        await until_shown(pilot, "━ L = 8" if situation == "filled" else "No studies yet")

    app = results_of(Path("flips") if situation == "filled" else None)
    assert snap_compare(app, terminal_size=size, run_before=play)


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    vary = {"lattice.outside_field": [-1, -0.1, 0.1, 1], "run.start": ["first", "second"]}
    out = tmp_path_factory.mktemp("scan") / "loop"
    run(settings(ISING, [8], [1.5, 3], sweeps=100, replicas=6), vary=vary, out=out)
    return out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "keys", "title"),
    [("Scan: lean", [], "Hysteresis, L = 8"), ("Phases: lean", ["right"], "at no value of")],
    ids=["loop", "phases"],
)
def test_snapshot_of_a_scan(snap_compare, loop, monkeypatch, page, keys, title):
    monkeypatch.chdir(loop.parent)

    async def play(pilot):
        await pilot.press("3")
        await until_shown(pilot, "There is a hysteresis loop")
        await until_shown(pilot, "-0.1,second")  # the folders' names would be cut off before that
        turn_to(pilot.app, page)
        await pilot.press(*keys)
        await until_shown(pilot, title)

    assert snap_compare(results_of(Path("loop")), terminal_size=(120, 36), run_before=play)
