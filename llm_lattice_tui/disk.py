"""Reading text as people save it, and writing so that a crash leaves no half file."""

import codecs
import os
import re
from pathlib import Path

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.limits import read_bytes

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # UTF-16 without a mark shows itself by the zero bytes of its ASCII letters.
    head = data[:200]
    if head.count(0) > len(head) / 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    return "utf-8-sig"


def read_text(path: Path, limit: int) -> str:
    """With any byte-order mark removed, and any kind of line end made a line feed."""
    data = read_bytes(path, limit, pipe=True)
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def unfenced(text: str) -> str:
    """Without the Markdown fence that comes along from a chat. Lines keep their numbers."""
    opening = re.match(r"(\s*)```[\w-]* *(?=\n)", text)
    return opening[1] + text[opening.end() :].rstrip().removesuffix("```") if opening else text


def write_synced(path: Path, data: bytes | bytearray) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_whole(path: Path, data: bytes | bytearray) -> None:
    """Readers see the old file or the new one, never a part."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.part")
    write_synced(temporary, data)
    temporary.replace(path)
