"""Commands that should answer at once."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Figure, children_cpu, command, in_turns, scratch, side_by_side, timed
from llm_lattice_tui.jobs.database import Task, transaction
from llm_lattice_tui.jobs.queue import Queue

MINIMAL = """
import typer

def main(name: str) -> None:
    "Say hello."

typer.run(main)
"""


def usage() -> Iterator[Figure]:
    """`--help`, beside a minimal typer app's."""
    call = [sys.executable, "-c", MINIMAL, "--help"]
    minimal = partial(subprocess.run, call, check=True, capture_output=True)
    ours, theirs = side_by_side(partial(command, "--help"), minimal, rounds=21)
    detail = f"{1000 * ours:.0f} against {1000 * theirs:.0f} ms"
    yield Figure("--help beside a typer app's", ours / theirs, "times as long", detail, at_most=1.5)


def queue() -> Iterator[Figure]:
    """`queue list` with 500 jobs, beside the same with none."""
    with transaction(Queue().database) as jobs:
        for number in range(500):
            jobs.update(jobs.insert(f"job {number}", Path("out"), 600, Task({})), state="done")
    listing = partial(command, "queue", "list")
    full, empty = side_by_side(listing, partial(listing, LLM_LATTICE_HOME=scratch()), rounds=9)
    detail = f"{full:.2f} against {empty:.2f} s"
    yield Figure("500 jobs listed beside none", full / empty, "times as long", detail, at_most=2)


def scan_page() -> Iterator[Figure]:
    """The HTML report of a scan of 20 studies, beside that of one of them."""
    folder, fields = Path(scratch()), [round(0.05 * n - 0.5, 2) for n in range(20)]
    command("run", "quick", f"--vary=lattice.outside_field={fields}", "--out", folder / "scan")

    def page(studies: Path) -> float:
        return timed(partial(command, "report", studies, "--html", folder / "a.html"), children_cpu)

    one = folder / "scan" / "outside_field=0.0"
    many, single = in_turns(partial(page, one.parent), partial(page, one), rounds=3)
    detail = f"{many:.1f} against {single:.1f} s"
    yield Figure(
        "A page of 20 studies beside one", many / single, "times as long", detail, at_most=5
    )
