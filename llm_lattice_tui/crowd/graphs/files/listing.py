"""What a graph file lists, in one form for every format, and the weights of its edges.

Of a weight only the sign counts. That is read from the text, however decimals are marked.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from llm_lattice_tui.base.text import listed, quoted
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.tables.files import refusal

MAX_AGENTS = 1_000_000
MAX_EDGES = 5_000_000
MAX_NAME = 1_000
SCHEMA = {"source": pl.String, "target": pl.String, "directed": pl.Boolean}
IGNORE = 'set network.weights = "ignore" to make every listed edge an ordinary one'
# The names that weights have in files where no column is called so, the likeliest first.
OTHER_NAMES = ("w", "wt", "value", "strength", "sign", "rating", "score", "correlation", "count")
# The names under which a number below 0 says nothing about the tie.
NO_WEIGHTS = r"(?i)time|date|year|(^|[\W_])(id|key|index|start|end|lat|lon|lng|x|y)($|[\W_])"
# Spreadsheets add a currency, a percent sign, or brackets for a minus.
MINUS = r"[-−–(]"
NUMBER = rf"^'?(?:{MINUS}|[+\p{{Sc}}\s])*[.,]?[0-9][0-9.,'’\s]*([eE][-−+]?[0-9]+)?[\p{{Sc}}%\s)-]*$"
NEGATIVE = rf"^[^0-9]*{MINUS}|-$"
ZERO = r"^[^1-9eE]*([eE].*)?$"
FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True)
class GraphRows:
    # As in SCHEMA. A row with one name is a node, and `directed` is null unless the file says.
    rows: pl.DataFrame
    # The file's form, such as "GML (names from label)".
    form: str
    left_out: list[str]
    # What else the file says of each row, as text by its name. The weights are among it.
    attributes: dict[str, pl.Series]


def too_many(path: Path, limit: int, things: str) -> InputError:
    return refusal(
        path, f"more than the limit of {limit:,} {things}; give network.file a smaller graph"
    )


def a_few(names: list[str]) -> str:
    """Return the first names in quotes, and how many more there are."""
    more = [f"{len(names) - 3:,} more"] if len(names) > 3 else []
    return listed([*(quoted(name, 30) for name in names[:3]), *more])


class BadWeights(InputError):
    """A graph can be read only if its weights are ignored."""


def _refusal(path: Path, cause: str, remedy: str) -> BadWeights:
    return BadWeights(str(refusal(path, f"{cause}; {remedy}, or {IGNORE}")))


def weighed(path: Path, listing: GraphRows, is_edge: pl.Series) -> tuple[str, pl.Series]:
    """Return the name of the weights or "", and which rows are edges since theirs is not 0.

    `is_edge` says which rows join two nodes. A negative weight among them is refused.
    """
    rows, columns = listing.rows.filter(is_edge), listing.attributes

    def example(chosen: pl.Series) -> str:
        source, target = rows.filter(chosen).select("source", "target").row(0)
        return f"the edge from {quoted(source, 30)} to {quoted(target, 30)}"

    if not (name := _name_of_weights(columns, is_edge)):
        for other, column in columns.items():
            signs = _signs(column.filter(is_edge).str.to_lowercase().replace(FLAGS))
            if re.search(NO_WEIGHTS, other) or signs.has_nulls():
                continue
            if (signs == 0).any() and (signs > 0).any() and _lists_every_pair(listing.rows):
                cause = f"every pair is listed, and {quoted(other)} may say which are edges"
                raise _refusal(
                    path, cause, 'name it "weight" and fill it with numbers, 0 for no edge'
                )
            if (signs < 0).any():
                cause = f"{quoted(other)} has negative numbers, as for {example(signs < 0)}"
                remedy = "remove that column if they are not"
                raise _refusal(path, f"{cause}, and they may be weights", remedy)
        return "", is_edge
    cells = columns[name].filter(is_edge)
    signs = _signs(cells)
    if (odd := signs.is_null()).any():
        cause = f"the weight {quoted(cells.filter(odd)[0], 30)} is no number, at {example(odd)}"
        raise _refusal(path, cause, "correct or empty it")
    if negative := int((signs < 0).sum()):
        cause = f"{negative:,} of {len(rows):,} edges have a negative weight"
        why = "agents are shown a foe just as they are shown a friend"
        raise _refusal(
            path, f"{cause}, such as {example(signs < 0)}, but {why}", "remove those edges"
        )
    if not (signs > 0).any():
        raise _refusal(path, "every edge has the weight 0, and so is none", "mend that")
    return name, is_edge.clone().scatter(is_edge.arg_true().filter(signs == 0), False)


def _lists_every_pair(rows: pl.DataFrame) -> bool:
    """Return whether the rows join all nodes, or each source to each target as R's table does."""
    pairs = rows.select("source", "target").drop_nulls().unique()
    sources, targets = (end.n_unique() for end in pairs)
    nodes = pl.concat([pairs["source"], pairs["target"]]).n_unique()
    joins = pairs.filter(pl.col("source") != pl.col("target"))
    ties = joins.select(low=pl.min_horizontal(pl.all()), high=pl.max_horizontal(pl.all()))
    is_table = min(sources, targets) > 1 and len(pairs) == sources * targets
    return is_table or 2 * ties.n_unique() == nodes * (nodes - 1)


def _name_of_weights(columns: dict[str, pl.Series], is_edge: pl.Series) -> str:
    """Return the name of the column that holds the weights, or ""."""
    if named := [name for name in columns if "weight" in name.casefold()]:
        return min(named, key=len)
    by_plain_name = {name.casefold(): name for name in columns}
    for plain in OTHER_NAMES:
        name = by_plain_name.get(plain)
        if name and not _signs(columns[name].filter(is_edge)).has_nulls():
            return name
    return ""


def _signs(cells: pl.Series) -> pl.Series:
    """Return −1, 0 or 1 for each number, 1 for an empty cell, and null for any other text."""
    cell = pl.col("cell")
    if (cells == "+").any():  # a signed network may give nothing but the signs
        cells = cells.replace({"+": "1", "-": "-1"})
    sign = (
        pl.when(cell.is_null())
        .then(1)
        .when(~cell.str.contains(NUMBER))
        .then(None)
        .when(cell.str.contains(ZERO))
        .then(0)
        .when(cell.str.contains(NEGATIVE))
        .then(-1)
        .otherwise(1)
    )
    return cells.to_frame("cell").select(sign).to_series()


def are_numbers(cells: pl.Series) -> bool:
    """Return whether every cell that is not empty could be a weight."""
    return not _signs(cells).has_nulls()
