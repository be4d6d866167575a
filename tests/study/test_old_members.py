"""A scan, a sampled network and mixed members, as version 0.2 stored them from a toy model."""

import json
import shutil
from pathlib import Path

import fake_committee
import fake_network
import pytest
from helpers import assert_holds, assert_same_rows, command, without_withheld

from llm_lattice_tui import load, run
from llm_lattice_tui.kinds.committee.spending import Cost
from llm_lattice_tui.kinds.committee.tables import COSTED

FIXTURES = Path(__file__).parents[1] / "format-2-members"
# The columns of `runs` and `answers` that 0.2 lacked, and a replay works out.
NOT_STORED = ["early_stop", *Cost._fields, *(c for arm in COSTED for c in Cost().columns(arm))]
# Nor had it the repeats under a server's jitter.
JITTERED = ["shifted"]
NOT_STORED += JITTERED
# What 0.2 printed for `report --json`, by folder.
REPORTS = json.loads((FIXTURES / "reports.json").read_text())
CROWDS = [name for name in REPORTS if name != "mixed-committee"]
# What 0.2 got wrong, and a report works out again.
CORRECTED = {
    ".warnings",
    *(f".couplings.{name}_err" for name in ("J", "h", "J_literal", "h_literal")),
    *(
        f".committees{whose}.{name}{ending}"
        for whose in ("", ".members")
        for name in ("gives_in", "is_corrected", "questions_needed")
        for ending in ("", "_err")
    ),
}


@pytest.fixture
def stored(tmp_path, home):
    shutil.copytree(FIXTURES / "cache", home / "cache")
    return shutil.copytree(FIXTURES / "results", tmp_path / "stored")


@pytest.mark.slow
@pytest.mark.parametrize("name", REPORTS)
def test_a_folder_reports_what_it_did(stored, capsys, name):
    (report,) = command(capsys, "report", stored / name, "--json").json["studies"]
    assert_holds(report, without_withheld(REPORTS[name]), CORRECTED)


def test_the_scan_is_still_one(stored, capsys):
    (scan,) = command(capsys, "report", stored / "scan", "--json").json["scans"]
    assert scan["values"] == [-0.5, 0.5]


@pytest.mark.slow(after=3)
@pytest.mark.parametrize("name", CROWDS)
def test_a_crowd_grows_and_is_made_again_without_a_call(server, stored, tmp_path, name):
    if "network" in name:
        fake_network.install(server)
    folder = stored / name
    assert_same_rows(
        run(folder, out=tmp_path / "again").path, folder, exactly=False, without=JITTERED
    )
    grown = run(folder, set={"run.replicas": 3}, out=folder)
    assert (len(grown.runs), server.requests) == (3, [])


def test_a_committee_grows_and_keeps_its_sittings(server, stored):
    fake_committee.install(server, fake_committee.varied_odds, coupling=0.2)
    folder = stored / "mixed-committee"
    before = load(folder).answers
    grown = run(folder, set={"run.replicas": 3}, out=folder)
    assert grown.answers.filter(grown.answers["replica"] < 2).equals(before)
    assert grown.answers["replica"].max() == 2


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("name", [name for name in REPORTS if "scan" not in name])
def test_a_recording_replays_its_study(stored, name):
    folder = stored / name
    replayed = run(folder, set={"agent.recording": folder / "recording.json"})
    assert_same_rows(replayed.path, folder, exactly=False, without=NOT_STORED)
