"""What the benchmarks share: a figure with its target, and ways to time two things fairly."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

COMMAND = [sys.executable, "-m", "llm_lattice_tui"]


class Skipped(Exception):
    """With what a benchmark needs and lacks."""


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    detail: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        above = self.at_least is None or self.value >= self.at_least
        return above and (self.at_most is None or self.value <= self.at_most)

    def __str__(self) -> str:
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = "".join(f" ({word} {bound:,g})" for word, bound in bounds.items() if bound)
        verdict = "ok" if self.met else "MISSED"
        return f"{verdict:7}{self.what}: {value} {self.unit}{target}; {self.detail}"


def timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work()
    return clock() - started


def in_turns(*measures: Callable[[], float], rounds: int) -> list[float]:
    """The median of each. They take turns, since a shared machine's speed drifts."""
    values = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*values, strict=True)]


def side_by_side(*works: Callable[[], object], rounds: int) -> list[float]:
    """The median seconds of each."""
    return in_turns(*(lambda work=work: timed(work) for work in works), rounds=rounds)


def command(*arguments: object, **environment: str) -> str:
    """What llm-lattice prints. If it fails, so does the benchmark."""
    call = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(call, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(f"{' '.join(call)} failed:\n{done.stderr}")
    return done.stdout


def scratch() -> str:
    """An empty folder, which goes when the benchmarks end."""
    return tempfile.mkdtemp(dir=os.environ["LLM_LATTICE_HOME"])


def flags(settings: Mapping[str, Any]) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]


def children_cpu() -> float:
    """Seconds of CPU, over the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextmanager
def one_core() -> Iterator[None]:
    """This thread and what it starts share a core, so that a change in its speed hits all alike."""
    if not hasattr(os, "sched_setaffinity"):  # macOS
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
