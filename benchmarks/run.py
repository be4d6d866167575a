"""Speed, as ratios to something else measured in the same run: `make bench [ARGS=NAME]`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import dimod
from dwave.samplers import SimulatedAnnealingSampler

from llm_lattice_tui import run
from llm_lattice_tui.engine.dynamics import RunId, warm_up
from llm_lattice_tui.engine.simulate import Tables, run_compiled
from llm_lattice_tui.files.jobs import Task, transaction
from llm_lattice_tui.files.presets import load_preset
from llm_lattice_tui.physics.lattice import neighbour_table
from llm_lattice_tui.physics.rules import ising
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.studies.queue import Queue

SIZE, TEMPERATURE = 32, 2.27


def side_by_side(*works, rounds):
    """The median seconds of each. They take turns, since a shared machine's speed drifts."""
    times = [[] for _ in works]
    for _ in range(rounds):
        for work, own in zip(works, times, strict=True):
            started = time.perf_counter()
            work()
            own.append(time.perf_counter() - started)
    return [statistics.median(own) for own in times]


def annealer(sweeps):
    """dwave-samplers on the same lattice, at one temperature and in random order."""
    neighbours = neighbour_table(SIZE).tolist()
    bonds = {(site, row[side]): -1 for site, row in enumerate(neighbours) for side in (0, 2)}
    model = dimod.BinaryQuadraticModel.from_ising({}, bonds)
    options = {"beta_range": [1 / TEMPERATURE] * 2, "randomize_order": True, "seed": 1}
    return partial(SimulatedAnnealingSampler().sample, model, num_sweeps=sweeps, **options)


def kernel():
    """One run on one core, with its counts, moments and series, beside dwave-samplers."""
    sweeps = 30_000
    preset = load_preset("ising", {"run.sweeps": sweeps})
    tables = Tables.of(preset, ising(TEMPERATURE, 1, 0), TEMPERATURE, 1)
    warm_up()
    one = partial(run_compiled, preset, RunId(SIZE, TEMPERATURE, 0), tables, Progress())
    ours, theirs = side_by_side(one, annealer(sweeps), rounds=21)
    scale = 1e9 / (sweeps * SIZE**2)
    return theirs / ours, 5, f"{ours * scale:.1f} against {theirs * scale:.1f} ns an update"


def command(*arguments):
    call = [sys.executable, "-m", "llm_lattice_tui", *map(str, arguments)]
    return partial(subprocess.run, call, check=True, capture_output=True)


def workers():
    """A study with two workers, beside the same study with one."""

    def study(count):
        with tempfile.TemporaryDirectory() as out:
            run("ising", set={"lattice.sizes": [32], "run.sweeps": 20_000}, workers=count, out=out)

    warm_up()
    two, one = side_by_side(partial(study, 2), partial(study, 1), rounds=5)
    return one / two, 1.7, f"{two:.1f} against {one:.1f} s"


def queue():
    """`queue list` with 500 jobs, beside the same with none."""
    empty = side_by_side(command("queue", "list"), rounds=9)[0]
    with transaction(Queue().database) as jobs:
        for number in range(500):
            jobs.update(jobs.insert(f"job {number}", Path("out"), 600, Task({})), state="done")
    full = side_by_side(command("queue", "list"), rounds=9)[0]
    return empty / full, 0.5, f"{full:.2f} against {empty:.2f} s"


BENCHMARKS = {"kernel": kernel, "workers": workers, "queue": queue}

if __name__ == "__main__":
    home = tempfile.TemporaryDirectory()
    os.environ["LLM_LATTICE_HOME"] = home.name
    missed = False
    for name in sys.argv[1:] or BENCHMARKS:
        ratio, target, detail = BENCHMARKS[name]()
        missed |= ratio < target
        print(f"{name:10} {ratio:,.2f} times (target {target:,}): {detail}", flush=True)
    home.cleanup()
    sys.exit(missed)
