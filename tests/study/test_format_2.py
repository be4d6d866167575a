"""All that version 0.2 stored opens whole, reports the same numbers, and goes on."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from helpers import assert_holds, assert_same_rows, command, wait_for, without_withheld

from llm_lattice_tui import load, run
from llm_lattice_tui.kinds.committee.spending import Cost
from llm_lattice_tui.kinds.committee.tables import COSTED

FIXTURES = Path(__file__).parents[1] / "format-2"
# The columns of `runs` and `answers` that 0.2 lacked, and a replay works out.
NOT_STORED = ["early_stop", *Cost._fields, *(c for arm in COSTED for c in Cost().columns(arm))]
# Nor had it the repeats under a server's jitter.
JITTERED = ["shifted"]
NOT_STORED += JITTERED
# What 0.2 printed for `report --json`, by folder.
REPORTS = json.loads((FIXTURES / "reports.json").read_text())
CACHED = ["committee", "network"]
# What 0.2 got wrong of a committee, and a report works out again.
CORRECTED = [
    f".committees.{name}{ending}"
    for name in ("gives_in", "is_corrected", "questions_needed")
    for ending in ("", "_err")
] + [".warnings.message"]


def copy_of(name, tmp_path):
    return shutil.copytree(FIXTURES / "results" / name, tmp_path / name)


@pytest.fixture
def same_model(server):
    """A stand-in that says it has the weights and the template that the fixtures were made with."""
    manifest = json.loads((FIXTURES / "results/committee/study.json").read_text())
    server.models = {"smollm2-1.7b:latest": manifest["digest"]}
    server.about["/api/show"] = {key: manifest[key] for key in ("template", "parameters")}
    server.reply = lambda prompt, _: "A" if "\nA. " in prompt else "red"
    return server


@pytest.mark.parametrize("name", REPORTS)
def test_a_folder_reports_what_it_did(name, tmp_path, capsys):
    folder = copy_of(name, tmp_path)
    assert json.loads((folder / "study.json").read_text())["format"] == 2
    (report,) = command(capsys, "report", folder, "--json").json["studies"]
    assert_holds(report, without_withheld(REPORTS[name]), CORRECTED)


@pytest.mark.slow(after=3)
@pytest.mark.parametrize("name", [name for name in REPORTS if name not in CACHED])
def test_a_folder_grows_and_nothing_is_mended(name, tmp_path, capsys, same_model):
    folder = copy_of(name, tmp_path)
    batches = {file: file.read_bytes() for file in folder.glob("*/*.parquet")}
    ran = command(capsys, "run", folder, "--set", "run.replicas=3", "--out", folder)
    assert (ran.status, "Mended" in ran.err) == (0, False), ran.err
    assert {file: file.read_bytes() for file in batches} == batches
    assert load(folder).runs["replica"].unique().sort().to_list() == [0, 1, 2]


@pytest.mark.parametrize("name", [*CACHED, "reasons", "live-network"])
def test_a_recording_replays_its_study(name, tmp_path):
    folder = copy_of(name, tmp_path)
    replayed = run(folder, set={"agent.recording": folder / "recording.json"})
    assert_same_rows(replayed.path, folder, exactly=False, without=NOT_STORED)


def test_the_cache_answers_without_a_call(tmp_path, home, same_model):
    shutil.copytree(FIXTURES / "cache", home / "cache")
    folder = copy_of("network", tmp_path)
    assert_same_rows(
        run(folder, out=tmp_path / "again").path, folder, exactly=False, without=JITTERED
    )
    assert not same_model.requests


def test_a_committee_pays_only_for_the_live_replies_that_the_cache_lacks(
    tmp_path, home, same_model
):
    shutil.copytree(FIXTURES / "cache", home / "cache")
    folder = copy_of("committee", tmp_path)
    held = json.loads((folder / "recording.json").read_text())["members"]["agent"]["replies"]
    again = run(folder, out=tmp_path / "again").path
    used = json.loads((again / "recording.json").read_text())["members"][0]["replies"]
    assert len(same_model.requests) == len(used.keys() - held.keys()) < len(used)


def test_a_stopped_study_continues_from_the_replies_that_it_paid_for(tmp_path, same_model):
    folder = copy_of("stopped", tmp_path)
    paid = load(folder).calls
    study = run(folder, out=folder)
    assert (study.status, study.calls) == ("done", paid + len(same_model.requests))
    assert paid > 0
    assert len(same_model.requests) == len(study.updates) - paid
    assert not study.updates.filter(pl.col("reply") != "red").is_empty()


def test_a_queued_network_has_its_graph(queue, tmp_path):
    queue.folder.mkdir(parents=True)
    shutil.copytree(FIXTURES / "queue", queue.folder, dirs_exist_ok=True)
    with closing(sqlite3.connect(queue.database)) as jobs, jobs:
        jobs.execute("UPDATE jobs SET out = ? || out", [str(tmp_path)])
    queue.change("resume")
    wait_for(lambda: not queue.jobs()[0].active)
    assert load(queue.jobs()[0].out).points["agents"].to_list() == [4]
