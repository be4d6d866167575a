"""What all studies share whose runs form a grid of sizes, temperatures and replicas."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

from llm_lattice_tui.base.machine import cores
from llm_lattice_tui.base.threads import Threads, for_each
from llm_lattice_tui.crowd.schedule import update_range
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.preset.vary import spread_ranks
from llm_lattice_tui.study.kind import Assignment

if TYPE_CHECKING:
    from llm_lattice_tui.study.cluster import Simulator
    from llm_lattice_tui.study.plan import Plan


# A run's log is held in memory until the run ends.
MAX_LOGGED_UPDATES = 10**8
# So are the replies that are sampled at one size and temperature.
MAX_SAMPLED = 2 * 10**6


def grid_runs(preset: Preset) -> list[RunId]:
    """Return the runs in an order of which any beginning covers the grid evenly.

    Every point gets its first two replicas, one in each sector, before any gets more.
    """
    temperatures, replicas = preset.run.temperatures, preset.run.replicas
    spread = [t for _, t in sorted(zip(spread_ranks(len(temperatures)), temperatures, strict=True))]
    ends = [0, *(2**n for n in range(1, (replicas - 1).bit_length())), replicas]
    return [
        RunId(size, temperature, replica)
        for first, end in pairwise(ends)
        for temperature, size, replica in product(spread, preset.sizes, range(first, end))
    ]


def require_runnable(plan: "Plan") -> None:
    """Refuse live calls on a cluster, and a log that would not fit in memory."""
    preset = plan.preset
    if plan.source.live and plan.setup.scheduler:
        raise InputError(
            "--scheduler cannot run live mode, because workers get tables and no model; "
            "repeat --host to use several servers"
        )
    longest = update_range(preset, preset.sizes[-1])[1]
    if preset.run.log_updates and longest > MAX_LOGGED_UPDATES:
        raise InputError(
            f"run.log_updates: a run of size {preset.sizes[-1]} can take {longest:,} updates, "
            f"and the limit for a log is {MAX_LOGGED_UPDATES:,}; set fewer run.sweeps"
        )


def require_samples(replies: int) -> None:
    if replies > MAX_SAMPLED:
        raise InputError(
            f"agent.samples asks for {replies:,} replies at each temperature, and the limit is "
            f"{MAX_SAMPLED:,}"
        )


class Runner:
    """Makes the runs that are left, and hands them to the writer."""

    def __init__(self, task: Assignment, passes: Callable[[float], float]) -> None:
        """`passes` says how often each run is made at a temperature."""
        self._task, self._passes = task, cache(passes)
        done = sum(map(self._updates, set(task.plan.runs()).difference(task.left)))
        task.progress.begin("Running", done + sum(map(self._updates, task.left)), done)

    def _updates(self, run: RunId) -> int:
        updates = update_range(self._task.plan.preset, run.size)[0]
        return updates + int(updates * round(self._passes(run.temperature) - 1, 6))

    def _write(self, result: object) -> None:
        self._task.writer.add(result)
        self._task.progress.finish_run()

    def each(self, make: Callable[[RunId], object], threads: Threads) -> None:
        """Give each thread a run of its own, so that every run's updates stay in sequence."""
        task = self._task
        for_each(
            lambda run: self._write(make(run)),
            task.left,
            threads,
            task.progress,
            end_together=task.plan.setup.in_flight == "auto",
        )

    def compiled(self, simulate: "Simulator", tables: Callable[[RunId], Any]) -> None:
        """Make runs from their tables, on the cluster or else on this machine's cores."""
        preset, left, progress = self._task.plan.preset, self._task.left, self._task.progress
        if cluster := self._task.cluster:
            cluster.run(simulate, preset, left, tables, self._updates, self._write, progress)
        else:
            threads = self._task.plan.setup.workers or cores()
            self.each(lambda run: simulate(preset, run, tables(run), progress), threads)
