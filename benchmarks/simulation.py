"""The compiled engine, from one run to a whole study."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import dimod
from dwave.samplers import SimulatedAnnealingSampler

from benchmarks.measure import (
    Figure,
    children_cpu,
    command,
    flags,
    in_turns,
    one_core,
    scratch,
    side_by_side,
    timed,
)
from llm_lattice_tui import load, run
from llm_lattice_tui.agents.rules import ising
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.kinds.lattice.crowd import Lattice, warm_up
from llm_lattice_tui.kinds.lattice.run import STUDY
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.preset.loading import load_preset

SIZE, TEMPERATURE = 32, 2.27
SWEEPS, ROUNDS = 5_000, 15
# Sound builds measure 3.9 to 5.3 times dwave-samplers, by machine, and a run varies by a tenth.
LEAST_SPEEDUP = 0.9 * 3.9

Clock = Callable[[], float]


def _annealer(sweeps: int, clock: Clock = time.perf_counter) -> Callable[[], float]:
    lattice = Lattice(SIZE, "up", 0)
    bonds = [(site, to) for site in range(SIZE**2) for to in lattice.neighbours(site)[::2]]
    return annealer(sweeps, bonds, TEMPERATURE, clock)


def annealer(
    sweeps: int, bonds: list[tuple[int, int]], temperature: float, clock: Clock = time.perf_counter
) -> Callable[[], float]:
    """Nanoseconds an update of dwave-samplers: Metropolis at random sites, at one temperature."""
    model = dimod.BinaryQuadraticModel.from_ising({}, dict.fromkeys(bonds, -1))
    options = {"beta_range": [1 / temperature] * 2, "randomize_order": True, "seed": 1}
    anneal = partial(SimulatedAnnealingSampler().sample, model, num_sweeps=sweeps, **options)

    def measure() -> float:
        # Less its set-up, which a long run would not feel.
        setup = timed(partial(anneal, num_sweeps=2), clock)
        return 1e9 * (timed(anneal, clock) - setup) / ((sweeps - 2) * len(model))

    return measure


def _one_run(size: int, sweeps: int) -> Callable[[], float]:
    """Nanoseconds a heat-bath update, with the run's counts, moments and series."""
    preset = load_preset("ising", {"run.sweeps": sweeps})
    tables = STUDY.tables(preset, ising(TEMPERATURE, 1, 0), TEMPERATURE, 1)
    warm_up()
    work = partial(STUDY.run_compiled, preset, RunId(size, TEMPERATURE, 0), tables, Progress())
    return lambda: 1e9 * timed(work) / (sweeps * size**2)


def beside_annealer(
    what: str, ours: Callable[[], float], theirs: Callable[[], float], at_least: float
) -> Figure:
    """The median ratio of the two times over rounds in which they take turns, and its range."""
    rounds = [(ours(), theirs()) for _ in range(ROUNDS)]
    ratios = [other / own for own, other in rounds]
    own, other = map(statistics.median, zip(*rounds, strict=True))
    detail = f"{min(ratios):.1f} to {max(ratios):.1f} over {ROUNDS} rounds; "
    detail += f"{own:.1f} against {other:.1f} ns an update"
    what = f"{what} beside dwave-samplers"
    return Figure(what, statistics.median(ratios), "times as fast", detail, at_least)


def kernel() -> Iterator[Figure]:
    """One run on one core, beside dwave-samplers."""
    yield beside_annealer("one run", _one_run(SIZE, 4 * SWEEPS), _annealer(SWEEPS), LEAST_SPEEDUP)


def study() -> Iterator[Figure]:
    """10¹⁰ updates on one core through the command line, beside dwave-samplers."""
    out, annealer, rates = scratch(), _annealer(SWEEPS // 2, time.thread_time), []
    settings = flags({"lattice.sizes": SIZE, "run.sweeps": 101_726})
    warm_up()
    before = children_cpu()
    with one_core(), ThreadPoolExecutor() as pool:
        job = pool.submit(command, "run", "ising", "--workers=1", "--out", out, *settings)
        # The annealer cuts in throughout, and meets the core at every speed that the study does.
        while not wait([job], timeout=0.5).done:
            rates.append(1 / annealer())
        job.result()
    seconds, theirs = children_cpu() - before, len(rates) / sum(rates)
    updates = int(load(out).runs["sweeps"].sum()) * SIZE**2
    ours = 1e9 * seconds / updates
    detail = f"{updates:.3g} updates in {seconds:.1f} s, {ours:.1f} against {theirs:.1f} ns each"
    yield Figure(
        "a study beside dwave-samplers", theirs / ours, "times as fast", detail, LEAST_SPEEDUP
    )


def workers() -> Iterator[Figure]:
    """A study with two workers, beside the same with one."""

    def with_workers(count: int) -> None:
        settings = {"lattice.sizes": [SIZE], "run.sweeps": 10_000}
        run("ising", set=settings, workers=count, out=scratch())

    warm_up()
    two, one = side_by_side(partial(with_workers, 2), partial(with_workers, 1), rounds=3)
    detail = f"{two:.1f} against {one:.1f} s"
    yield Figure("two workers beside one", one / two, "times as fast", detail, 1.7)


def large() -> Iterator[Figure]:
    """A lattice of L = 1024 runs and reports."""
    out, page = scratch(), Path(scratch(), "report.html")
    settings = flags({"lattice.sizes": 1024, "run.temperatures": 3.0, "run.sweeps": 100})
    running = timed(partial(command, "run", "ising", "--out", out, *settings))
    reporting = timed(partial(command, "report", out, "--html", page))
    big, usual = in_turns(_one_run(1024, 20), _one_run(SIZE, 4 * SWEEPS), rounds=9)
    detail = (
        f"{big:.1f} against {usual:.1f} ns; "
        f"600 sweeps run in {running:.1f} s, and the page takes {reporting:.1f} s"
    )
    yield Figure(f"an update at L = 1024 beside L = {SIZE}", big / usual, "times as long", detail)


def files() -> Iterator[Figure]:
    """The files that 10,000 short runs leave."""
    out = Path(scratch())
    settings = flags({"lattice.sizes": 8, "run.sweeps": 100, "run.replicas": 625})
    started = time.perf_counter()
    (found,) = json.loads(command("run", "ising", "--out", out, "--json", *settings))["studies"]
    seconds, runs = time.perf_counter() - started, sum(p["replicas"] for p in found["points"])
    sizes = [path.stat().st_size for path in out.rglob("*") if path.is_file()]
    detail = f"{sum(sizes) / 1e6:.1f} MB in {seconds:.1f} s"
    yield Figure(f"{runs:,} short runs", len(sizes), "files", detail, at_most=100)
