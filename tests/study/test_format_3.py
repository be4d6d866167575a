"""All that version 0.3 stored opens whole, reports the same numbers, and goes on."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from helpers import assert_holds, assert_same_rows, command, wait_for
from polars.testing import assert_frame_equal

from llm_lattice_tui import fit, load, run

FIXTURES = Path(__file__).parents[1] / "format-3"
# What 0.3 printed for `report --json`, by folder.
REPORTS = json.loads((FIXTURES / "reports.json").read_text())
# These were made with the stand-in server, and the cache has their replies.
CACHED = ["lattice", "group", "network", "committee", "game"]
TABLES = {"runs", "series", "counts", "updates", "policy", "answers"}


def copy_of(name, tmp_path):
    return shutil.copytree(FIXTURES / "results" / name, tmp_path / name)


@pytest.mark.slow
@pytest.mark.parametrize("name", REPORTS)
def test_a_folder_opens_whole_and_reports_what_it_did(name, tmp_path, capsys):
    folder = copy_of(name, tmp_path)
    assert json.loads((folder / "study.json").read_text())["format"] == 3
    (report,) = command(capsys, "report", folder, "--json").json["studies"]
    assert_holds(report, REPORTS[name])
    study = load(folder)
    for table in {file.parent.name for file in folder.glob("*/*.parquet")} & TABLES:
        stored = pl.read_parquet(folder / table / "*.parquet")
        opened = getattr(study, table).select(stored.columns)
        assert_frame_equal(opened, stored, check_row_order=False)


@pytest.mark.slow(after=3)
@pytest.mark.parametrize("name", CACHED)
def test_a_folder_goes_on_without_the_cache_or_a_call(name, tmp_path, capsys, server):
    folder = copy_of(name, tmp_path)
    batches = {file: file.read_bytes() for file in folder.glob("*/*.parquet")}
    # As after a kill: the replies are recorded, but the runs did not reach the disk.
    lost = copy_of(name, tmp_path / "lost")
    shutil.rmtree(lost / "runs")
    assert_same_rows(run(lost, out=lost).path, folder, exactly=False)
    ran = command(capsys, "run", folder, "--out", folder)
    assert (ran.status, "Mended" in ran.err, server.requests) == (0, False, []), ran.err
    assert {file: file.read_bytes() for file in batches} == batches


@pytest.mark.slow(after=4)
@pytest.mark.parametrize("name", CACHED)
def test_the_cache_answers_without_a_call(name, tmp_path, home, server):
    shutil.copytree(FIXTURES / "cache", home / "cache")
    folder = copy_of(name, tmp_path)
    assert_same_rows(run(folder, out=tmp_path / "again").path, folder, exactly=False)
    assert not server.requests


def test_a_function_is_called_only_for_new_runs(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(shutil.copy(FIXTURES / "mine.py", tmp_path)).parent)
    folder = copy_of("function", tmp_path)
    earlier = load(folder).updates
    study = run(folder, set={"run.replicas": 3}, out=folder)
    assert study.updates.filter(pl.col("replica") < 2).equals(earlier)
    assert study.calls == len(study.updates) == 3 * 2 * 16


def test_a_stopped_study_continues_from_the_replies_that_it_paid_for(tmp_path, server):
    folder = copy_of("stopped", tmp_path)
    paid = load(folder).calls
    server.reply = lambda *_: "yes"
    study = run(folder, out=folder)
    assert (study.status, study.calls) == ("done", paid + len(server.requests))
    assert 0 < len(server.requests) == len(study.updates) - paid < paid


def test_a_recording_of_a_log_plays_as_one_that_is_saved_today(tmp_path):
    def played(recording):
        game = {"sizes": [4], "tipping": False}
        return run({"name": "game", "agent": {"recording": str(recording)}, "game": game})

    fit(FIXTURES / "play.csv", memory=1, save=tmp_path / "today.json")
    stored, today = played(FIXTURES / "recording.json"), played(tmp_path / "today.json")
    assert stored.source == "recording from the log play.csv"
    assert_same_rows(stored.path, today.path)


def test_a_queued_network_has_its_graph(queue, tmp_path):
    shutil.copytree(FIXTURES / "queue", queue.folder)
    with closing(sqlite3.connect(queue.database)) as jobs, jobs:
        jobs.execute("UPDATE jobs SET out = ? || out", [str(tmp_path)])
    queue.change("resume")
    wait_for(lambda: not queue.jobs()[0].active)
    assert load(queue.jobs()[0].out).points["agents"].to_list() == [4]
