"""What a release promises: stored files open whole, and the public surface stays."""

import dataclasses
import hashlib
import inspect
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
import typer
from helpers import command, preset_file, wait_for

import llm_lattice_tui
from llm_lattice_tui import cli, errors, fit, load, probe, run
from llm_lattice_tui.agents.rules import RULES
from llm_lattice_tui.app.settings import read_settings
from llm_lattice_tui.base import paths
from llm_lattice_tui.crowd.verdict import VERDICTS
from llm_lattice_tui.preset.errors import known_keys
from llm_lattice_tui.preset.grid import TemperatureRange
from llm_lattice_tui.preset.loading import bundled_presets, load_preset, pages_of
from llm_lattice_tui.study.tables import LAYOUTS

HERE = Path(__file__).parent


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(HERE / "format-1", tmp_path / "stored")


def contents(folder):
    return {f: hashlib.sha256(f.read_bytes()).digest() for f in folder.rglob("*") if f.is_file()}


@pytest.mark.parametrize(
    ("name", "mode", "rows"),
    [
        ("measured", "logprobs", 360),
        ("sampled", "sampled", 0),
        ("live", "live", 16),
        ("group", None, 0),
    ],
)
def test_a_results_folder_opens_whole_and_unchanged(stored, capsys, name, mode, rows):
    folder = stored / "results" / name
    before, study = contents(folder), load(folder)
    assert (study.name, study.mode, study.status, len(study.updates)) == (name, mode, "done", rows)
    for table in ("runs", "series", "counts", "updates", "policy"):
        plain = pl.read_parquet(folder / table / "*.parquet")
        assert (
            getattr(study, table).select(plain.columns).sort(pl.all()).equals(plain.sort(pl.all()))
        )
    key = "consensus_time" if name == "group" else "abs_m"
    assert study.points[key].to_list() == pytest.approx([study.runs[key].mean()])
    assert command(capsys, "report", folder).status == 0
    assert contents(folder) == before


def test_a_stored_study_goes_on_and_is_replayed(stored, tmp_path):
    group, measured = stored / "results/group", stored / "results/measured"
    earlier = load(group).runs
    assert run(group, set={"run.replicas": 3}, out=group).runs[:2].equals(earlier)
    replayed = run(measured, set={"agent.recording": measured / "recording.json"})
    assert replayed.policy["p_up"].to_list() == pytest.approx(load(measured).policy["p_up"])


def test_a_recording_and_a_preset(stored):
    table = probe(stored / "recording.json", temperatures=0.5).temperatures["table"][0]
    assert table[0] == pytest.approx(0.308, abs=0.001)
    assert [(s.name, len(s.runs)) for s in run(stored / "preset.toml")] == [
        ("first flip=reply", 12),
        ("first flip=relabel", 12),
    ]
    assert pages_of(load_preset(stored / "preset.toml"), "")[0].view.temperature == 1


def test_a_queue_and_settings(stored, queue, capsys, tmp_path):
    queue.folder.mkdir(parents=True)
    shutil.copy(stored / "settings.json", paths.settings_file())
    assert read_settings().theme == "light"
    with (
        closing(sqlite3.connect(shutil.copy(stored / "queue.sqlite", queue.database))) as jobs,
        jobs,
    ):
        jobs.execute("UPDATE jobs SET out = ? || out", [str(tmp_path)])
    listed = command(capsys, "queue", "list", "--json").json["jobs"]
    assert {job["id"]: job["state"] for job in listed} == {1: "paused", 2: "failed", 3: "done"}
    queue.change("resume")
    queue.change("retry")
    wait_for(lambda: not any(job.active for job in queue.jobs()))
    assert [len(study.runs) for study in load(tmp_path / "data/results")] == [2, 2]


@pytest.mark.slow
def test_a_newer_format_is_refused_with_advice(stored, queue, capsys):
    for file in (stored / "recording.json", stored / "results/group/study.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    queue.folder.mkdir(parents=True)
    with closing(sqlite3.connect(queue.database)) as jobs:
        jobs.execute("PRAGMA user_version = 2")
    group = stored / "results/group"
    for words in (
        ["probe", stored / "recording.json"],
        ["report", group],
        ["run", group, "--out", group],
        ["queue", "list"],
    ):
        assert "upgrade llm-lattice" in command(capsys, *words).err, words


def flags(group, prefix="llm-lattice"):
    yield f"command {prefix}"
    for parameter in group.params:
        names = parameter.opts if parameter.param_type_name == "option" else ["ARGUMENT"]
        yield from (f"command {prefix} {name}" for name in names)
    for name, inner in getattr(group, "commands", {}).items():
        yield from flags(inner, f"{prefix} {name}")


def python_names(stored):
    results = [load(stored / "results/live"), fit(stored / "results/live"), probe(preset="demo")]
    for result in results:
        names = (name for name in dir(result) if not name.startswith("_"))
        yield from (f"python {type(result).__name__}.{name}" for name in names)
    shown = [each.name for each in dataclasses.fields(llm_lattice_tui.View) if each.repr]
    yield from (f"python View.{name}" for name in shown if hasattr(llm_lattice_tui.View(), name))
    for name in set(llm_lattice_tui.__all__) - {"View"}:
        for each in inspect.signature(getattr(llm_lattice_tui, name)).parameters.values():
            default = "" if each.default is each.empty else f"={each.default!r}"
            yield f"python {name}({'*, ' * (each.kind == each.KEYWORD_ONLY)}{each.name}{default})"
    assert issubclass(errors.InputError, errors.LatticeError)
    assert issubclass(errors.FunctionFailed, errors.LatticeError)


def json_keys(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            if key != "recall":  # whose keys are the user's classes
                yield from json_keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from json_keys(inner, path)


def documents(stored, capsys, folder):
    (folder / "curves.csv").write_text("model,size,m,p\na,9,-1,0.1\na,9,0,0.5\na,9,1,0.8\n")
    (folder / "scores.csv").write_text("model,mmlu\na,0.5\n")
    votes = [f"{q},{r},A,{'AB'[q % 2]},{'AAB'[q % 3]}\n" for q in range(24) for r in (0, 1)]
    (folder / "votes.csv").write_text("question,round,gold,x,y\n" + "".join(votes))
    toy = {"model": "toy", "mode": "logprobs", "samples": 8}
    group = preset_file(folder, toy, group={}, name="group")
    checks = ["--audit", "--verify", 8, "-T", 1]
    (quiz := folder / "quiz.csv").write_text("question,A,B,answer\n1?,yes,no,A\n2?,yes,no,B\n")
    members = 'member=[{name = "a"}, {name = "b"}]'
    two_designs = ["--size", 2, "-T", 0, "--set", members, "--vary", "committee.rounds=[0,1]"]
    for name, words in [
        ("report", ["report", stored / "results"]),
        ("run", ["run", group]),
        ("run", ["run", preset_file(folder, toy)]),
        ("dry-run", ["run", "quick", "--dry-run"]),
        ("fit", ["fit", stored / "results/measured"]),
        ("fit", ["fit", folder / "curves.csv", "--scores", folder / "scores.csv"]),
        ("fit", ["fit", folder / "votes.csv"]),
        ("network", ["run", "potts", "--set", "run.sweeps=20", "--set", "network.sizes=[4]"]),
        ("committee", ["committee", quiz, "--model", "toy", *two_designs]),
        ("probe", ["probe", "--preset", folder / "test.toml", *checks]),
        ("probe", ["probe", "--preset", group, *checks]),
        ("probe-dry-run", ["probe", "toy", "--dry-run"]),
        ("tune", ["tune", "toy", "--max-calls", 80, "--out", folder / "tuned.toml"]),
        ("queue", ["queue", "add", "quick"]),
        ("presets", ["presets"]),
        ("doctor", ["doctor"]),
    ]:
        yield from json_keys(command(capsys, *words, "--json").json, f"json {name}")


def shown_in_the_manual(surface):
    """The lines whose last name stands in the manual's code, or has an ending that it explains."""
    pages = [HERE.parent / "README.md", *HERE.parent.glob("docs/*/*.md")]
    code = re.findall(r"```.*?```|`[^`]+`", "".join(p.read_text() for p in pages), re.DOTALL)
    words = {*re.findall(r"[\w-]+", " ".join(code)), *re.findall(r"\w+", " ".join(code))}

    def name(line):
        if line.startswith("column"):
            line = line.split()[2]
        last = re.findall(r"[\w-]+", line.removesuffix(" ARGUMENT").partition("=")[0])[-1]
        return re.sub(r"_(err|max|lower|upper|calls)$", "", last)

    return {line for line in surface if name(line) in words}


@pytest.mark.slow
def test_the_public_surface_is_the_pinned_one(stored, server, idle_queue, capsys, tmp_path):
    preset_keys = [*known_keys(), "vary", *known_keys(TemperatureRange, "run.temperatures.")]
    surface = {
        *flags(typer.main.get_command(cli.app)),
        *python_names(stored),
        *documents(stored, capsys, tmp_path),
        *(f"key {key}" for key in preset_keys),
        *(f"preset {name}" for name in bundled_presets()),
        *(f"rule {name}" for name in RULES),
        *(f"verdict {name}" for name in VERDICTS),
        *(
            f"column {system} {table}.{column} {kind}"
            for system, layout in LAYOUTS.items()
            for table, columns in layout.SCHEMAS[max(layout.SCHEMAS)].items()
            for column, kind in columns.items()
        ),
    }
    pinned = set((HERE / "surface.txt").read_text().splitlines())
    assert not pinned - surface, "a release promised these"
    unpinned = shown_in_the_manual(surface) - pinned
    assert not unpinned, "add to surface.txt:\n" + "\n".join(sorted(unpinned))
