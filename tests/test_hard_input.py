"""Input past the limits, files as people type them, and names that must stay text."""

import csv
import json
import os
import re
import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import COMMAND, TOY, command, preset, study

import llm_lattice_tui
from llm_lattice_tui import fit
from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.jobs.database import Task, transaction
from llm_lattice_tui.kinds.group.scores import read_scores
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.preset.overrides import parse_overrides
from llm_lattice_tui.preset.toml_text import read_toml
from llm_lattice_tui.preset.vary import combinations, parse_vary
from llm_lattice_tui.report.document import Chapter, Document
from llm_lattice_tui.report.plot import Axis, Curve, Plot
from llm_lattice_tui.report.render.figures import render, write_figures
from llm_lattice_tui.study.plan import Plan, Setup
from llm_lattice_tui.study.sources import read_recording

READERS = [load_preset, read_recording, read_scores, fit]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="mine.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("read", READERS)
def test_a_huge_file_a_device_and_an_idle_pipe_are_refused_unread(tmp_path, read):
    with (tmp_path / "huge").open("w") as file:
        file.truncate(2**33 + 1)  # sparse
    os.mkfifo(tmp_path / "pipe")
    for path, message in (("huge", "larger than the limit"), ("pipe", "pipe"), (os.devnull, "dev")):
        with pytest.raises(InputError, match=f"{path}: .*{message}"):
            read(tmp_path / path)


def test_a_preset_may_come_through_a_pipe_that_ends():
    def through(data):
        source, sink = os.pipe()
        writer = threading.Thread(target=lambda: (os.write(sink, data), os.close(sink)))
        writer.start()
        try:
            return read_toml(Path(f"/dev/fd/{source}"), "pipe")
        finally:
            writer.join()
            os.close(source)

    assert through(b"seed = 3") == {"seed": 3}
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        through(b"#" * (2**20 + 1))


PAST_A_LIMIT = {
    "line 2: longer than the limit of 16 MiB": lambda: "k,after\n2," + "1" * 2**24,
    "line 2: after .* limit of 1,000 characters": lambda: "k,after\n2," + "1" * 1001,
    "a header may have 10,000 columns": lambda: "k,after" + ",x" * 10**4,
    "most rows lack most": lambda: "k,after" + ",x" * 200 + "\n" * 10**5 + "2,1",
    "line 1: .* nested deeper": lambda: '{"k": ' + "[" * 10**5,
    "n adds up": lambda: "k,n,n_up\n" + "2,1e15,1\n" * 10**4,
    "counts add up": lambda: "m,n_up,n_down\n" + "0,1e15,1\n" * 10**4,
    "limit of 1,000,000 rows": lambda: "m,p\n" + "0,1\n" * (10**6 + 1),
    "line 2: size .* units or thousands": lambda: 'm,p,size\n0,1,"2,000"\n0,1,50',
}


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_a_table_past_a_limit(saved, message):
    with pytest.raises(InputError, match=f"mine.txt.*{message}"):
        fit(saved(PAST_A_LIMIT[message]()))


def test_tables_as_people_save_them(saved, tmp_path):
    curve = "```csv\nmodel;size;m;p\n\x1b[32ma\x1b[0m;2,500;－０．５;20%\na\0;2 500;0,5;0,8\n```\n"
    assert fit(saved(curve)).majority_force.select("size", "beta").rows() == [
        (2500, pytest.approx(2 * np.arctanh(0.6)))
    ]
    long_reply = 'k,after,reply\n2,1,"' + "so\n" * 10**5 + '"\n0,1,yes'
    assert fit(saved(long_reply)).couplings["updates"].to_list() == [2]
    pl.DataFrame({"m": [[0.5]], "p": [1.0]}).write_parquet(tmp_path / "lists.parquet")
    with pytest.raises(InputError, match=r"lists\.parquet: cannot be read as a table"):
        fit(tmp_path / "lists.parquet")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,200", "950.5"], [1200, 950.5]),
        (["1.200", "950,5"], [1200, 950.5]),
        (["1,234.5", "1.234,5"], [1234.5, 1234.5]),
        (["1.250", "0.5"], [1.25, 0.5]),
        (["8B", "1.5 B", "135M"], [8e9, 1.5e9, 135e6]),
        (["86.4%", "79.5"], [86.4, 79.5]),
        (["86.4%", "0.795"], "line 3: .* may be a share"),
        (["1.250", "3"], "line 2: .* units or thousands"),
    ],
)
def test_a_column_of_scores(saved, cells, values):
    path = saved("model;x\n" + "".join(f"m{n};{cell}\n" for n, cell in enumerate(cells)))
    if isinstance(values, str):
        with pytest.raises(InputError, match=values):
            read_scores(path)
    else:
        assert list(read_scores(path).columns["x"].values()) == values


@pytest.mark.parametrize("name", ["Total", "TOTAL:", "Grand total", "**Average**", "mean"])
def test_a_row_that_sums_up_the_scores_is_not_a_model(saved, name):
    scores = read_scores(saved(f"model,x\ntotal-7b,0.5\nb,0.7\n{name},#DIV/0!\n"))
    assert scores.columns == {"x": {"total_7b": 0.5, "b": 0.7}}
    assert scores.left_out == {name: "not a model"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model = “llama”", "straight quotes"),
        ("seed =\u00a01", "no-break"),
        ("field = −0.5", "minus sign"),
        ('recording = "C:\\Users\\me"', "single quotes"),
        ("think = False", "lower case"),
        ("seed: 1", "KEY = VALUE"),
        ("sweeps = 10,000", "thousands"),
        ("burn_in = 0,7", "decimals with a point"),
        ("burn_in = .7", "digit on both sides"),
        ("burn_in = 70%", "a share"),
        ("sizes = 8, 16", "square brackets"),
        ("flip = reply", "in quotes"),
        ("name = 2", "twice"),
        ("temperatures = [0,5, 1,2]", "may hold decimal commas"),
        ("sizes = [50, 2,500]", "thousands separators"),
        ("a = " + "[" * 60 + "]" * 60, "nested deeper"),
        ("a." * 10**5 + "a = 1", "nested deeper"),
        ("seed = " + "9" * 5000, "digits"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_slip_in_toml_is_named(saved, line, message):
    with pytest.raises(InputError, match=f"^mine: .*{message}"):
        read_toml(saved(f"name = 1\n{line}\n"), "mine")


def test_toml_from_a_chat_and_a_tight_list(saved):
    text = "```toml\nsizes = [8,16, 32]\ntemperatures = [1,2]\n```\n"
    assert read_toml(saved(text), "") == {"sizes": [8, 16, 32], "temperatures": [1, 2]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prompt.labels=[“k”, “z”]", "straight quotes"),
        ("prompt.system=“Be brief”", "straight quotes"),
        ("run.temperatures=[0,5, 1,2]", "decimal commas"),
        ("run.burn_in=0,7", "decimals with a point"),
        ("name=caf\udce9", "not UTF-8"),
        ("a." * 2000 + "a=1", "nested deeper"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_slip_in_set_is_named(text, message):
    with pytest.raises(InputError, match=f"--set.*{message}"):
        load_preset("ising", parse_overrides([text]))


def test_varied_names_stay_as_typed_and_fit_a_folder():
    assert parse_vary(["agent.model=[3.10, true,]"]) == {"agent.model": ["3.10", "true"]}
    names = combinations({key: ["語" * 30 + "a", "語" * 30 + "b"] for key in "abcd"})
    assert len(names) == 16
    assert max(len(name.encode()) for name in names) < 255


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data["measured"][0]["decisions"][0][0][0].__setitem__(1, 2.5), "0.0.1 must"),
        (lambda data: data["measured"].append(data["measured"][0]), "a size twice"),
        (lambda data: data.update(agent=json.loads("[" * 60 + "]" * 60)), "nested deeper"),
    ],
)
def test_a_recording_that_was_edited(saved, change, message):
    data = json.loads(read_recording("smollm2-1.7b").to_json())
    change(data["members"][0])
    with pytest.raises(InputError, match=r"mine\.txt: damaged.*(checksum|nested deeper)"):
        read_recording(saved(json.dumps(data)))
    del data["checksum"]
    with pytest.raises(InputError, match=message):
        read_recording(saved(json.dumps(data)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sizes": range(99_000, 99_300), "group": {}}, "group.sizes added up"),
        ({"sizes": [10**5], "group": {}, "prompt": {"item": "{label}" * 99}}, "a prompt that"),
        ({"agent": TOY | {"samples": 10**6}}, "16,000,000 replies"),
        ({"prompt": {"labels": ["y" * 201, "n"]}}, "a label is over"),
        ({"prompt": {"answer_pattern": "(a{9999}){9999}"}}, "100,000 repeats"),
    ],
)
def test_a_study_past_a_limit_is_refused_before_any_work(home, keys, message):
    with pytest.raises(InputError, match=message):
        Plan.of(preset(**{"agent": TOY} | keys), None, Setup())
    assert not home.exists()


def test_a_folder_cannot_grow_past_the_limits():
    out = study({"rule": "ising"}, [2], [1, 2], replicas=1).path
    with pytest.raises(InputError, match="3 temperatures and 3,000,000 runs"):
        Plan.of(preset({"rule": "ising"}, [2], [3], replicas=10**6), out, Setup())


def test_no_pattern_or_label_reads_a_long_reply_for_ever(monkeypatch):
    reader = Reader(["not sure", "- -"])
    for filler in ("<think>", "not" + " " * 999, "-"):
        assert reader.read("not sure. " + filler * (10**5 // len(filler))) == 0
    monkeypatch.setattr("llm_lattice_tui.agents.reader.PATTERN_SECONDS", 0.05)
    with pytest.raises(InputError, match=r"answer_pattern took over .* 61 characters"):
        Reader(["yes", "no"], "(a|a)+$").read("a" * 60 + "!")


@pytest.mark.parametrize("name", ["\\T_c $x^$ \\$ T_c", "=1\n\ud800\x1b[2J" + "W" * 500])
def test_a_name_stays_text_in_a_figure(name):
    curve = Curve(name, np.arange(2.0), np.arange(2.0))
    (svg,) = render(Plot([curve], Axis(name), Axis("J̃"), name), "svg")
    assert b"\x1b" not in svg
    assert f"<!-- {name[:2]}".encode() in svg


def test_studies_with_any_names_get_folders_of_their_own(tmp_path):
    names = ["../..", "warnings.csv", "Llama", "llama", "@SUM(A1)\r\n=1"]
    caveat = type("Caveat", (), {"code": "c", "message": "-1+1"})
    write_figures(
        Document([Chapter(name, "", [caveat], [], []) for name in names]), tmp_path / "out"
    )
    assert [each.name for each in tmp_path.iterdir()] == ["out"]
    assert (
        len({each.name.casefold() for each in (tmp_path / "out").glob("[!.]*")}) == len(names) + 1
    )
    rows = list(csv.reader((tmp_path / "out" / "warnings.csv").read_text("utf-8").splitlines()))
    assert rows[-1] == ["'@SUM(A1)\\r\\n=1", "c", "'-1+1"]


def test_a_damaged_job_is_named(tmp_path):
    with transaction(tmp_path / "queue") as jobs:
        jobs.update(jobs.insert("a", tmp_path, 1, Task({})), message="no caf\udce9")
    with closing(sqlite3.connect(tmp_path / "queue")) as database, database:
        database.execute("UPDATE jobs SET task = '{'")
    with transaction(tmp_path / "queue") as jobs:
        assert jobs.get(1).message == "no caf\\udce9"
        with pytest.raises(LatticeError, match="job 1 is damaged"):
            jobs.task(1)


@pytest.mark.slow
def test_a_read_only_installation(tmp_path):
    """Root ignores permissions, so a file stands wherever a cache's folder would be made."""
    package = tmp_path / "site" / "llm_lattice_tui"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(llm_lattice_tui.__file__).parent, package, ignore=ignored)
    for module in [*package.rglob("__init__.py")]:
        (module.parent / "__pycache__").touch()
    (no_home := tmp_path / "no-home").touch()
    before = sorted(package.rglob("*"))
    environment = {k: v for k, v in os.environ.items() if not re.match("XDG_|NUMBA_|LLM_LAT", k)}
    small = ["--set", "lattice.sizes=4", "--set", "run.temperatures=1", "--set", "run.sweeps=9"]
    ran = subprocess.run(
        [*COMMAND, "run", "quick", *small, "--out", tmp_path / "out", "--json"],
        cwd=package.parent,
        env=environment | {"HOME": str(no_home)},
        capture_output=True,
    )
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout)["studies"][0]["status"] == "done"
    assert sorted(package.rglob("*")) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "no\x1b[2J"], "no\\x1b[2J is no results folder"),
        (["run", "x" * 300], "no preset"),
        (["run", "quick", "--set", "run.temperatures=1e-320"], "at least 1e-9"),
        (["run", "ising", "--set", "agent.coupling=1e308"], "agent.coupling must"),
        (["run", "ising", "--set", "prompt.answer_pattern=" + "(" * 5000], "not a regular"),
        (["run", "mine.txt"], "straight quotes"),
    ],
)
def test_the_command_line_answers_in_one_clean_line(capsys, saved, monkeypatch, arguments, message):
    monkeypatch.chdir(saved("name = “mine”").parent)
    ran = command(capsys, *arguments)
    assert (ran.status, message in ran.err, ran.err[:-1].isprintable()) == (2, True, True)


def test_a_folder_that_lost_its_preset_can_be_run_from_itself(capsys):
    out = study({"rule": "ising"}).path
    (out / "preset.toml").unlink()
    assert f"Mended {out}/preset.toml" in command(capsys, "run", out, "--out", out).err
