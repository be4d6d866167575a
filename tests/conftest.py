import fcntl
import gc
import os
import socket
from collections import Counter

import pytest

# The libraries' own threads would only spin, here and in each process that a test starts.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("POLARS_MAX_THREADS", "1")

from fake_server import FakeServer
from helpers import workers_of

from llm_lattice_tui.jobs.queue import Queue
from llm_lattice_tui.jobs.variables import KEYS, PROXIES
from llm_lattice_tui.llm.throttle import throttle_at

SLOW = pytest.StashKey[bool]()


def pytest_addoption(parser):
    parser.addoption("--require-real", action="store_true", help="fail without the real servers")
    parser.addoption("--slow", action="store_true", help="also run the longest tests")


def pytest_runtest_setup(item):
    """Skip all long tests at one place, so that they are one line of the summary."""
    if item.stash[SLOW] and not item.config.getoption("--slow"):
        pytest.skip("a long test; run it with: make test ARGS=--slow")


def pytest_collection_modifyitems(items):
    """With `slow(after=1)`, a test's first case runs every time, and only its others are slow."""
    cases = Counter()
    for item in items:
        cases[test := (item.path, item.originalname)] += 1
        marks = item.iter_markers("slow")
        item.stash[SLOW] = any(cases[test] > mark.kwargs.get("after", 0) for mark in marks)
    # The longest start first, or one worker would still be at them when the others are done.
    items.sort(key=lambda item: item.path.name not in ("test_random_walk.py", "test_real_llama.py"))


def pytest_collection_finish():
    """Spare each test the search for garbage among all that the libraries have loaded."""
    gc.freeze()


@pytest.fixture(scope="session")
def closed_port():
    """A loopback address that this process holds, and at which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, closed_port):
    """No test sees the user's cache, results, server, proxies or colours."""
    monkeypatch.setenv("LLM_LATTICE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OLLAMA_HOST", closed_port)
    monkeypatch.setenv("OPENAI_BASE_URL", closed_port)
    for name in ("NO_COLOR", "FORCE_COLOR", *KEYS, *PROXIES, *map(str.upper, PROXIES)):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "fsync", lambda _: None)  # only a power cut could tell
    gc.set_threshold(500_000)  # the command line sets its own
    throttle_at.cache_clear()  # a port may be an earlier test's
    return tmp_path / "home"


@pytest.fixture
def server(monkeypatch):
    with FakeServer() as fake:
        monkeypatch.setenv("OLLAMA_HOST", fake.host)
        monkeypatch.setenv("OPENAI_BASE_URL", fake.host)
        yield fake


@pytest.fixture
def snap_compare(snap_compare):
    """The plugin's comparison, of a screen that has been drawn to the end."""
    from pilots import drawn

    def compare(app, run_before, **options):
        async def play(pilot):
            await run_before(pilot)
            await drawn(pilot)

        return snap_compare(app, run_before=play, **options)

    return compare


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("llm_lattice_tui.llm.retries.LONGEST_WAIT", 0.02)
    monkeypatch.setattr("llm_lattice_tui.llm.capacity.LONGEST_PAUSE", 0.05)


@pytest.fixture(scope="session")
def missing(request):
    """Skips a test that needs a real program, or fails it in CI."""
    return pytest.fail if request.config.getoption("--require-real") else pytest.skip


@pytest.fixture(scope="session")
def real(missing):
    """A setting that `.ci/ollama start` exported."""
    advice = 'no real model server; start one with: eval "$(.ci/ollama start)"'
    return lambda name: os.environ.get(name) or missing(advice)


@pytest.fixture
def queue(home):
    """The test's own queue. Its worker is gone when the test is."""
    own = Queue()
    yield own
    for process in workers_of(own):
        process.kill()


@pytest.fixture
def idle_queue(queue):
    """A queue whose lock the test holds, so that no worker starts."""
    queue.folder.mkdir(parents=True)
    with (queue.folder / "worker.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield queue
