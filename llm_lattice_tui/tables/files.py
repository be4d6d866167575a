"""The text of a user's file, which may be packed, a workbook, or in any encoding."""

import bz2
import gzip
import re
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llm_lattice_tui.base.disk import MIB, decode, read_bytes, unfenced
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# What a packed file holds is kept in memory, and a few kilobytes can hold gigabytes.
MAX_UNPACKED = 1024 * MIB
# Kinds of file, by the patterns of their first bytes.
PACKED: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": zstd.open,
}
NOT_TEXT = {
    b"|".join(PACKED): "packed twice",
    rb"\xfd7zXZ|7z\xbc\xaf|(?s:.{257})ustar[\0 ]": "an archive",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted spreadsheet",
    rb"\{\\rtf": "a word processor's file",
    rb"%PDF": "a PDF",
    rb"\x93NUMPY": "a NumPy array",
    rb"PAR1": "Parquet",
}
COLOUR_CODE = re.compile(rb"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Text:
    # UTF-8 with line feeds, and without a Markdown fence around it.
    data: bytes
    # The file's encoding, unless that is Unicode.
    encoding: str | None = None
    # A workbook is given as CSV with a line for each row, and "\r" for a line end within a cell.
    is_workbook: bool = False


def refusal(path: Path, cause: str, row: int | None = None, unit: str = "line") -> InputError:
    """Return the error for a fault in a file, or in one of its rows."""
    return InputError(printable(f"{path}, {unit} {row}: {cause}" if row else f"{path}: {cause}"))


def unpacked(path: Path, limit: int, *, first: int | None = None) -> bytes:
    """Return what a plain or packed file holds, or the `first` bytes of that."""
    start = read_bytes(path, limit, first=10)
    opener = next((opener for mark, opener in PACKED.items() if re.match(mark, start)), None)
    if opener is None:
        return read_bytes(path, limit, first=first)
    limit = min(limit, MAX_UNPACKED)
    try:
        with opener(path) as file:
            # Seeking unpacks without keeping anything.
            if not first and file.seek(limit + 1) > limit:
                cause = f"larger than the limit of {limit // MIB:,} MiB when it is unpacked"
                raise InputError(f"{path}: {cause}")
            file.seek(0)
            return bytes(file.read(first or -1))
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise InputError(f"{path}: this packed file is damaged or cut short") from None


def is_parquet(path: Path, limit: int) -> bool:
    return unpacked(path, limit, first=4) == b"PAR1"


def read_text(path: Path, limit: int, *, verbatim: bool = False) -> Text:
    """Return the text of a file, which may have `limit` bytes when it is unpacked.

    With `verbatim`, the text is meant for a model, so each cell must be as its author saw it.
    """
    data = unpacked(path, limit)
    for mark, kind in NOT_TEXT.items():
        if re.match(mark, data):
            raise InputError(f"{path}: this is {kind}; save it as text, such as CSV, or as .xlsx")
    if data.startswith(b"PK\x03\x04"):
        from llm_lattice_tui.tables.workbooks import as_csv

        return Text(as_csv(path, data, limit, verbatim=verbatim), is_workbook=True)
    text, encoding = decode(path, data if verbatim else COLOUR_CODE.sub(b"", data))
    data = text.encode()
    if b"\r" in data:
        data = re.sub(rb"\r\r*\n?", b"\n", data.replace(b"\r\n", b"\n"))
    data = data.removesuffix(b"\x1a")
    if re.match(rb"\s*```", data):
        data = unfenced(data.decode()).encode()
    if not data or data.isspace():
        raise InputError(f"{path}: the file is empty")
    return Text(data, encoding)


def encoding_remark(path: Path, encoding: str | None) -> str:
    """Return the sentence that names a file's encoding, or "" for Unicode."""
    if encoding is None:
        return ""
    return printable(
        f"{path.name} is taken as {encoding}; if letters look wrong, save it as UTF-8."
    )
