"""All that version 0.1 stored opens whole, reports the same numbers, and grows."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from fake_server import CHECKS
from helpers import assert_holds, command, without_withheld

import llm_lattice_tui
from llm_lattice_tui import load, run
from llm_lattice_tui.llm.journal import journal_line
from llm_lattice_tui.preset.loading import load_variants
from llm_lattice_tui.study.plan import Setup, plans_of

FIXTURES = Path(__file__).parents[1] / "format-1"
# What 0.1 printed for `report --json`, by folder.
REPORTS = json.loads((FIXTURES / "reports.json").read_text())
# The keys whose values 0.1 had wrong. τ came from windows too short to give it.
CORRECTED = {".points.tau", ".points.tau_err"}
# The errors of a fit left out the jitter of log-probabilities.
JITTERED = {f".couplings.{name}_err" for name in ("J", "h", "J_literal", "h_literal")}
JITTERED.add(".conclusion.field_over_coupling_err")
# These agents show no sign of following, and so have no critical size.
SIZES = {".critical_size.by_force.upper", ".critical_size.by_time.lower"}
# The errors of a group's times left out the interpolation of its curve.
INTERPOLATED = {
    f".points.{name}_err"
    for name in ("consensus_fraction", "consensus_time", "log10_consensus_time_exact")
}
ALSO = {
    "checked": JITTERED,
    "measured": JITTERED,
    "recorded": JITTERED,
    "measured-group": SIZES | INTERPOLATED,
}
# The codes of the warnings that came with those corrections.
NEW_WARNINGS = {"no-tau"}


def copy_of(name, tmp_path):
    source = FIXTURES / name if name == "stopped" else FIXTURES / "results" / name
    return shutil.copytree(source, tmp_path / name)


@pytest.fixture
def same_model(server):
    """A stand-in that says it has the weights and the template that the fixtures were made with."""
    manifest = json.loads((FIXTURES / "stopped/study.json").read_text())
    server.models = {"smollm2-1.7b:latest": manifest["digest"]}
    server.about["/api/show"] = {key: manifest[key] for key in ("template", "parameters")}
    return server


@pytest.mark.parametrize("name", REPORTS)
def test_a_folder_reports_what_it_did(name, tmp_path, capsys):
    (report,) = command(capsys, "report", copy_of(name, tmp_path), "--json").json["studies"]
    report["warnings"] = [each for each in report["warnings"] if each["code"] not in NEW_WARNINGS]
    assert_holds(report, without_withheld(REPORTS[name]), CORRECTED | ALSO.get(name, set()))


@pytest.mark.slow(after=5)
@pytest.mark.parametrize("name", REPORTS)
def test_a_folder_grows_and_nothing_is_mended(name, tmp_path, capsys, same_model):
    folder = copy_of(name, tmp_path)
    batches = {file: file.read_bytes() for file in folder.glob("*/*.parquet")}
    earlier = load(folder)
    earlier_runs = earlier.runs
    ran = command(capsys, "run", folder, "--set", "run.replicas=3", "--out", folder)
    assert ran.status == 0, ran.err
    assert "Mended" not in ran.out + ran.err
    assert {file: file.read_bytes() for file in batches} == batches
    grown = load(folder)
    assert grown.runs["replica"].unique().sort().to_list() == [0, 1, 2]
    assert grown.runs.join(earlier_runs, on="replica", how="semi").equals(earlier_runs)
    manifest = json.loads((folder / "study.json").read_text())
    assert (manifest["format"], manifest["made_in_format"]) == (3, 1)
    assert len(pl.read_parquet(folder / "runs/*.parquet")) == len(grown.runs)
    if earlier.mode != "live":
        assert not same_model.requests


def test_a_live_study_continues_in_the_middle_of_a_run(tmp_path, same_model):
    folder = copy_of("stopped", tmp_path)
    paid = [
        json.loads(line[9:]) for line in (folder / ".journal/2-2.0-1").read_text().split("\n")[1:]
    ]
    study = run(folder, out=folder)
    assert (study.status, study.calls) == ("done", 48 + len(same_model.requests))
    second = pl.col("replica") == 1
    counts = study.counts.filter(second)
    replies = counts["n"].sum() + counts["n_invalid"].sum()
    assert 0 < len(same_model.requests) == replies - len(paid) + CHECKS
    assert study.updates.filter(second)["reply"][0] in [text for _, text, *_ in paid]


def test_default_folders_keep_their_names(home):
    for name, folder in json.loads((FIXTURES / "default-folders.json").read_text()).items():
        plan = plans_of(load_variants(name), None, Setup())[0]
        assert plan.path == home / "results" / folder


# What a later version would change to add a preset key, a column and a table.
LATER = [
    (
        "preset/prompt.py",
        '    system: str = ""\n',
        '    system: str = ""\n    tone: str = "calm"\n',
    ),
    (
        "kinds/lattice/tables.py",
        "{1: FORMAT_1}",
        '{1: FORMAT_1, 3: FORMAT_1 | {"runs": FORMAT_1["runs"] | {"x": pl.Int8}, "notes": RUN}}',
    ),
]
LATER_TEST = """
def test_later(tmp_path):
    old = load(copy_of("recorded", tmp_path))
    assert old.runs["x"].null_count() == 4
    assert Folder(old.path).read("notes").is_empty()
    new = run(old.path, set={"prompt.tone": "loud"}, out=tmp_path / "new").path
    assert "x" in pl.read_parquet(new / "runs/*.parquet")

from llm_lattice_tui.study.folder import Folder
"""


@pytest.mark.slow
def test_a_later_key_column_and_table_leave_the_fixtures_whole(tmp_path):
    package = shutil.copytree(Path(llm_lattice_tui.__file__).parent, tmp_path / "llm_lattice_tui")
    for name, old, new in LATER:
        text = (package / name).read_text()
        assert text.count(old) == 1, name
        (package / name).write_text(text.replace(old, new))
    tests = shutil.copytree(
        FIXTURES.parent, tmp_path / "tests", ignore=shutil.ignore_patterns("__*")
    )
    this = tests / "study" / Path(__file__).name
    this.write_text(this.read_text() + LATER_TEST)
    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", this, "-k", "not a_later_key"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [tmp_path, tests]))},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout


def test_a_reply_that_is_now_read_differently_keeps_its_run_and_is_named(
    tmp_path, capsys, same_model
):
    folder = copy_of("stopped", tmp_path)
    journal = folder / ".journal/2-2.0-1"
    entries = [json.loads(line[9:]) for line in journal.read_text().split("\n")[1:]]
    changed = next(entry for entry in entries if entry[1].lower().strip(".") == "no")
    changed[1] = "No idea."
    journal.write_bytes(b"".join(journal_line(json.dumps(entry).encode()) for entry in entries))
    ran = command(capsys, "run", folder, "--out", folder)
    assert "now read differently" in ran.err + ran.out
    study = load(folder)
    assert study.status == "done"
    assert study.updates.filter(reply="No idea.")["after"].to_list() == [1]  # "no", flipped
