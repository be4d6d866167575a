"""Generations of a model's cache: asking afresh begins a new one, and leaves the old files be.

A generation is named by a stamp, and the first one by "". New work takes the latest, while a
study that has begun keeps to its own.
"""

import re
import secrets
import time
from pathlib import Path

from llm_lattice_tui.base.disk import write_whole
from llm_lattice_tui.errors import write_failure

_STAMP = re.compile(r"[0-9]{8}T[0-9]{6}Z-[0-9a-f]{8}")


def new_stamp() -> str:
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(4)}"


def is_generation(name: object) -> bool:
    return name == "" or (isinstance(name, str) and bool(_STAMP.fullmatch(name)))


def file_of(stem: Path, generation: str, suffix: str) -> Path:
    return stem.with_name("-".join(filter(None, [stem.name, generation])) + suffix)


def latest(stem: Path) -> str:
    """Return the generation that new work takes."""
    try:
        name = stem.with_suffix(".latest").read_text("ascii", "replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise write_failure(error, stem.parent) from None
    # A damaged file must not lead back to the first generation, which is out of date.
    if not (name and is_generation(name)):
        make_latest(stem, name := new_stamp())
    return name


def make_latest(stem: Path, generation: str) -> None:
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        write_whole(stem.with_suffix(".latest"), generation.encode())
    except OSError as error:
        raise write_failure(error, stem.parent) from None
