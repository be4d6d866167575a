"""The real app in a terminal. These know its keys and a few of its words, and nothing inside it."""

import os
import random
import re
import statistics
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, pairwise

from benchmarks.measure import COMMAND, Figure, in_turns, scratch
from benchmarks.terminal import ESCAPE, FRAME_END, Terminal

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static

class Empty(App):
    def compose(self):
        yield Static("Empty")

Empty().run()
"""
# A line of the lattice, and a title that shows it has moved.
CELLS = re.compile(r"[▀▄█][ ▀▄█]{30,}")
MOVING = r"sweep [1-9]"
SECONDS = 10


@contextmanager
def _running(*options: str) -> Iterator[Terminal]:
    """Open the 64×64 Ising lattice at its transition, with all plots: the most there is to draw."""
    # Without any field, the app would not offer the flip.
    call = [*COMMAND, "open", "ising", "--set", "agent.field=1e-6", *options]
    with Terminal(call, LLM_LATTICE_HOME=scratch()) as terminal:
        terminal.await_text(rf"64×64.*{MOVING}")
        terminal.press("d")
        terminal.read(2)
        yield terminal


def start() -> Iterator[Figure]:
    """The first frame, beside an empty Textual app's; also with the kernel still to compile."""
    moved = []

    def empty() -> float:
        with Terminal([sys.executable, "-c", EMPTY_APP]) as terminal:
            terminal.await_text("Empty")
            return terminal.age

    def ours(*, first: bool = False) -> float:
        cache = {"NUMBA_CACHE_DIR": scratch()} if first else {}
        with Terminal(COMMAND, **cache) as terminal:
            terminal.await_text(CELLS.pattern)
            shown = terminal.age
            if first:
                terminal.await_text(MOVING)
                moved.append(terminal.age)
            return shown

    usual, theirs, first = in_turns(ours, empty, partial(ours, first=True), rounds=7)
    for what, seconds in (
        ("the first frame beside an empty app's", usual),
        ("the same with no kernel compiled", first),
    ):
        detail = f"{seconds:.2f} against {theirs:.2f} s"
        yield Figure(what, seconds / theirs, "times as long", detail, at_most=3)
    what, detail = "a whole sweep with no kernel compiled", f"the slowest took {max(moved):.1f} s"
    yield Figure(what, statistics.median(moved), "s after the start", detail, at_most=3)


def _frame_rate(output: str) -> float:
    """Return the frames a second whose lattice differs from the one before."""
    drawn = (CELLS.findall(ESCAPE.sub("\n", frame)) for frame in output.split(FRAME_END))
    lattices = (lines for lines in drawn if len(lines) >= 16)
    return sum(last != new for last, new in pairwise(lattices)) / SECONDS


def _cpu(terminal: Terminal) -> float:
    return sum(terminal.process.cpu_times()[:2])


def _measure(terminal: Terminal) -> tuple[float, float, float]:
    """Return frames a second, kB a second, and percent of a core."""
    received, cpu = terminal.received, _cpu(terminal)
    frames = _frame_rate(terminal.read(SECONDS))
    kilobytes = (terminal.received - received) / 1000 / SECONDS
    return frames, kilobytes, 100 * (_cpu(terminal) - cpu) / SECONDS


def frames() -> Iterator[Figure]:
    """Frames a second at 64×64, and how soon a key is answered meanwhile."""
    with _running() as terminal:
        rate, kilobytes, cpu = _measure(terminal)
        waits, rng = [], random.Random(1)
        # The flip leaves the lattice running, so every key meets a busy app.
        for answer in ("sector −1", r"sector \+1") * 20:
            terminal.read(rng.uniform(0.1, 0.3))
            terminal.press("f")
            waits.append(1000 * terminal.await_text(answer))
    detail = f"{kilobytes:.0f} kB/s and {cpu:.0f}% of a core"
    yield Figure("a running 64×64 lattice", rate, "frames a second", detail, 20)
    detail = f"the median is {statistics.median(waits):.0f} ms"
    yield Figure(f"the slowest of {len(waits)} keys", max(waits), "ms", detail, at_most=100)


def slow_link() -> Iterator[Figure]:
    """What `--slow-link` sends."""
    with _running("--slow-link") as terminal:
        rate, kilobytes, _ = _measure(terminal)
    yield Figure("--slow-link", kilobytes, "kB/s", f"{rate:.1f} frames a second", at_most=30)


def paused() -> Iterator[Figure]:
    """What a paused app takes of a core."""
    with _running() as terminal:
        terminal.press(" ")
        terminal.await_text("paused")
        terminal.read(1)
        _, kilobytes, cpu = _measure(terminal)
    yield Figure("a paused app", cpu, "% of a core", f"{kilobytes:.1f} kB/s", at_most=5)


def memory() -> Iterator[Figure]:
    """The running app's memory over ten minutes, or BENCH_MINUTES."""
    minutes, megabytes = float(os.environ.get("BENCH_MINUTES", 10)), []
    # The temperature goes up and down, so that the plots fill and the caches turn over.
    keys = cycle(["\x1b[C"] * 5 + ["\x1b[D"] * 5)
    with _running() as terminal:
        for _ in range(100):
            terminal.press(next(keys))
            terminal.read(0.6 * minutes)
            megabytes.append(terminal.process.memory_info().rss / 1e6)
    # The first fifth is for the caches to fill.
    early, late = statistics.mean(megabytes[20:30]), statistics.mean(megabytes[-10:])
    what, detail = f"the app after {minutes:g} minutes", f"{late:.0f} against {early:.0f} MB"
    yield Figure(what, late / early, "times its early memory", detail, at_most=1.05)
