"""How busy the default settings keep a server, beside a bare client that knows its slots."""

import csv
import gc
import os
import socket
import subprocess
import sys
import threading
import time
import tracemalloc
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import httpx

from benchmarks.measure import Figure, Skipped, scratch, timed
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.cli import GARBAGE_THRESHOLD
from llm_lattice_tui.llm.throttle import throttle_at
from llm_lattice_tui.llm.transport import HttpServer
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.study.plan import Plan, Setup
from llm_lattice_tui.study.running import run_study

SLOTS, SECONDS = 64, 0.25
# A bare client's rate is steady, so it repeats only so many calls for each slot.
BARE_ROUNDS = 24
# A real server's speed drifts, so we and the bare client take so many turns each.
LLAMA_TURNS = 3

Design = tuple[str | dict[str, Any], dict[str, Any]]


class Made(NamedTuple):
    """Calls, and what they took from the first on. For a study, that includes its last file."""

    calls: list[tuple[str, Any]]
    seconds: float
    cpu: float

    @property
    def rate(self) -> float:
        return len(self.calls) / self.seconds

    @property
    def cpu_each(self) -> float:
        """The CPU for one call, in milliseconds."""
        return 1000 * self.cpu / len(self.calls)


@contextmanager
def stand_in(slots: int, seconds: float, rate: float = 0) -> Iterator[str]:
    script = Path(__file__).with_name("stand_in.py")
    call = [sys.executable, str(script), *map(str, (slots, seconds, rate))]
    with subprocess.Popen(
        call, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def _counts(host: str) -> dict[str, int]:
    return httpx.get(f"http://{host}/counts", trust_env=False).json()


def committee(questions: int, *, free: bool) -> Design:
    with (path := Path(scratch(), "questions.csv")).open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["question", "answer"] if free else ["question", "A", "B", "C", "answer"])
        for n in range(questions):
            rows.writerow([f"Sum {n}?", 4 + n] if free else [f"Question {n}?", "x", "y", "z", "A"])
    section = {"questions": str(path), "answers": "number" if free else "letter"}
    return {"name": "quiz", "agent": {"model": "toy"}, "committee": section}, {}


def group(samples: int) -> Design:
    settings = {"agent.model": "toy", "agent.mode": "sampled", "agent.samples": samples}
    return "group-paper", settings | {"group.sizes": 10, "run.replicas": 2, "run.sweeps": 2}


def lattice(runs: int, sweeps: int) -> Design:
    settings = {"agent.model": "toy", "agent.mode": "live", "run.temperatures": 1.0}
    settings |= {"lattice.sizes": 4, "run.sweeps": sweeps, "run.replicas": runs}
    return "paper-llama", settings


def _plan(design: Design, host: str) -> Plan:
    """Return a study that knows nothing yet, of the server or of its replies."""
    os.environ["LLM_LATTICE_HOME"] = scratch()
    throttle_at.cache_clear()
    return Plan.of(load_preset(*design), Path(scratch()), Setup([host]))


def _quiet() -> Progress:
    progress = Progress()
    progress.before_many_calls = lambda _: None
    return progress


def _made(design: Design, host: str) -> Made:
    calls, starts, send = [], [], HttpServer.send

    def noted(server: HttpServer, url: str, body: Any, *, slow: bool) -> Any:
        if "/chat" in url:
            if not calls:
                starts.extend([time.perf_counter(), time.process_time()])
            calls.append((url, body))
        return send(server, url, body, slow=slow)

    with patch.object(HttpServer, "send", noted):
        run_study(_plan(design, host), _quiet())
    return Made(calls, time.perf_counter() - starts[0], time.process_time() - starts[1])


def _bare(calls: list[tuple[str, Any]], slots: int) -> Made:
    """Make the calls as plain requests, with a thread and a connection for each slot."""
    own, certificates = threading.local(), httpx.create_ssl_context()

    def connect() -> None:
        own.client = httpx.Client(trust_env=False, verify=certificates, timeout=None)

    def post(call: tuple[str, Any]) -> None:
        own.client.post(call[0], json=call[1]).raise_for_status()

    with ThreadPoolExecutor(slots, initializer=connect) as pool:
        cpu = time.process_time()
        seconds = timed(lambda: list(pool.map(post, calls)))
        return Made(calls, seconds, time.process_time() - cpu)


def _beside_bare(what: str, made: Made, bare: Made, target: float) -> Figure:
    detail = f"{made.rate:.1f} against {bare.rate:.1f} calls a second, over {len(made.calls):,}"
    return Figure(what, 100 * made.rate / bare.rate, "% of a bare client's rate", detail, target)


def _warm_up() -> None:
    """Load the libraries and compile the group's kernel, which no call waits for twice."""
    gc.set_threshold(GARBAGE_THRESHOLD)  # as the command line does
    with stand_in(SLOTS, 0) as host:
        _made(group(4), host)
        _made(committee(1, free=False), host)


def many_slots() -> Iterator[Figure]:
    """Each kind of calls against a stand-in with 64 slots, and our CPU for each call."""
    designs = {
        "a committee by odds": partial(committee, 250, free=False),
        "a committee of free answers": partial(committee, 250, free=True),
        "a sampled group": partial(group, 800),
        "a live lattice": partial(lattice, 200, 3),
    }
    _warm_up()
    for what, design in designs.items():
        with stand_in(SLOTS, SECONDS) as host:
            made = _made(design(), host)
            bare = _bare(made.calls[: BARE_ROUNDS * SLOTS], SLOTS)
        yield _beside_bare(what, made, bare, 85)
        detail = f"{made.cpu_each:.2f} against {bare.cpu_each:.2f} ms a call"
        ratio = made.cpu_each / bare.cpu_each
        yield Figure(f"CPU in {what}", ratio, "times a bare client's", detail, at_most=3)


def one_slot() -> Iterator[Figure]:
    """A committee and a live lattice against a stand-in with one slot."""
    for what, design in {
        "a committee": committee(3, free=True),
        "a lattice": lattice(8, 1),
    }.items():
        with stand_in(1, SECONDS) as host:
            made = _made(design, host)
            most = _counts(host)["most_in_flight"]
            bare = _bare(made.calls[:BARE_ROUNDS], 1)
        yield _beside_bare(f"{what} on one slot", made, bare, 95)
        yield Figure(f"{what} on one slot", most, "calls in flight", "at their most", None, 8)


def refusals() -> Iterator[Figure]:
    """A sampled group against stand-ins that answer 429 above some rate."""
    for rate, seconds in ((40, SECONDS), (40, 0.005)):
        with stand_in(SLOTS, seconds, rate) as host:
            made, counts = _made(group(80), host), _counts(host)
        detail = f"{counts['answered'] / made.seconds:.1f} answered a second"
        share = 100 * counts["refused"] / len(made.calls)
        what = f"a limit of {rate} a second, with {seconds} s a call"
        yield Figure(what, share, "% refused", detail, at_most=5)


@contextmanager
def _llama_server(slots: int) -> Iterator[str]:
    if not (program := os.environ.get("TEST_LLAMA_SERVER")):
        raise Skipped('needs llama-server: eval "$(.ci/ollama start)"')
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    call = [program, "--model", os.environ["TEST_GGUF"], "--alias", "toy", "--threads", "1"]
    call += ["--parallel", str(slots), "--ctx-size", str(512 * slots)]
    call += ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                        break
                time.sleep(0.1)
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


def llama_server() -> Iterator[Figure]:
    """A live lattice against llama-server with four slots. Needs that program."""
    name, settings = lattice(16, 1)
    settings |= {"agent.api": "openai", "agent.max_tokens": 2, "run.temperatures": 0.5}
    settings |= {"prompt.template": "Team: {neighbours}\nOne word, billing or technical:"}
    settings |= {"prompt.labels": ["billing", "technical"], "prompt.on_invalid": "keep"}
    ours, theirs = [], []
    for seed in range(LLAMA_TURNS):
        # Each has a server of its own, so that neither finds the other's prompts in its cache.
        with _llama_server(4) as host:
            ours.append(_made((name, settings | {"seed": seed}), host))
        with _llama_server(4) as other:
            calls = [(url.replace(host, other), body) for url, body in ours[-1].calls]
            theirs.append(_bare(calls, 4))
    yield _beside_bare("a live lattice on llama-server", _total(ours), _total(theirs), 95)


def _total(turns: list[Made]) -> Made:
    calls, seconds, cpu = zip(*turns, strict=True)
    return Made([call for own in calls for call in own], sum(seconds), sum(cpu))


def _held_at_last_run(design: Design, host: str) -> tuple[int, int]:
    """Return a study's calls, and the bytes that Python holds once its runs are on disk."""
    plan = _plan(design, host)
    tracemalloc.start()
    run_study(plan, _quiet())
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return plan.source.calls, held


def memory() -> Iterator[Figure]:
    """What a study keeps in memory for each further call."""
    designs = {
        "a committee by odds": [committee(count, free=False) for count in (1, 30, 120)],
        "a live lattice": [lattice(runs, 4) for runs in (2, 16, 64)],
    }
    with stand_in(SLOTS, 0) as host:
        for what, sizes in designs.items():
            _, (few, before), (many, after) = (_held_at_last_run(each, host) for each in sizes)
            detail = f"{before / 1e6:.1f} MB after {few:,} calls, {after / 1e6:.1f} after {many:,}"
            growth = (after - before) / (many - few)
            yield Figure(f"memory in {what}", growth, "bytes a call", detail, at_most=500)
