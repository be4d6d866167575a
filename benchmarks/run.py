"""Speed, as ratios to something else measured in the same run: `make bench [ARGS=NAME]`."""

import statistics
import sys
import time
from functools import partial

import dimod
from dwave.samplers import SimulatedAnnealingSampler

from llm_lattice_tui.engine.dynamics import RunId, warm_up
from llm_lattice_tui.engine.simulate import Tables, run_compiled
from llm_lattice_tui.files.presets import load_preset
from llm_lattice_tui.physics.lattice import neighbour_table
from llm_lattice_tui.physics.rules import ising
from llm_lattice_tui.progress import Progress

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
    run = partial(run_compiled, preset, RunId(SIZE, TEMPERATURE, 0), tables, Progress())
    ours, theirs = side_by_side(run, annealer(sweeps), rounds=21)
    scale = 1e9 / (sweeps * SIZE**2)
    return theirs / ours, 5, f"{ours * scale:.1f} against {theirs * scale:.1f} ns an update"


BENCHMARKS = {"kernel": kernel}

if __name__ == "__main__":
    missed = False
    for name in sys.argv[1:] or BENCHMARKS:
        ratio, target, detail = BENCHMARKS[name]()
        missed |= ratio < target
        print(f"{name:10} {ratio:,.2f} times (target {target:,}): {detail}", flush=True)
    sys.exit(missed)
