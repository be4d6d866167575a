"""What a graph file lists, in one form for every format."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from llm_lattice_tui.base.text import listed, printable, quoted
from llm_lattice_tui.errors import InputError

MAX_AGENTS = 1_000_000
MAX_EDGES = 5_000_000
MAX_NAME = 1_000
SCHEMA = {"source": pl.String, "target": pl.String, "directed": pl.Boolean}


@dataclass(frozen=True)
class Listing:
    # As in SCHEMA. A row with one name is a node, and `directed` is null unless the file says.
    rows: pl.DataFrame
    # The file's form, such as "GML (names from label)".
    form: str
    left_out: list[str]
    # What else the file says of each row, as text by its name. The weights are among it.
    attributes: dict[str, pl.Series]


def refusal(path: Path, cause: str, line: int | None = None) -> InputError:
    return InputError(printable(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}"))


def too_many(path: Path, limit: int, things: str) -> InputError:
    return refusal(
        path, f"more than the limit of {limit:,} {things}; give network.file a smaller graph"
    )


def a_few(names: list[str]) -> str:
    """Return the first names in quotes, and how many more there are."""
    more = [f"{len(names) - 3:,} more"] if len(names) > 3 else []
    return listed([*(quoted(name, 30) for name in names[:3]), *more])
