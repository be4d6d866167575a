"""One Parquet file of a results folder: with its checksum, and with spare copies of other files."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from llm_lattice_tui.base import checksums
from llm_lattice_tui.base.disk import MIB, read_bytes
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError

MAX_BYTES = 8192 * MIB
UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def require_utf8_name(path: Path) -> None:
    """Refuse a path that is not UTF-8, since Polars cannot open it."""
    if str(path).encode(errors="replace").decode() != str(path):
        raise InputError(f"{printable(str(path))}: its name is not UTF-8; rename it")


def encoded(frame: pl.DataFrame, spares: dict[str, str]) -> bytearray:
    """Return the frame as Parquet with a checksum. `spares` holds other files' text by name."""
    buffer = io.BytesIO()
    frame.write_parquet(buffer, metadata={**spares, checksums.KEY: checksums.BLANK})
    return checksums.signed_parquet(bytearray(buffer.getbuffer()))


def is_sound(file: Path, schema: dict[str, Any] | None = None) -> bool:
    """Return whether the file is whole, and has this schema if one is given."""
    try:
        # First, since Polars believes the lengths in a damaged file.
        if (intact := checksums.parquet_is_intact(read_bytes(file, MAX_BYTES))) is False:
            return False
        frame = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        if not intact:
            frame.select(pl.all().hash().max()).collect(engine="streaming")
        return schema in (None, dict(frame.collect_schema()))
    except (InputError, *UNREADABLE):
        return False


def spare_in(file: Path, name: str) -> str | None:
    return pl.read_parquet_metadata(file.read_bytes()).get(name) if is_sound(file) else None
