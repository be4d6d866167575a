"""The files and folders that a user's function reads, so that a change of them is noticed.

Python announces each file that it opens and each folder that it lists (PEP 578). The state in
which a function first found each is noted in the cache folder, where later commands look it up.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from hashlib import file_digest
from pathlib import Path
from typing import Any

from llm_lattice_tui.base import paths, seeds
from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.llm.journal import journal_entries, journal_line

# A larger file is known by its size and its time.
MAX_HASHED = 64 * MIB
# The state of what the function writes itself, such as its log, and of what is not there.
OWN, ABSENT = "own", "absent"
SYSTEM = (sys.prefix, sys.base_prefix, "/dev", "/etc", "/proc", "/run", "/sys", "/usr")
CODE = (".py", ".pyc", "__pycache__")

_watcher: ContextVar["FunctionData | None"] = ContextVar("watcher", default=None)


class FunctionData:
    """What the code in one file was seen to read. `code` is the hash of that code."""

    def __init__(self, file: Path, code: str) -> None:
        self._file = file.absolute()
        self._notes = paths.cache_dir() / "functions" / seeds.digest(str(self._file), code)[:20]
        # Each name that this process has met, and whether it was written.
        self._met: set[tuple[str, bool]] = set()

    @cached_property
    def first_states(self) -> dict[str, str]:
        """The state in which each was first found, by the name under which it was opened."""
        states: dict[str, str] = {}
        with suppress(OSError):
            for name, state in map(json.loads, filter(None, journal_entries(self._notes))):
                if state == OWN or name not in states:
                    states[name] = state
        own = {Path(name).absolute() for name, state in states.items() if state == OWN}
        return {name: state for name, state in states.items() if Path(name).absolute() not in own}

    @cached_property
    def changes(self) -> dict[str, str]:
        """The state of each that differs from its first. One that is gone cannot be judged."""
        now = {name: _state(Path(name)) for name in self.first_states}
        return {
            name: state
            for name, state in now.items()
            if state not in (ABSENT, self.first_states[name])
        }

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Note what this thread reads meanwhile."""
        _listen()
        token = _watcher.set(self)
        try:
            yield
        finally:
            _watcher.reset(token)

    def note(self, name: str, *, written: bool) -> None:
        if (name, written) in self._met:
            return
        self._met.add((name, written))
        if self._is_data(Path(name).absolute()) and (written or name not in self.first_states):
            entry = [name, OWN if written else _state(Path(name))]
            self._notes.parent.mkdir(parents=True, exist_ok=True)
            with self._notes.open("ab") as notes:
                notes.write(journal_line(json.dumps(entry).encode()))

    def _is_data(self, path: Path) -> bool:
        """Return whether a path may hold the user's data, unlike code or a key in `.env`."""
        shared = os.path.commonpath([path, self._file])
        if _is_passed_over(path.name) or path in (Path.cwd(), *map(Path, sys.path)):
            return False  # results and figures come and go in these folders
        if any(map(_is_passed_over, path.relative_to(shared).parts)):
            return False
        beside = shared == str(self._file.parent) and "site-packages" not in path.parts
        return beside or not any(map(path.is_relative_to, SYSTEM))


def _is_passed_over(name: str) -> bool:
    return name.endswith(CODE) or (name.startswith(".") and name != "..")


def _state(path: Path) -> str:
    """Return a hash of a file's content, or of the names in a folder."""
    with suppress(OSError):
        if path.is_dir():
            names = (each.name for each in path.iterdir())
            return seeds.digest(sorted(name for name in names if not _is_passed_over(name)))
        if (about := path.stat()).st_size > MAX_HASHED:
            return seeds.digest(about.st_size, about.st_mtime_ns)
        if path.is_file():
            with path.open("rb") as file:
                return file_digest(file, "sha256").hexdigest()
    return ABSENT


@cache
def _listen() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.listdir", "os.scandir", "os.rename"):
        return
    path = arguments[1 if event == "os.rename" else 0]
    if not ((data := _watcher.get()) and isinstance(path, str | bytes | os.PathLike)):
        return
    written = event == "os.rename" or (event == "open" and arguments[2] & os.O_ACCMODE != 0)
    token = _watcher.set(None)  # taking the note opens files too
    try:
        with suppress(OSError, ValueError):  # the function's own call will name a bad path
            data.note(name := os.fsdecode(path), written=written)
            if written:
                data.note(str(Path(name).parent), written=True)
    finally:
        _watcher.reset(token)
