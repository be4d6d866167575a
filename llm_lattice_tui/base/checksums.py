"""Files that carry their own checksum, so that a changed byte cannot pass for a result.

A file without one was written by another program, and is taken as it is.
"""

import json
import zlib
from hashlib import sha256
from typing import Any

KEY = "checksum"
# A Parquet file is written with this among its metadata, and the digits are filled in after.
BLANK = "llm-lattice crc32 00000000"
_MARK, _ZEROS = BLANK[:-8].encode(), BLANK[-8:].encode()


class Edited(ValueError):
    """A JSON document does not fit its checksum."""


def _of_document(data: dict[str, Any]) -> str:
    """Return the checksum of the content, whatever its line ends, indents and key order."""

    def number(text: str) -> float:
        return int(value) if (value := float(text)).is_integer() else value

    plain = json.loads(json.dumps(data), parse_float=number)
    return f"{zlib.crc32(json.dumps(plain, sort_keys=True).encode()):08x}"


def signed(data: dict[str, Any]) -> dict[str, Any]:
    return data | {KEY: _of_document(data)}


def verified(document: dict[str, Any]) -> dict[str, Any]:
    """Return the document without its checksum, or raise Edited if that does not fit."""
    data = {key: value for key, value in document.items() if key != KEY}
    if KEY in document and document[KEY] != _of_document(data):
        raise Edited(f"it was changed after it was written, as its key {KEY} shows")
    return data


def sealed(text: str, comment: str) -> str:
    """Return a text with a last line that holds its checksum. `comment` is that line's format."""
    return text + comment.format(f"sha256 {sha256(text.encode(errors='replace')).hexdigest()}")


def is_sealed(text: str, comment: str) -> bool:
    """Return whether a text is just as `sealed` returned it."""
    body, newline, _ = text.removesuffix("\n").rpartition("\n")
    return text == sealed(body + newline, comment)


def _of_parquet(data: bytes | bytearray) -> tuple[slice, bytes] | None:
    """Return where the checksum's digits stand in a Parquet file, and what they should be."""
    footer = max(0, len(data) - 8 - int.from_bytes(data[-8:-4], "little"))
    if (mark := data.rfind(_MARK, footer)) < 0:
        return None
    start, view = mark + len(_MARK), memoryview(data)
    before = zlib.crc32(_ZEROS, zlib.crc32(view[:start]))
    return slice(start, start + 8), b"%08x" % zlib.crc32(view[start + 8 :], before)


def signed_parquet(data: bytearray) -> bytearray:
    found = _of_parquet(data)
    assert found, "written without BLANK"
    data[found[0]] = found[1]
    return data


def parquet_is_intact(data: bytes) -> bool | None:
    """Return whether the file fits its checksum, or None if it has none."""
    found = _of_parquet(data)
    return data[found[0]] == found[1] if found else None
