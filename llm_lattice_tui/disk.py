"""Reading text as people save it, and writing so that a crash leaves no half file."""

import os
import re
from itertools import takewhile
from pathlib import Path

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.limits import read_bytes


def decode(path: Path, data: bytes) -> tuple[str, str | None]:
    """Return the text of a file's bytes, and the name of their encoding unless it is Unicode."""
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    # chardet scores only the start of its input, where lines of plain ASCII would drown the rest.
    rest = re.sub(rb"\n[\t\r -~][\t\n\r -~]*\n", b"\n", data)
    found = chardet.detect(rest, encoding_era=era, max_bytes=len(rest) + 1, no_match_encoding=None)
    if (name := found["encoding"]) is None:
        raise InputError(f"{path}: this is not text, or holds control codes; save it as UTF-8 text")
    try:
        return data.decode(name), None if name.lower().startswith(("utf", "ascii")) else name
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: a character is damaged or cut short") from None


def read_text(path: Path, limit: int) -> str:
    """Return the text of a preset, with every kind of line end made a line feed."""
    text, encoding = decode(path, read_bytes(path, limit, pipe=True))
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # TOML is Unicode by its standard, and no sentence says how a preset was read.
    if encoding:
        line = 1 + len([*takewhile(str.isascii, text.split("\n"))])
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8")
    return text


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
