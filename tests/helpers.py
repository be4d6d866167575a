import json
import socket
import subprocess
import sys
import time
from typing import NamedTuple

import psutil
import pytest
import tomli_w
from polars.testing import assert_frame_equal

from llm_lattice_tui import cli, load, run
from llm_lattice_tui.preset.loading import build_preset

COMMAND = [sys.executable, "-m", "llm_lattice_tui"]
TOY = {"model": "toy"}


def settings(agent, sizes=(4,), temperatures=(1.0,), *, seed=1, prompt=None, group=None, **keys):
    crowd = {"sizes": list(sizes), **(group or keys.pop("lattice", {}))}
    if group is None:
        keys = {"sweeps": "paper"} | keys
    return {
        "name": "test",
        "seed": seed,
        "agent": agent,
        "prompt": prompt or {},
        "lattice" if group is None else "group": crowd,
        "run": {"temperatures": list(temperatures), **keys},
    }


def preset(*args, **keys):
    return build_preset(settings(*args, **keys), {}, "test")


def study(*args, out=None, **keys):
    return run(settings(*args, **keys), out=out)


def assert_within(row, name, exact, sigmas=4):
    assert abs(row[name] - exact) <= sigmas * row[f"{name}_err"], (name, exact, row)


def codes(result):
    return {warning["code"] for warning in result.warnings}


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


def command(capsys, *arguments):
    """The command line, in this process."""
    capsys.readouterr()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:  # noqa: PT012
        patch.setattr(sys, "argv", ["llm-lattice", *map(str, arguments)])
        patch.setattr("signal.signal", lambda *_: None)
        cli.main()
    return Ran(ended.value.code or 0, *capsys.readouterr())


def spawn(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes | options)


def hurried(*arguments):
    """The command with a batch every 50 ms, so that a kill often lands inside a write."""
    code = (
        "from llm_lattice_tui.study.writer import Writer; Writer.sync_if_due = Writer.sync\n"
        "import llm_lattice_tui.study.writing as r; r.SYNC_POLL = 0.05\n"
        "from llm_lattice_tui.cli import main; main()"
    )
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], **quiet)


def free_port():
    """Return a port on loopback that the system assigned, for a server that needs a number."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def preset_file(folder, *args, name="test", **keys):
    path = folder / f"{name}.toml"
    path.write_text(tomli_w.dumps(settings(*args, **keys) | {"name": name}))
    return path


def assert_same_rows(one, other, *, exactly=True, without=()):
    """Rows from another machine need `exactly=False`, since processors round exp differently."""
    one, other = load(one), load(other)
    closeness = {"check_exact": True} if exactly else {"rel_tol": 1e-12, "abs_tol": 1e-15}
    for table in ("runs", "series", "counts", "updates", "policy", "answers"):
        both = (getattr(study, table).drop(without, strict=False) for study in (one, other))
        assert_frame_equal(*both, **closeness)


def workers_of(queue):
    """The processes that serve this queue, and no other."""
    everyone = psutil.process_iter(["cmdline"])
    return [each for each in everyone if str(queue.folder) in (each.info["cmdline"] or ())]


# What earlier versions gave even of runs that they called too short for it.
WITHHELD = {
    f".points.{name}{ending}"
    for name in ("chi", "chi_abs", "chi_within", "chi_between", "binder")
    for ending in ("", "_err")
}


def without_withheld(report):
    """A stored JSON report, less the fluctuations of short runs and any warning on those."""
    if "short-run" not in [each["code"] for each in report["warnings"]]:
        return report
    points = [
        {key: None if f".points.{key}" in WITHHELD else value for key, value in point.items()}
        for point in report["points"]
    ]
    kept = [{"code": w["code"]} for w in report["warnings"] if w["code"] != "sector-mismatch"]
    return report | {"points": points, "warnings": kept}


def without_bars(new, old):
    """Both reports, less the error bars that left out the jitter and the warning on those."""
    others = [each for each in new["warnings"] if each["code"] != "jitter"]
    points = [
        {k: v for k, v in point.items() if now["abs_m_err"] is not None or not k.endswith("_err")}
        for point, now in zip(old["points"], new["points"], strict=True)
    ]
    return new | {"warnings": others}, old | {"points": points}


def assert_holds(new, old, corrected=(), path=""):
    """All of a stored JSON report is in the new one, which may have further keys."""
    if not path and "jitter" in [each["code"] for each in new.get("warnings", ())]:
        new, old = without_bars(new, old)
    # The conclusion in words is meant for people, and may change.
    if path in corrected or path == ".conclusion.text":
        return
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, corrected, f"{path}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), path
        for ours, theirs in zip(new, old, strict=True):
            assert_holds(ours, theirs, corrected, path)
    else:
        same = pytest.approx(old, rel=1e-6, abs=1e-12) if isinstance(old, float) else old
        assert new == same, path
