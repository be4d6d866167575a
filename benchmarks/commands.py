"""Commands that should answer at once."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Figure, command, scratch, side_by_side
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
