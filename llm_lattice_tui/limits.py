"""How large and how deep a file or a reply may be, checked before memory is taken for it."""

import json
import os
import stat
from pathlib import Path
from typing import Any

from llm_lattice_tui.errors import InputError

MIB = 2**20
# Of lists and tables within each other. Ours go six deep.
MAX_DEPTH = 50
TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH}"


def require_shallow(data: object) -> None:
    """Raise ValueError for nesting that a parser can still read, but later recursion could not."""
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        if not (nests := [each for each in level if isinstance(each, dict | list)]):
            return
        level = [x for nest in nests for x in (nest.values() if isinstance(nest, dict) else nest)]
    raise ValueError(TOO_DEEP)


def parse_json(text: str | bytes) -> Any:
    """Parse JSON, or raise ValueError with the cause."""
    try:
        data = json.loads(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    require_shallow(data)
    return data


def read_bytes(path: Path, limit: int, *, first: int | None = None, pipe: bool = False) -> bytes:
    """Return the whole file, or its `first` bytes. `pipe` allows a pipe, to be read once."""
    too_large = InputError(f"{path}: larger than the limit of {limit // MIB:,} MiB for such a file")
    try:
        about = path.stat()
        piped = stat.S_ISFIFO(about.st_mode)
        if not (stat.S_ISREG(about.st_mode) or (pipe and piped)):
            kind = "folder" if path.is_dir() else "pipe" if piped else "device"
            raise InputError(f"{path}: this is a {kind}, and a plain file is needed")
        if about.st_size > limit:
            raise too_large
        # Opening a pipe would wait for ever if nothing writes to it.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            os.set_blocking(file.fileno(), True)
            data = file.read(first or (limit + 1 if piped else -1))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    if len(data) > limit:
        raise too_large
    if piped and not data:
        raise InputError(f"{path}: this is a pipe, and nothing came through it")
    return data
