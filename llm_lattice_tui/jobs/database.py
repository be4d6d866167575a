"""The queue's jobs, in SQLite."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError, LatticeError

FORMAT = 1

State = Literal["queued", "running", "paused", "done", "failed", "cancelled"]

_SCHEMA = """
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    position INTEGER NOT NULL,
    state TEXT NOT NULL,
    name TEXT NOT NULL,
    out TEXT NOT NULL,
    done INTEGER NOT NULL DEFAULT 0,
    total INTEGER NOT NULL,
    phase TEXT NOT NULL DEFAULT '',
    share REAL NOT NULL DEFAULT 0,
    calls_per_second REAL,
    seconds_left REAL,
    message TEXT NOT NULL DEFAULT '',
    retry_at REAL,
    deaths INTEGER NOT NULL DEFAULT 0,
    headway REAL NOT NULL DEFAULT 0,
    calls INTEGER NOT NULL DEFAULT 0,
    task TEXT NOT NULL
)
"""
# Added to any queue that lacks it. Earlier versions pass it over, so the format stays.
_IN_FLIGHT = "ALTER TABLE jobs ADD COLUMN in_flight INTEGER"


@dataclass(frozen=True)
class Job:
    id: int
    position: int
    state: State
    name: str
    out: str
    # In runs.
    done: int
    total: int
    # The phase at hand, and how much of it is done.
    phase: str
    share: float
    calls_per_second: float | None
    seconds_left: float | None
    message: str
    # Set while it is paused for its server, and says when to look again.
    retry_at: float | None
    # How many workers in a row died on it without getting further than `headway`.
    deaths: int
    headway: float
    # Since it was last queued by hand: what counts against its budget.
    calls: int
    # A running job's calls at its servers just now.
    in_flight: int | None = None

    @property
    def active(self) -> bool:
        """Whether it will go on without anyone's help."""
        return self.state in ("queued", "running") or self.retry_at is not None

    @property
    def ended(self) -> bool:
        return self.state in ("done", "failed", "cancelled")

    def document(self) -> dict[str, Any]:
        keys = ("id", "state", "done", "total", "out", "name", "calls_per_second", "seconds_left")
        return {key: getattr(self, key) for key in (*keys, "in_flight", "message")}


@dataclass(frozen=True)
class Task:
    """What a job does, fixed when it was added."""

    preset: dict[str, Any]
    setup: dict[str, Any] = field(default_factory=dict)
    # Of the server's key, which is never stored.
    key_fingerprint: str = ""
    # The proxies and other server settings of the shell that added it. Version 0.1 kept none.
    variables: dict[str, str] | None = None
    # Whether the user named the job's folder, and whether it is one of several under that name.
    named: bool = True
    in_set: bool = False
    # The keys that the command varied.
    varied: list[str] = field(default_factory=list)
    # The hash of each function's code, by the member's name.
    code: dict[str, str] = field(default_factory=dict)


_COLUMNS = ", ".join(Job.__dataclass_fields__)


class Jobs:
    """The table, inside one transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def all(self) -> list[Job]:
        """Return the jobs still to do in their order, and then the ended ones, newest first."""
        jobs = [Job(*row) for row in self._database.execute(f"SELECT {_COLUMNS} FROM jobs")]
        return sorted(
            jobs, key=lambda j: (j.ended, j.state != "running", -j.id if j.ended else j.position)
        )

    def get(self, number: int) -> Job:
        query = f"SELECT {_COLUMNS} FROM jobs WHERE id = ?"
        if not (0 < number < 2**63 and (row := self._database.execute(query, [number]).fetchone())):
            raise InputError(f"there is no job {number}; `llm-lattice queue list` shows them")
        return Job(*row)

    def task(self, number: int) -> Task:
        (text,) = self._database.execute("SELECT task FROM jobs WHERE id = ?", [number]).fetchone()
        try:
            return Task(**json.loads(text))
        except (ValueError, TypeError):
            raise LatticeError(
                f"job {number} is damaged in the queue; add it again, which continues its work"
            ) from None

    def last_position(self) -> int:
        return int(self._database.execute("SELECT max(position) FROM jobs").fetchone()[0] or 0)

    def insert(self, name: str, out: Path, total: int, task: Task) -> int:
        cursor = self._database.execute(
            "INSERT INTO jobs (position, state, name, out, total, task) VALUES (?, ?, ?, ?, ?, ?)",
            [self.last_position() + 1, "queued", name, str(out), total, json.dumps(vars(task))],
        )
        return cursor.lastrowid or 0

    def update(self, number: int, **values: Any) -> None:
        assignments = ", ".join(f"{name} = ?" for name in values)
        # A message may quote a file's name, which need not be UTF-8.
        values = {k: printable(v) if isinstance(v, str) else v for k, v in values.items()}
        self._database.execute(
            f"UPDATE jobs SET {assignments} WHERE id = ?", [*values.values(), number]
        )


@contextmanager
def transaction(path: Path) -> Iterator[Jobs]:
    """Open the jobs for one process at a time, without a write-ahead log, as NFS has none."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise LatticeError(
                    f"{path}: queue format {version} is newer than this version reads ({FORMAT}); "
                    "upgrade llm-lattice"
                )
            if not version:
                database.execute(_SCHEMA)
                database.execute(f"PRAGMA user_version = {FORMAT}")
            if "in_flight" not in (row[1] for row in database.execute("PRAGMA table_info(jobs)")):
                database.execute(_IN_FLIGHT)
            yield Jobs(database)
            database.execute("COMMIT")
    except (sqlite3.OperationalError, OSError) as error:
        raise LatticeError(f"cannot use the queue at {path}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise LatticeError(
            f"the queue at {path} is damaged ({error}); move that file away and add the jobs "
            "again, which continues their work"
        ) from None
