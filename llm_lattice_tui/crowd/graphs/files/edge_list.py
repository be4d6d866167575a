"""Edge lists: a table with comments, whose header may be missing or stand in a comment."""

import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import polars as pl

from llm_lattice_tui.base.text import counted, quoted
from llm_lattice_tui.crowd.graphs.files import doubts
from llm_lattice_tui.crowd.graphs.files.listing import (
    MAX_AGENTS,
    MAX_EDGES,
    GraphRows,
    are_numbers,
    too_many,
)
from llm_lattice_tui.tables import delimited
from llm_lattice_tui.tables.delimited import HEAD_LINES, ROW, Header, tidy
from llm_lattice_tui.tables.files import refusal
from llm_lattice_tui.tables.sheets import Sheet, has, read_sheet, sheet_below

# Each edge may be listed both ways, and each node by itself.
MAX_LINES = 2 * MAX_EDGES + MAX_AGENTS
_ENDS = (
    "source/target from/to src/dst src/dest src/tgt src/trg source/destination origin/destination "
    "sender/receiver sender/recipient ego/alter node_1/node_2 node_a/node_b id_1/id_2 "
    "vertex_1/vertex_2"
)
# The names of the two ends' columns, the likeliest first, with underscores or without.
ENDS = [
    [end.replace("_", within) + suffix.replace("_", before) for end in pair.split("/")]
    for suffix, pair in product(("", "_id", "_node", "_node_id", "_name"), _ENDS.split())
    for within, before in product(("", "_"), repeat=2)
]
_END_NAMES = {name for pair in ENDS for name in pair}
# A line of nothing but separators, or the rule under a table's header.
FILLER = r'^([\s,;|:=+-]|"")*$'
# networkx writes an edge's attributes as a dictionary, with spaces and commas of its own.
DICTIONARY = r"[\s,;]\{('.*)?\}$"
WEIGHT_IN_DICTIONARY = r"\{.*'(?i:weight)': (?:np\.\w+\()?'?([^,')}]+).*\}$"
TEXT = pl.col("text")


def read_edge_table(path: Path, limit: int) -> GraphRows:
    """Return the edges in JSON or Parquet, whose columns always have names."""
    sheet = read_sheet(path, _END_NAMES, every_column=lambda _: True, limit=limit)
    if not _ends(sheet.headings):
        cause = f"an edge list in {sheet.form} needs the columns source and target"
        raise sheet.error(None, f"{cause}; {has(sheet.headings)}")
    cells = _cells(sheet).with_columns(pl.exclude(ROW).str.normalize("NFC"))
    return _listing(sheet, cells, sheet.headings, directed=None, named=True)


def read_edge_list(path: Path, data: bytes) -> GraphRows:
    """Return the edges in a text, which may have comments and lack a header."""
    delimited.require_short_lines(path, data)
    if delimited.line_count(data) > MAX_LINES:
        raise too_many(path, MAX_LINES, "lines")
    comments, body = _comments_and_body(data)
    if body.is_empty():
        raise refusal(path, "there are only comments; put a name that starts with # or % in quotes")
    top = comments.filter(pl.col(ROW) < body[ROW][0]).tail(HEAD_LINES)
    directed = _declared_direction(path, "\n".join(top["text"]))
    named = _named_header(path, body) or _commented_header(path, body, top)
    line, separator, headings = named or Header(0, *doubts.headless_shape(path, body))
    if body[ROW][-1] == line:
        raise refusal(path, "there is no edge below the header")
    sheet = _sheet(path, body.filter(pl.col(ROW) > line), separator, headings)
    cells = _cells(sheet)
    if not named:
        doubts.refuse_matrix(path, cells)
        headings = doubts.unknown_header(path, cells)
        cells = doubts.without_header(cells) if headings else cells
        if not headings and directed is None:
            doubts.refuse_other_layouts(path, cells)
            doubts.refuse_other_first_rows(path, cells, separator)
    listing = _listing(sheet, cells, headings, directed, named=bool(named))
    names = pl.concat([listing.rows["source"], listing.rows["target"]])
    if not names.unique().str.contains(doubts.NUMERIC).all():
        below = comments.filter(pl.col(ROW) > line)
        doubts.refuse_false_comments(path, below, separator, len(sheet.headings))
        has_gap = (pl.col(ROW).diff() > 1) & ~(pl.col(ROW) - 1).is_in(comments[ROW].implode())
        ends = listing.rows.select(cells[ROW], "source", "target")
        doubts.refuse_appendix(path, ends, body.filter(has_gap)[ROW])
    if body["weight"].count():
        weights = cells.join(body, ROW, "left", maintain_order="left")["weight"]
        listing.attributes["weight"] = weights
    dropped = [
        ((body[ROW] < line).sum(), "line", "above the header"),
        (_idle_rows(listing.rows), "row", "with no edge and no new node"),
        ((comments[ROW] > (line or body[ROW][0])).sum(), "comment", "among the rows"),
    ]
    left_out = [f"{counted(int(count), noun)} {where}" for count, noun, where in dropped if count]
    return replace(listing, left_out=left_out)


def _listing(
    sheet: Sheet, cells: pl.DataFrame, headings: list[str], directed: bool | None, *, named: bool
) -> GraphRows:
    """Return the edges in the cells. `named` says whether a header names the two ends."""
    ends = _ends(headings) or (0, 1)
    rows = cells.select(ROW, source=str(ends[0]), target=str(ends[1]), directed=directed)
    doubts.refuse_false_names(sheet, rows, trust_spaces=named)
    attributes = _attributes(cells, headings, ends)
    for name in [name for name in attributes if tidy(name) == "type"]:  # as Gephi writes it
        types = attributes[name].str.to_lowercase()
        if types.count() and types.is_in(["directed", "undirected"]).all():
            rows = rows.with_columns(directed=types == "directed")
            del attributes[name]
    form = f"no header, so the first two columns from line {rows[ROW].first()!s} on"
    if headings:
        form = f"columns {quoted(headings[ends[0]], 30)} and {quoted(headings[ends[1]], 30)}"
    rows = rows.drop(ROW).cast({"directed": pl.Boolean})
    return GraphRows(rows, f"an edge list ({form})", [], attributes)


def _idle_rows(rows: pl.DataFrame) -> int:
    """Return the number of rows that have no name, or only one that an edge has too."""
    linked = rows.drop_nulls(["source", "target"])
    if len(linked) == len(rows):
        return 0
    joined = pl.concat([linked["source"], linked["target"]]).unique().implode()
    is_known = pl.coalesce("source", "target").is_in(joined).fill_null(value=True)
    return len(rows.filter(is_known)) - len(linked)


def _comments_and_body(data: bytes) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the comments and the other lines that hold something, each as ROW and text.

    The other lines lose a dictionary or a comment at their end, and have the dictionary's `weight`.
    """
    lines = pl.DataFrame({"text": [data.decode()]}).select(TEXT.str.split("\n").explode())
    # Joined files keep their byte-order marks.
    lines = lines.select(TEXT.str.strip_chars(" \ufeff")).with_row_index(ROW, 1)
    lines = lines.filter(~TEXT.str.contains(FILLER))
    marked = TEXT.str.contains(r"^\s*[#%]") & ~TEXT.str.contains(f"^{doubts.SPREADSHEET_ERROR}")
    if b'"' in data:  # the last line of a quoted cell may start with a hashtag
        quotes = TEXT.str.count_matches('"', literal=True)
        marked &= (quotes % 2 == 0) | ((quotes * ~marked).cum_sum() % 2 == 0)
    bare = TEXT.str.replace(DICTIONARY, "").str.replace(r"^([\d\s,;.-]+)\s#.*", "$1")
    body = lines.filter(~marked).with_columns(bare, weight=TEXT.str.extract(WEIGHT_IN_DICTIONARY))
    return lines.filter(marked), body


def _declared_direction(path: Path, comments: str) -> bool | None:
    """Return whether the opening comments of SNAP or KONECT call the graph directed."""
    if re.match(r"% *bip\b", comments):
        cause = "this bipartite KONECT file numbers its two kinds of node alike"
        raise refusal(path, f"{cause}; give them different names, and remove the line % bip")
    found = re.search(r"(?im)^(?:% *(a?sym)\b|# *((?:un)?directed) graph)", comments)
    return (found[1] or found[2]).lower() in ("asym", "directed") if found else None


def _ends(headings: list[str]) -> tuple[int, int] | None:
    """Return the positions of the source and the target, if these headings name them."""
    names = [*map(tidy, headings)]
    found = ((names.index(a), names.index(b)) for a, b in ENDS if a in names and b in names)
    return next(found, None)


def _header_among(path: Path, lines: pl.DataFrame) -> Header | None:
    """Return the first of some lines that names both ends."""
    if (lines := lines.head(HEAD_LINES)).is_empty():
        return None
    header = delimited.find_header(path, "\n".join(lines["text"]).encode() + b"\n", _END_NAMES)
    return header._replace(line=lines[ROW][header.line - 1]) if _ends(header.headings) else None


def _named_header(path: Path, body: pl.DataFrame) -> Header | None:
    if not (header := _header_among(path, body)):
        return None
    line, separator, headings = header
    widths = body.head(HEAD_LINES).select(ROW, width=doubts.cell_count(separator))
    below = widths.filter(pl.col(ROW) > line)["width"]
    if separator == " " and len(headings) > 2 and (below < len(headings)).all():
        return _named_header(path, body.filter(pl.col(ROW) > line))  # a title has the same words
    above = widths.filter(pl.col(ROW) <= line)["width"]
    if separator != " " and (above == above[-1]).sum() > 3:
        raise refusal(path, "a header stands below rows; move it to the top", line)
    names = [*map(tidy, headings)]
    if any(names.count(names[end]) > 1 for end in _ends(headings) or ()):
        raise refusal(path, "two columns have the same name; rename one", line)
    return header


def _commented_header(path: Path, body: pl.DataFrame, top: pl.DataFrame) -> Header | None:
    """Return the header that SNAP and NumPy write as a comment, if it is as wide as the rows."""
    separator = doubts.separator_of(path, body)
    width = body.head(HEAD_LINES).select(doubts.cell_count(separator).max()).item()
    for comment in top.with_columns(TEXT.str.strip_chars_start("#%\t ")).reverse().iter_slices(1):
        if (header := _header_among(path, comment)) and len(header.headings) == width:
            return header._replace(separator=separator)
    return None


def _sheet(path: Path, body: pl.DataFrame, separator: str, headings: list[str]) -> Sheet:
    """Return the table that the lines make without their comments."""
    text = TEXT
    if separator == " ":
        text = text.str.replace(r'^((?:[^"]|"[^"]*")*?)\s#\s.*', "$1").str.replace_all("\t", " ")
        if not body["text"].str.contains('"', literal=True).any():  # tabs are read much faster
            text, separator = text.str.strip_chars().str.replace_all(r"\s+", "\t"), "\t"
    # Each row goes back to its own line, so that errors name the right one.
    gaps = pl.lit("").str.pad_start(pl.col(ROW).diff().fill_null(pl.col(ROW)) - 1, "\n")
    data = (body.select((gaps + text).str.join("\n")).item() + "\n").encode()
    return sheet_below(path, data, Header(body[ROW][0] - 1, separator, headings))


def _cells(sheet: Sheet) -> pl.DataFrame:
    """Return ROW and the columns by position, with null for an empty cell."""
    # Polars keeps the quotes of a cell that is padded.
    name = pl.exclude(ROW).cast(pl.String).str.replace(r'^\s*"(.*)"\s*$', "$1")
    rows = sheet.rows.head(MAX_LINES + 1).with_columns(name.str.strip_chars().replace("", None))
    if len(cells := sheet.collect(rows)) > MAX_LINES:
        raise too_many(sheet.path, MAX_LINES, "rows")
    return cells


def _attributes(
    cells: pl.DataFrame, headings: list[str], ends: tuple[int, int]
) -> dict[str, pl.Series]:
    """Return the other columns by name. Without a header, numbers after the ends are weights."""
    if not headings:
        third = "weight" if "2" in cells and are_numbers(cells["2"]) else "column 3"
        headings = ["", "", third, "time"][: cells.width - 1]
    others = {name: cells[str(at)] for at, name in enumerate(headings) if name and at not in ends}
    return {name: column for name, column in others.items() if column.count()}
