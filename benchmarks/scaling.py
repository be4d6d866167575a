"""Ten times the work, beside the usual size.

Start-up is left out, since it would hide a cost that grows too fast. Each size has a process of its
own, for its peak memory. The two share a core, and the usual job runs ten times meanwhile.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import Figure, one_core, scratch, timed

Job = Callable[[], None]

MAX_TIME = 12
# For work that needs no more memory when it grows, and for work that is held in memory.
FLAT, LINEAR = 1.1, 10


class Cost(NamedTuple):
    seconds: float
    # Peak megabytes, after a tiny job and after this one.
    idle: float
    peak: float


def _peak() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _cost(tiny: Job, job: Job, times: int) -> Cost:
    tiny()
    idle, seconds, peak = _peak(), timed(job, time.process_time), _peak()
    seconds += sum(timed(job, time.process_time) for _ in range(times - 1))
    return Cost(seconds / times, idle, peak)


def tenfold(
    what: str, tiny: Job, usual: Job, larger: Job, *, flat: bool, most_time: float = MAX_TIME
) -> Iterator[Figure]:
    # A process that is started otherwise inherits this one's peak.
    context = multiprocessing.get_context("forkserver")
    with one_core(), ProcessPoolExecutor(2, context, max_tasks_per_child=1) as pool:
        small, big = pool.map(_cost, [tiny, tiny], [usual, larger], [10, 1])
    what, detail = f"ten times the {what}", f"{big.seconds:.2f} against {small.seconds:.2f} s"
    yield Figure(what, big.seconds / small.seconds, "times as long", detail, at_most=most_time)
    detail = f"{big.peak:,.0f} against {small.peak:,.0f} MB, of which {small.idle:,.0f} at rest"
    if flat:
        yield Figure(what, big.peak / small.peak, "times the memory", detail, at_most=FLAT)
    else:
        growth = (big.peak - big.idle) / (small.peak - small.idle)
        yield Figure(what, growth, "times the working memory", detail, at_most=LINEAR)


def _study(size: int, sweeps: int, replicas: int) -> None:
    from llm_lattice_tui import run

    settings = {"lattice.sizes": size, "run.sweeps": sweeps, "run.replicas": replicas}
    settings |= {"run.temperatures": {"from": 2, "to": 3, "count": 4}}
    run("ising", set=settings, workers=1, out=scratch())


def _studies(what: str, usual: Any, larger: Any, *, flat: bool) -> Iterator[Figure]:
    jobs = (partial(_study, *each) for each in ((4, 100, 4), usual, larger))
    return tenfold(what, *jobs, flat=flat)


def sweeps() -> Iterator[Figure]:
    """A study with ten times the sweeps."""
    return _studies("sweeps", (16, 30_000, 4), (16, 300_000, 4), flat=True)


def runs() -> Iterator[Figure]:
    """A study with ten times the runs."""
    return _studies("runs", (16, 512, 100), (16, 512, 1000), flat=False)


def sites() -> Iterator[Figure]:
    """A study with ten times the sites."""
    return _studies("sites", (32, 8000, 4), (102, 8000, 4), flat=True)


def _log(count: int) -> Path:
    """A CSV file of Ising updates, at 20 temperatures in 6 replicas."""
    import numpy as np
    import polars as pl

    rng, path = np.random.default_rng(1), Path(scratch(), "log.csv")
    step, k = np.arange(count), 2 * rng.binomial(4, 0.5, count) - 4
    temperature = 2 + step * 20 // count / 8
    after = np.where(rng.random(count) < 1 / (1 + np.exp(-2 * k / temperature)), 1, -1)
    columns = {"temperature": temperature, "replica": step * 120 // count % 6, "step": step}
    pl.DataFrame(columns | {"k": k, "after": after}).write_csv(path)
    return path


def _fit(path: Path) -> None:
    from llm_lattice_tui import fit

    fit(path)


def rows() -> Iterator[Figure]:
    """`fit` on ten times the rows."""
    jobs = (partial(_fit, _log(count)) for count in (10**4, 10**6, 10**7))
    return tenfold("rows given to fit", *jobs, flat=False)
