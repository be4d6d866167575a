import errno
import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import polars as pl
import pytest
import typer
from helpers import command, spawn, wait_for

import llm_lattice_tui
from llm_lattice_tui import cli, load, run
from llm_lattice_tui.preset.loading import load_preset

SMALL = ["--set", "lattice.sizes=[4,6]", "--set", "run.sweeps=300"]
RUN = ["size", "temperature", "replica", "sector"]


@pytest.mark.slow
def test_run_prints_points_with_errors_and_writes_what_polars_reads(capsys, tmp_path):
    ran = command(capsys, "run", "quick", *SMALL, "--out", tmp_path / "out")
    assert ran.status == 0
    assert all(part in ran.out for part in ("bundled recording", "±", str(tmp_path / "out")))
    columns = {
        "runs": [*RUN, "sweeps", "m", "abs_m", "m2", "m4", "tau"],
        "series": [*RUN, "sweep", "m"],
        "updates": [*RUN, "step", "site", "pattern", "k", "before", "after", "reply"],
        "counts": [*RUN, "pattern", "k", "before", "late", "n", "n_up", "n_invalid"],
        "policy": ["temperature", "pattern", "k", "p_up", "p_invalid", "samples"],
    }
    tables = {name: pl.read_parquet(tmp_path / "out" / name / "*.parquet") for name in columns}
    for name, expected in columns.items():
        assert tables[name].columns[: len(expected)] == expected
    assert [len(tables[name]) for name in ("runs", "series", "updates")] == [96, 96 * 300, 0]
    assert tables["runs"].select((pl.col("sector") == 1 - 2 * (pl.col("replica") % 2)).all()).item()
    manifest = json.loads((tmp_path / "out" / "study.json").read_text())
    assert (manifest["format"], manifest["status"], manifest["sampler"]) == (3, "done", "pinned")
    assert {"digest", "template", "server_version", "hardware", "version"} <= manifest.keys()


def test_json_is_strict_and_equals_the_python_api(capsys):
    arguments = [*SMALL, "--set", "run.temperatures=[0, 2.5]", "--json"]
    (entry,) = command(capsys, "run", "ising", *arguments).json["studies"]
    assert entry["points"][0]["chi"] is None
    assert (entry["source"], entry["mode"], entry["calls"]) == ("reference rule", None, 0)
    assert load(entry["path"]).points.to_dicts() == entry["points"]


@pytest.mark.slow
def test_the_numbers_do_not_depend_on_workers_or_grid_and_the_saved_preset_repeats_them(tmp_path):
    small = {"lattice.sizes": [4, 6], "run.sweeps": 100}
    first = run("quick", set=small, workers=1, out=tmp_path / "a")
    again = run(first.path / "preset.toml", workers=3, out=tmp_path / "b")
    assert again.series.equals(first.series)
    assert again.counts.equals(first.counts)
    part = run("quick", set=small | {"lattice.sizes": [6], "run.replicas": 2}, out=tmp_path / "c")
    assert part.runs.equals(first.runs.filter(pl.col("replica") < 2, size=6))
    assert not run("quick", set=small | {"seed": 2}).runs.equals(first.runs)


@pytest.mark.slow
def test_a_dry_run_counts_and_touches_nothing(capsys, server, home):
    (cost,) = command(capsys, "run", "paper-llama", "--model", "toy", "--dry-run", "--json").json[
        "studies"
    ]
    assert cost["updates"] == 240 * sum(size**4 for size in (10, 12, 16, 20, 24))
    assert (cost["calls"], cost["calls_max"]) == (112, 112 + 2 * (400 - 32) + 64_000)
    assert (server.requests, home.exists()) == ([], False)

    done = run("paper-llama", model="toy")
    used = sum(file.stat().st_size for file in done.path.rglob("*") if file.is_file())
    assert 1 / 2 < used / cost["disk_bytes"] < 2
    text = command(capsys, "run", "paper-llama", "--model", "toy", "--dry-run").out
    assert "600 more are done already" in text


def test_a_dry_run_needs_no_server(capsys):
    ran = command(capsys, "run", "paper-llama", "--set", "agent.mode=live", "--dry-run")
    assert ran.status == 0
    assert ran.out.count("141,131,520") == 2


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "paper-llama"], 1, "ollama serve"),
        (["run", "paper-llama", "--host", "127.0.0.1:port"], 2, "no server address"),
        (["run", "nothing.toml"], 2, "no preset nothing.toml"),
        (["run", "ising", "--set", "run.temperatures=[-1]"], 2, "but is -1"),
        (
            ["run", "ising", "--set=run.log_updates=true", "--set=run.sweeps=9999999"],
            2,
            "limit for a log",
        ),
        (["open", "demo", "--set", "view.speed=0"], 2, "view.speed"),
        (["open", "demo"], 2, "needs a terminal"),
        (["presets", "isin"], 2, "did you mean ising"),
    ],
)
def test_bad_input_gets_one_line(capsys, home, arguments, status, message):
    ran = command(capsys, *arguments)
    assert (ran.status, ran.out, ran.err.count("\n")) == (status, "", 1)
    assert message in ran.err
    assert not home.exists()


@pytest.mark.parametrize("name", ["thesis.tex", "study.json"])
def test_a_folder_that_holds_something_else_is_left_alone(capsys, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for out in (tmp_path, tmp_path / name):
        ran = command(capsys, "run", "quick", "--out", out)
        assert ran.status == 2
        assert name in ran.err
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "{}")]


def test_a_printed_preset_can_be_run(capsys, tmp_path):
    listed = {entry["name"] for entry in command(capsys, "presets", "--json").json["presets"]}
    assert {"demo", "quick", "ising", "paper-llama", "paper-phi", "paper-reply"} <= listed
    (tmp_path / "quick.toml").write_text(command(capsys, "presets", "quick").out, "utf-8")
    assert load_preset(tmp_path / "quick.toml") == load_preset("quick")


def test_doctor(capsys, server, closed_port):
    assert "toy:latest" in command(capsys, "doctor").out
    server.version = "0.9.6"
    checks = {each["topic"]: each for each in command(capsys, "doctor", "--json").json["checks"]}
    assert checks["server"]["level"] == "warning"
    ran = command(capsys, "doctor", "--host", closed_port)
    assert ran.status == 1
    assert "no Ollama server" in ran.out


def test_version(capsys):
    assert command(capsys, "--version").out == f"llm-lattice {llm_lattice_tui.__version__}\n"


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import llm_lattice_tui.cli", {"numpy", "polars", "textual"}),
        (
            "from llm_lattice_tui.cli import app\n"
            "app(['run', 'quick', '--set', 'run.sweeps=10'], standalone_mode=False)",
            {"textual", "ollama"},
        ),
    ],
)
def test_what_is_not_imported(code, absent):
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not absent & set(ran.stdout.splitlines()[-1].split())


FIRST_FRAME = """
import sys
from llm_lattice_tui.app.frame import LatticeApp
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.preset.loading import load_preset

class App(LatticeApp):

    def on_ready(self, event):
        event.prevent_default()
        self.exit([*sys.modules])

print(*App(open_session(load_preset("demo"), [])).run(headless=True))
"""


@pytest.mark.slow
def test_what_the_first_frame_does_not_wait_for():
    ran = subprocess.run([sys.executable, "-c", FIRST_FRAME], capture_output=True, text=True)
    modules = {name.removeprefix("llm_lattice_tui.") for name in ran.stdout.split()}
    assert "kinds.lattice.panes" in modules, ran.stderr
    assert not modules & {"numba", "polars", "scipy", "httpx", "plotext", "regex"}
    assert not modules & {"app.screens.dialogs", "app.widgets.lists"}
    assert not [name for name in modules if re.match(r"kinds\.(group|network|committee)\.", name)]


def test_the_help_shows_every_option_and_no_python_type(capsys):
    def pages(group, *path):
        yield path, group
        for name, inner in getattr(group, "commands", {}).items():
            yield from pages(inner, *path, name)

    for path, each in pages(typer.main.get_command(cli.app)):
        text = command(capsys, *path, "--help").out
        assert not re.search(r"<\w|x>=|\b(bool|str|int|TEXT|INTEGER)\b", text), path
        options = [p for p in each.params if p.param_type_name == "option" and not p.hidden]
        assert all(name in text for option in options for name in option.opts)
    assert "Pause these jobs" in command(capsys, "queue").out


@pytest.mark.slow
def test_a_hang_up_ends_a_run_as_ctrl_c_does(tmp_path):
    ours, theirs = pty.openpty()
    listen = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # noqa: E731
    arguments = ["run", "ising", "--set", "lattice.sizes=[8,200]", "--out", tmp_path / "out"]
    process = spawn(*arguments, stdout=theirs, stderr=theirs, preexec_fn=listen)
    try:
        os.close(theirs)
        os.set_blocking(ours, False)

        def running():
            with suppress(BlockingIOError):
                os.read(ours, 1 << 16)
            return len([*tmp_path.glob("out/runs/*.parquet")]) > 1

        wait_for(running)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 130
    finally:
        process.kill()
    assert json.loads((tmp_path / "out/study.json").read_text())["status"] == "interrupted"


@pytest.mark.slow
def test_a_full_disk_is_named_with_the_folder(capsys, tmp_path):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    arguments = ["run", "quick", *SMALL, "--out", tmp_path / "out"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", full)
        ran = command(capsys, *arguments)
    assert ran.status == 1
    assert all(part in ran.err for part in ("disk is full", str(tmp_path / "out"), "continues"))
    assert command(capsys, *arguments).status == 0


def test_no_line_ends_in_padding_and_folders_are_named_from_here(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cost = command(capsys, "run", "quick", "--dry-run", "--out", tmp_path / "out").out
    assert re.search(r"^Results +out$", cost, re.MULTILINE)
    assert " \n" not in cost + command(capsys, "presets").out
