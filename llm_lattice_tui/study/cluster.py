"""Compiled runs on a Dask cluster. Workers get tables and give back rows, and touch no disk."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from llm_lattice_tui import __version__
from llm_lattice_tui.base.progress import TICK, Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId

CONNECT_SECONDS = 10
# Short runs travel together, up to this many updates or runs a task.
TASK_UPDATES, TASK_RUNS = 5 * 10**7, 100
# Tasks sent ahead for each of the cluster's threads.
AHEAD = 4

# Makes one run from its tables. The tables and the result are of the kind's own types.
Simulator = Callable[[Preset, RunId, Any, Progress], Any]


def _simulate(
    version: str, simulate: Simulator, preset: Preset, batch: list[tuple[RunId, Any]]
) -> list[Any]:
    if version != __version__:
        raise LatticeError(f"a worker has llm-lattice {__version__}, not {version}; install that")
    return [simulate(preset, run, tables, Progress()) for run, tables in batch]


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install llm-lattice with its extra, as in "
            "`pip install '.[cluster]'`"
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(printable(f"--scheduler {address}: {error}; write HOST:PORT")) from None
    except OSError:
        raise LatticeError(
            f"no Dask scheduler answers at {printable(address)}; start one with `dask scheduler`"
        ) from None
    try:
        yield Cluster(client)
    finally:
        with suppress(OSError):
            client.close(timeout=CONNECT_SECONDS)


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def run(
        self,
        simulate: Simulator,
        preset: Preset,
        runs: Sequence[RunId],
        tables: Callable[[RunId], Any],
        updates: Callable[[RunId], int],
        finished: Callable[[Any], None],
        progress: Progress,
    ) -> None:
        """Make the runs on the cluster, and pass each result to `finished`.

        Dask repeats the tasks of a worker that dies, and gets the same numbers elsewhere.
        """
        batches = _batches(runs, updates)
        ready: SimpleQueue[Any] = SimpleQueue()
        sent: set[Any] = set()
        while True:
            progress.check()
            with _explained():
                threads = sum(self._client.nthreads().values())
                for batch in islice(batches, max(0, AHEAD * (threads + 1) - len(sent))):
                    work = [(run, tables(run)) for run in batch]
                    future = self._client.submit(
                        _simulate, __version__, simulate, preset, work, pure=False
                    )
                    future.add_done_callback(ready.put)
                    sent.add(future)
            if not sent:
                return
            progress.notice = "" if threads else "Waiting for workers to join the cluster"
            for future in _drained(ready):
                sent.remove(future)
                with _explained():
                    results = future.result()
                for result in results:
                    finished(result)
                    progress.advance(updates(result.run))


def _drained(ready: SimpleQueue[Any]) -> Iterator[Any]:
    """Yield all that is in the queue, after a moment's wait for the first."""
    with suppress(Empty):
        yield ready.get(timeout=TICK)
        while True:
            yield ready.get_nowait()


def _batches(runs: Sequence[RunId], updates: Callable[[RunId], int]) -> Iterator[list[RunId]]:
    batch: list[RunId] = []
    size = 0
    for run in runs:
        batch.append(run)
        size += updates(run)
        if size >= TASK_UPDATES or len(batch) == TASK_RUNS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except LatticeError:
        raise
    except Exception as error:
        raise LatticeError(
            f"the cluster failed: {printable(repr(error))[:300]}. The scheduler and its workers "
            "need this version of llm-lattice. The same command continues the work"
        ) from None
