"""The queue: its verbs, and starting a worker when there is work.

The worker is whoever holds a file lock, never a process id. The lock is tried and handed over
inside the transaction that adds work, and given up inside the one that finds none. So no job can
slip in between a worker's last look and its exit.
"""

import fcntl
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from llm_lattice_tui.base import paths
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.jobs.database import Job, Jobs, State, Task, transaction
from llm_lattice_tui.jobs.variables import Secrets, new_pipe, send_secrets, shell_secrets

Verb = Literal["pause", "resume", "cancel", "retry"]
# The end of a log that is worth showing on a screen.
TAIL_BYTES = 32_000


class Change(NamedTuple):
    allowed: tuple[State, ...]
    result: State
    past: str


CHANGES: dict[Verb, Change] = {
    "pause": Change(("queued", "running", "paused"), "paused", "Paused"),
    "resume": Change(("paused",), "queued", "Resumed"),
    "cancel": Change(("queued", "running", "paused", "failed"), "cancelled", "Cancelled"),
    "retry": Change(("failed", "cancelled"), "queued", "Queued again"),
}


class NewJob(NamedTuple):
    name: str
    out: Path
    runs: int
    task: Task
    # When it is run, among the jobs that are added together.
    turn: int = 0


class Queue:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or paths.queue_dir()
        self.database = self.folder / "queue.sqlite"
        # The jobs' own copies of their questions, graphs and recordings.
        self.inputs = self.folder / "inputs"
        self._pipe = self.folder / "worker.pipe"

    def jobs(self, numbers: Sequence[int] = ()) -> list[Job]:
        """Return the jobs with these numbers, or all, and replace a worker that died."""
        if not (numbers or self.database.exists()):
            return []
        with self._changing() as jobs:
            return [*map(jobs.get, numbers)] or jobs.all()

    def add(self, new: Sequence[NewJob], hosts: Sequence[str] = ()) -> list[Job]:
        """Add jobs. The worker gets this shell's secrets, and the passwords in these addresses."""
        with self._changing(shell_secrets(hosts)) as jobs:
            numbers = [jobs.insert(each.name, each.out, each.runs, each.task) for each in new]
            positions = [jobs.get(number).position for number in numbers]
            in_turn = sorted(zip((each.turn for each in new), numbers, strict=True))
            for (_, number), position in zip(in_turn, positions, strict=True):
                jobs.update(number, position=position)
            added = [*map(jobs.get, numbers)]
            for job in added:
                self.log_path(job.id).unlink(missing_ok=True)  # left by an earlier database
                self.note(job.id, f"Added, to write {job.out}")
        return added

    def change(self, verb: Verb, numbers: Sequence[int] = ()) -> list[Job]:
        """Apply the verb to these jobs, or to all that it suits. A retry takes the failed ones."""
        change = CHANGES[verb]
        with self._changing(shell_secrets() if change.result == "queued" else None) as jobs:
            chosen = [jobs.get(number) for number in dict.fromkeys(numbers)]
            if not numbers:
                allowed = set(change.allowed) - {"cancelled"}
                chosen = [job for job in jobs.all() if job.state in allowed]
            for job in chosen:
                if job.state not in change.allowed:
                    raise InputError(f"cannot {verb} job {job.id}: it is {job.state}")
            for job in chosen:
                set_state(jobs, job.id, change.result)
                jobs.update(job.id, deaths=0, calls=0)
                self.note(job.id, change.past)
            return [jobs.get(job.id) for job in chosen]

    def move(self, number: int, place: int) -> None:
        """Move a job to a place among those that wait, of which 1 runs next."""
        with self._changing() as jobs:
            job, line = jobs.get(number), waiting(jobs.all())
            if job not in line:
                raise InputError(f"cannot move job {number}: it is {job.state}")
            if not 1 <= place <= len(line):
                raise InputError(
                    f"cannot move job {number} to {place}: places are 1 to {len(line)}"
                )
            positions = [each.position for each in line]
            line.remove(job)
            line.insert(place - 1, job)
            for each, position in zip(line, positions, strict=True):
                if each.position != position:
                    jobs.update(each.id, position=position)

    def log_path(self, number: int) -> Path:
        return self.folder / "logs" / f"{number}.log"

    def note(self, number: int, *lines: str) -> None:
        path, stamp = self.log_path(number), datetime.now().strftime("%Y-%m-%d %H:%M:%S")
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8") as log:
            log.writelines(f"{stamp}  {printable(line)}\n" for line in lines)

    def log(self, number: int, *, tail: bool = False) -> str:
        if not (path := self.log_path(number)).exists():
            return ""
        with path.open("rb") as log:
            if tail and path.stat().st_size > TAIL_BYTES:
                log.seek(-TAIL_BYTES, os.SEEK_END)
                log.readline()
            return log.read().decode(errors="replace")

    @contextmanager
    def _changing(self, secrets: Secrets | None = None) -> Iterator[Jobs]:
        with transaction(self.database) as jobs:
            yield jobs
            if any(job.active for job in jobs.all()):
                self._ensure_worker()
                send_secrets(self._pipe, secrets or {})

    def _ensure_worker(self) -> None:
        # Not filelock, which cannot hand a lock to another process.
        with (self.folder / "worker.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            module = "llm_lattice_tui.jobs.worker"
            with (self.folder / "worker.log").open("a") as output, new_pipe(self._pipe) as pipe:
                files = [lock.fileno(), pipe]
                worker = subprocess.Popen(
                    [sys.executable, "-P", "-m", module, str(self.folder), *map(str, files)],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=self.folder,
                    env=os.environ | paths.home_variable(),
                    pass_fds=files,
                    # Its own session: no hang-up reaches it, and it steals no keys.
                    start_new_session=True,
                )
            threading.Thread(target=worker.wait, daemon=True).start()


def waiting(jobs: Sequence[Job]) -> list[Job]:
    return [job for job in jobs if job.state in ("queued", "paused")]


def set_state(
    jobs: Jobs, number: int, state: State, message: str = "", retry_at: float | None = None
) -> None:
    pace = {"calls_per_second": None, "seconds_left": None, "in_flight": None}
    jobs.update(number, state=state, message=message, retry_at=retry_at, **pace)
