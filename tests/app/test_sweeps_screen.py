from types import SimpleNamespace

import pytest
from fake_server import FakeServer
from helpers import TOY, command, preset_file, wait_for, workers_of
from pilots import FIRST_SIZES, app_on, burst, press, screen_text, until, until_shown

from llm_lattice_tui import load, run
from llm_lattice_tui.app.keys import actions
from llm_lattice_tui.app.screens.sweeps import _progress_of
from llm_lattice_tui.app.widgets.history import MOST_READINGS, CallsPane, History, LoadPane
from llm_lattice_tui.app.widgets.lists import JobTable
from llm_lattice_tui.base.machine import Card
from llm_lattice_tui.jobs.database import Task, transaction
from llm_lattice_tui.jobs.queue import NewJob
from llm_lattice_tui.report.plot import Axis


@pytest.mark.slow
async def test_the_form_shows_the_cost_and_its_sweep_runs_to_a_plot(queue):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await pilot.press("2")
        await until_shown(pilot, "No jobs yet")
        await press(pilot, "a")
        grid = {"lattice.sizes": "4,6", "run.temperatures": "0.1 to 1 in 5 log"}
        await app.screen.fill(grid | {"run.replicas": "0", "run.sweeps": "100"})
        await until_shown(pilot, "must be")
        await press(pilot, "enter")
        assert queue.jobs() == []

        await app.screen.fill({"run.replicas": "4", "vary": "run.flip=[relabel,reply]"})
        await until_shown(pilot, "80 in 2 jobs")
        assert f"{2 * 5 * 4 * 100 * (16 + 36):,}" in screen_text(app)
        await pilot.press("enter")
        await until_shown(pilot, "2 done")
        await until_shown(pilot, "L=4 L=6")
        await pilot.press("l")
        await until_shown(pilot, "esc close")
        assert "Done" in screen_text(app)
        await pilot.press("escape", "1")
        await until_shown(pilot, "Queue 2 done")
    assert [len(load(job.out).runs) for job in queue.jobs()] == [40, 40]


@pytest.mark.slow
async def test_the_live_screen_queues_what_it_shows(queue):
    app = app_on("ising", {"agent.field": 0.25, "run.sweeps": 50, "run.flip": "none"}, paused=True)
    async with app.run_test() as pilot:
        await pilot.press("minus", "right", "a")
        await until_shown(pilot, "6 in 1 job")
        await pilot.press("enter")
        await until_shown(pilot, "Queue 1 done")
    result = load(queue.jobs()[0].out)
    assert result.runs.select("size", "temperature", "sector").unique().rows() == [(48, 2.29, 1)]
    assert result.couplings["h_policy"][0] == pytest.approx(0.25 / 2.29)


def add_jobs(queue, names, out):
    return queue.add([NewJob(name, out, 600, Task({})) for name in names])


@pytest.mark.slow
async def test_the_keys_act_on_the_selected_job_among_five_hundred(idle_queue, tmp_path):
    add_jobs(idle_queue, [f"[red]job {number}" for number in range(500)], tmp_path)
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await pilot.press("2")
        await until_shown(pilot, "500 waiting")
        assert "[red]job 0" in screen_text(app)
        table = app.screen.query_one(JobTable)
        await pilot.press("down")
        for key, state, row in (
            ("space", "paused", 1),
            ("space", "queued", 1),
            ("left_square_bracket", "queued", 0),
            ("right_square_bracket", "queued", 1),
            ("c", "cancelled", 499),
            ("r", "queued", 1),
        ):
            await pilot.press(key)
            await until(pilot, lambda: (table.selected.state, table.cursor_row) == (state, row))  # noqa: B023
            assert table.selected.id == 2
            offered = {each.key for each in actions(app.screen)} & {"space", "c", "r"}
            assert offered == ({"r"} if state == "cancelled" else {"space", "c"})


@pytest.mark.slow
async def test_the_open_app_replaces_a_dead_worker(queue, server, capsys, tmp_path):
    server.open.clear()
    command(capsys, "queue", "add", preset_file(tmp_path, TOY))
    wait_for(lambda: server.requests)
    async with app_on("demo", paused=True).run_test() as pilot:
        workers_of(queue)[0].kill()
        server.open.set()
        await until_shown(pilot, "Queue 1 done")


@pytest.mark.slow
async def test_a_hidden_live_screen_makes_no_calls(server):
    app = app_on("paper-llama", {"agent.model": "toy", "agent.mode": "live", "view.speed": 0.05})
    async with app.run_test() as pilot:
        await until(pilot, lambda: server.requests)
        await pilot.press("2")
        await pilot.pause(0.3)
        before = len(server.requests)
        await pilot.pause(0.3)
        assert len(server.requests) == before
        await pilot.click("Tab")
        await until(pilot, lambda: len(server.requests) > before)


@pytest.fixture
def clock(monkeypatch):
    """The time of the readings, which stands still until a test moves it."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("llm_lattice_tui.app.widgets.history.monotonic", lambda: clock.now)
    return clock


def test_a_history_draws_no_line_where_it_has_no_readings(clock):
    history = History()
    assert history.plot("job", Axis()) is None
    readings = {0: {1: 5}, 6: {1: 7}, 12: {}, 18: {1: 9}, 48: {1: 2}, 54: {2: 0}, 60: {2: 1}}
    for clock.now, values in readings.items():
        history.note(values)
    lines = [
        (each.label, (each.x * 60).round().tolist(), each.y.tolist(), each.colour)
        for each in history.plot("job", Axis()).curves
    ]
    assert lines == [
        ("job 1", [-60, -54], [5, 7], 2),
        ("", [-42], [9], 2),
        ("", [-12], [2], 2),
        ("job 2", [-6, 0], [0, 1], 3),
    ]


@pytest.mark.parametrize(("step", "kept"), [(1, 601), (0.001, MOST_READINGS)])
def test_a_history_is_bounded(clock, step, kept):
    history = History()
    for count in range(5000):
        clock.now += step
        history.note({0: count})
    (curve,) = history.plot("GPU", Axis()).curves
    assert curve.y.tolist() == [*range(5000 - kept, 5000)]


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(
    ("load", "said"),
    [("no card", "No NVIDIA GPU on this"), (None, "tells no load"), (87, "GPU 0")],
)
async def test_the_load_is_drawn_only_where_a_card_tells_it(idle_queue, monkeypatch, load, said):
    found = [] if load == "no card" else [Card("A card", None, load)]
    monkeypatch.setattr("llm_lattice_tui.app.screens.sweeps.cards", lambda: found)
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        burst(app, "2", "g")
        await until_shown(pilot, said)
        assert "No job is calling a model" in screen_text(app)
        plot = app.screen.query_one(LoadPane).history.plot("GPU", Axis())
        assert (plot and {*plot.curves[0].y}) == ({87} if load == 87 else None)


@pytest.mark.slow
async def test_the_calls_of_a_running_job_are_drawn(queue, server, capsys, tmp_path):
    server.delay = 0.05
    command(capsys, "queue", "add", preset_file(tmp_path, TOY | {"mode": "sampled"}))
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await press(pilot, "2")
        await until_shown(pilot, "Calls a second, by minute")
        history = app.screen.query_one(CallsPane).history
        await until(pilot, lambda: history.plot("job", Axis()).curves[-1].y.any())
        assert history.plot("job", Axis()).curves[0].label == "job 1"


@pytest.mark.slow
async def test_the_curve_fills_in_and_is_the_selected_jobs_own(idle_queue, tmp_path):
    add_jobs(idle_queue, ["first"], tmp_path / "first")
    add_jobs(idle_queue, ["second"], tmp_path / "second")
    app = app_on("demo", paused=True)
    async with app.run_test(size=(160, 48)) as pilot:
        await press(pilot, "2")
        await until_shown(pilot, "fills in as runs finish")
        for sizes in ([4], [4, 6]):
            run("quick", set={"lattice.sizes": sizes, "run.sweeps": 50}, out=tmp_path / "first")
            await until_shown(pilot, f"L = {sizes[-1]}")
        await press(pilot, "down")
        await until_shown(pilot, "Log of job 2")
        assert "L = 4" not in screen_text(app)
        await press(pilot, "up")
        await until_shown(pilot, "L = 4")
        await press(pilot, "slash", *"third")
        await until(pilot, lambda: "Log of job" not in screen_text(app))
        assert "L = 4" not in screen_text(app)


@pytest.mark.slow
def test_the_curve_withholds_the_temperatures_that_the_report_does(tmp_path):
    grid = {"lattice.sizes": [4], "run.temperatures": [0.5, 1, 2]}
    study = run("quick", set=grid, out=tmp_path / "out")
    (curve,) = _progress_of(tmp_path / "out")[0].curves
    assert curve.x.tolist() == study.points["temperature"].to_list() == [0.5, 1]


@pytest.mark.slow
async def test_the_loaded_models_are_those_of_the_server_that_was_set(idle_queue, server):
    server.loaded = [{"model": "here", "size": 10**9}]
    app = app_on("demo", paused=True)
    with FakeServer() as other:
        other.loaded = [{"model": "there", "size": 2 * 10**9}]
        async with app.run_test() as pilot:
            await press(pilot, "2")
            await until_shown(pilot, "here (1.0 GB)")
            burst(app, "4", "h", *other.host, "enter", "2")
            await until_shown(pilot, "there (2.0 GB)")


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("size", FIRST_SIZES)
@pytest.mark.parametrize("situation", ["empty", "running", "failed"])
def test_snapshot(snap_compare, idle_queue, server, clock, monkeypatch, tmp_path, situation, size):
    card = [Card("NVIDIA RTX 5090", (19 * 10**9, 34 * 10**9), 87)] * (situation != "empty")
    monkeypatch.setattr("llm_lattice_tui.app.screens.sweeps.cards", lambda: card)
    # A second reading would make a line of the first one's dot.
    monkeypatch.setattr("llm_lattice_tui.app.screens.sweeps.GPU_SECONDS", 10**6)
    monkeypatch.setattr("llm_lattice_tui.kinds.lattice.run._update_seconds", lambda _: 1e-9)
    on_gpu = {"running": 6 * 10**9, "failed": 4 * 10**9}.get(situation, 0)
    server.loaded = [{"model": "llama3.1:8b", "size": 6 * 10**9, "size_vram": on_gpu}]
    awaited = {
        "empty": "No jobs",
        "running": "χ|m|(T)",
        "failed": "fills in",
    }
    if situation in ("running", "failed"):
        if situation == "running":
            run("quick", set={"lattice.sizes": [8, 12]}, out=tmp_path / "out")
        names = ["paper-llama", "paper-phi", "paper-mistral", "quick"]
        add_jobs(idle_queue, names[: 4 if situation == "running" else 1], tmp_path / "out")
        log = ["Running", "Reading log-probabilities: 50%", "Running: 12%"]
        with transaction(idle_queue.database) as jobs:
            if situation == "running":
                jobs.update(
                    1,
                    state="running",
                    done=384,
                    share=0.64,
                    calls_per_second=41.5,
                    seconds_left=900,
                )
                jobs.update(3, state="paused")
                jobs.update(4, state="done", done=600, share=1)
            else:
                jobs.update(1, state="failed")
                log = ["Failed: the server has no model llama3.1:8b; run `ollama pull llama3.1:8b`"]
        idle_queue.log_path(1).write_text("".join(f"2026-01-01 22:00:00  {line}\n" for line in log))

    async def play(pilot):
        await pilot.press("2")
        await until_shown(pilot, "llama3.1:8b (6.0 GB)")
        await until_shown(pilot, awaited[situation])
        if situation == "running":
            load, calls = (pilot.app.screen.query_one(pane) for pane in (LoadPane, CallsPane))
            for step in range(81):
                clock.now = 3 * step
                load.history.note({0: 87 - 60 * (30 < step < 38) + step % 4})
                calls.history.note({1: 41.5 - 25 * (30 < step < 38) + step % 5})
            pilot.app.screen.on_screen_resume()
            await pilot.pause()

    assert snap_compare(app_on("demo", paused=True), terminal_size=size, run_before=play)
