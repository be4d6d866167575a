import pytest
from helpers import TOY, command, preset_file, wait_for, workers_of
from pilots import SIZES, app_on, screen_text, until, until_shown

from llm_lattice_tui import load, run
from llm_lattice_tui.app.widgets.lists import JobTable
from llm_lattice_tui.base.machine import Card
from llm_lattice_tui.jobs.database import Task, transaction
from llm_lattice_tui.jobs.queue import NewJob


def fill(app, **fields):
    for name, text in fields.items():
        app.screen.query_one(f"#{name}").value = text


async def test_the_form_shows_the_cost_and_its_sweep_runs_to_a_plot(queue):
    app = app_on("demo", paused=True)
    async with app.run_test() as pilot:
        await pilot.press("2")
        await until_shown(pilot, "No sweeps yet")
        await pilot.press("a", "down", "4", ",", "6")
        fill(app, temperatures="0.1 to 1 in 5 log", replicas="0", sweeps="100")
        await until_shown(pilot, "run.replicas must be")
        await pilot.press("enter")
        assert queue.jobs() == []

        fill(app, replicas="4", vary="run.flip=[relabel,reply]")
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


async def test_the_open_app_replaces_a_dead_worker(queue, server, capsys, tmp_path):
    server.open.clear()
    command(capsys, "queue", "add", preset_file(tmp_path, TOY))
    wait_for(lambda: server.requests)
    async with app_on("demo", paused=True).run_test() as pilot:
        workers_of(queue)[0].kill()
        server.open.set()
        await until_shown(pilot, "Queue 1 done")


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


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("situation", ["empty", "running", "failed", "form"])
def test_snapshot(snap_compare, idle_queue, server, monkeypatch, tmp_path, situation, size):
    card = [Card("NVIDIA RTX 5090", (19 * 10**9, 34 * 10**9), 87)] * (situation != "empty")
    monkeypatch.setattr("llm_lattice_tui.jobs.gpu.cards", lambda: card)
    monkeypatch.setattr("llm_lattice_tui.kinds.lattice.run._update_seconds", lambda _: 1e-9)
    on_gpu = {"running": 6 * 10**9, "failed": 4 * 10**9}.get(situation, 0)
    server.loaded = [{"model": "llama3.1:8b", "size": 6 * 10**9, "size_vram": on_gpu}]
    awaited = {
        "empty": "No sweeps",
        "running": "L=8 L=12",
        "failed": "fills in",
        "form": "in 1 job",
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
        if situation == "form":
            await pilot.press("a")
            pilot.app.screen.query_one("#models").cursor_blink = False
        await until_shown(pilot, awaited[situation])

    assert snap_compare(app_on("demo", paused=True), terminal_size=size, run_before=play)
