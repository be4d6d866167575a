"""Reading text as people save it, and writing so that a crash leaves no half file."""

import os
import re
from pathlib import Path

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.limits import read_bytes

UNICODE = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be"


def decode(data: bytes, code_page: str = "utf-8", errors: str = "strict") -> str:
    """Return the text of bytes in any Unicode encoding, or else in `code_page`."""
    import chardet

    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=[*UNICODE.split(), code_page],
        no_match_encoding=code_page,
    )
    # Text that is dense with colour codes counts as binary, and is given no encoding.
    return data.decode(found["encoding"] or code_page, errors)


def read_text(path: Path, limit: int) -> str:
    """Return the text of a Unicode file, with every kind of line end made a line feed."""
    data = read_bytes(path, limit, pipe=True)
    try:
        text = decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None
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
