"""Reading files within limits, and writing them so that a crash leaves no half file."""

import json
import os
import re
import stat
from itertools import takewhile
from pathlib import Path
from typing import Any

from llm_lattice_tui.errors import InputError

# The format in which results folders and recordings are written, and the newest that is read.
NEWEST_FORMAT = 3
MIB = 2**20
# Of lists and tables within each other. Ours go six deep.
MAX_DEPTH = 50
TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH}"
# The commonest encoding is in doubt below the first score. Any other is below the second, or if the
# commonest reaches this share of its score.
WESTERN, FAINT, FAINT_OTHER, CLOSE = "Windows-1252", 0.02, 0.05, 0.75
# How much of each run of plain lines is kept beside lone accents.
PLAIN_BYTES = 60


def require_shallow(data: object) -> None:
    """Raise ValueError for nesting that a parser can still read, but later recursion could not."""
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        if not (nests := [each for each in level if isinstance(each, (dict, list))]):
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


def decode(path: Path, data: bytes) -> tuple[str, str | None]:
    """Return the text of a file's bytes, and the name of their encoding unless it is Unicode."""
    import chardet

    ranked = chardet.detect_all(
        _telling_part(data),
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,
        no_match_encoding=None,
    )
    if (name := ranked[0]["encoding"]) is None:
        raise InputError(f"{path}: this is not text, or holds control codes; save it as UTF-8 text")
    try:
        text = data.decode(name)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: a character is damaged or cut short") from None
    if name.lower().startswith(("utf", "ascii")):
        return text, None
    scores = {each["encoding"]: each["confidence"] for each in ranked}
    needed = FAINT
    if data.decode(WESTERN, "replace") != text:
        needed = max(FAINT_OTHER, scores.get(WESTERN, 0) / CLOSE)
    if scores[name] < needed:
        raise _not_utf8(path, text, ", and too few letters show which encoding it has")
    return text, name


def _telling_part(data: bytes) -> bytes:
    """Return the lines that are not plain ASCII, since the others would drown them.

    Accents that stand alone tell too little, so a few plain words stay to show the language.
    """
    kept = 0 if data.isascii() or re.search(rb"[\x80-\xff]{2}", data) else PLAIN_BYTES
    return re.sub(rb"\n[\t\r -~][\t\n\r -~]*\n", lambda plain: plain[0][:kept] + b"\n", data)


def _not_utf8(path: Path, text: str, remark: str = "") -> InputError:
    line = 1 + len([*takewhile(str.isascii, re.split("\r\n?|\n", text))])
    return InputError(f"{path}, line {line}: not UTF-8 text{remark}; save it as UTF-8")


def read_text(path: Path, limit: int) -> str:
    """Return the text of a preset, with every kind of line end made a line feed."""
    text, encoding = decode(path, read_bytes(path, limit, pipe=True))
    # TOML is Unicode by its standard, and no sentence says how a preset was read.
    if encoding:
        raise _not_utf8(path, text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def unfenced(text: str) -> str:
    """Return the text without the Markdown fence from a chat. Lines keep their numbers."""
    opening = re.match(r"(\s*)```[\w-]* *(?=\n)", text)
    return opening[1] + text[opening.end() :].rstrip().removesuffix("```") if opening else text


def write_synced(path: Path, data: bytes | bytearray) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_whole(path: Path, data: bytes | bytearray) -> None:
    """Replace a file so that readers see the old one or the new one, never a part."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.part")
    write_synced(temporary, data)
    temporary.replace(path)
