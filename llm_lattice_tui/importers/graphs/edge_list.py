"""Edge lists in CSV, TSV or text: finding their separator, header and comments."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from llm_lattice_tui.importers.graphs import doubts
from llm_lattice_tui.importers.graphs.listing import (
    MAX_AGENTS,
    MAX_EDGES,
    Listing,
    a_few,
    refusal,
    too_many,
)
from llm_lattice_tui.importers.graphs.weights import are_numbers
from llm_lattice_tui.tables.delimited import (
    HEAD_LINES,
    HEADER_BYTES,
    MAX_COLUMNS,
    ROW,
    line_count,
    read_rows,
    require_short_lines,
    tidy,
)
from llm_lattice_tui.text import counted, quoted

# Each edge may be listed both ways, and each node by itself.
MAX_LINES = 2 * MAX_EDGES + MAX_AGENTS
SEPARATORS = "\t;|,"
# The names of the two ends' columns, the likeliest first.
ENDS = [
    pair.split("/")
    for pair in re.findall(
        r"\S+",
        "source/target from/to src/dst src/dest src/tgt src/trg source/destination "
        "origin/destination sender/receiver sender/recipient ego/alter node1/node2 nodea/nodeb "
        "id1/id2 vertex1/vertex2",
    )
]
# A line of nothing but separators, or the rule under a table's header.
FILLER = r'^([\s,;|:=+-]|"")*$'
WEIGHT_IN_DICTIONARY = r"\{.*'(?i:weight)': (?:np\.\w+\()?'?([^,')}]+).*\}$"
TEXT = pl.col("text")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    cells: list[str]
    ends: tuple[int, int]


def read_edge_list(path: Path, data: bytes) -> Listing:
    require_short_lines(path, data)
    if line_count(data) > MAX_LINES:
        raise too_many(path, MAX_LINES, "lines")
    comments, body = _comments_and_body(data)
    # networkx writes an edge's attributes as a dictionary, with spaces and commas of its own.
    has_attributes = body["text"].str.contains(r"\{'.*\}$").any()
    in_dictionaries = body.select(ROW, weight=TEXT.str.extract(WEIGHT_IN_DICTIONARY))
    body = body.with_columns(
        TEXT.str.replace(r"[\s,;]\{('.*)?\}$", "").str.replace(r"^([\d\s,;.-]+)\s#.*", "$1")
    )
    if body.is_empty():
        raise refusal(path, "there are only comments; put a name that starts with # or % in quotes")
    top = comments.filter(pl.col(ROW) < body[ROW][0]).tail(HEAD_LINES)
    directed = _declared_direction(path, "\n".join(top["text"]))
    left_out = ["the edges' attributes, such as weights"] if has_attributes else []

    if header := _find_header(path, body, top):
        if above := (body[ROW] < header.line).sum():
            left_out.append(f"{counted(int(above), 'line')} above the header")
        separator, headings, ends = header.separator, header.cells, header.ends
        body = body.filter(pl.col(ROW) > header.line)
        comments = comments.filter(pl.col(ROW) > header.line)
        names = [tidy(each) for each in headings]
        kept = {names[end] for end in ends} | {"type"}
        kept |= {name for name in names if name and names.count(name) == 1}
        cells = _read_cells(path, body, separator, names, kept)
    else:
        separator, ends = _separator(path, body), (0, 1)
        sample = [_split(text, separator) for text in body["text"].head(HEAD_LINES)]
        doubts.refuse_matrix(path, sample)
        width = _width(path, body, separator)
        cells = _read_cells(path, body, separator, [f"column {n}" for n in range(width)], None)
        headings = doubts.unknown_header(path, cells)
        cells = cells.slice(1) if headings else cells
        if not headings and directed is None:
            doubts.refuse_other_layouts(path, cells)

    source, target = (pl.col(str(end)) for end in ends)
    rows = cells.select(ROW, source=source, target=target, directed=pl.lit(directed, pl.Boolean))
    used = list(ends)
    if (types := _edge_types(cells, headings)) is not None:
        rows = rows.with_columns(directed=types)
        used.append(int(types.name))
    doubts.refuse_false_names(path, rows, comments, separator, trust_spaces=header is not None)
    if headings:
        form = f"columns {quoted(headings[ends[0]], 30)} and {quoted(headings[ends[1]], 30)}"
        others = [each for n, each in enumerate(headings) if n not in used and each]
        others.sort(key=lambda each: tidy(each) != "weight")
        if others:
            left_out.append(f"the column{'s' if others[1:] else ''} {a_few(others)}")
    else:
        form = "no header, the first two columns"
        if extra := sum(column.count() > 0 for column in cells.drop(ROW, "0", "1")):
            left_out.append(f"{counted(extra, 'more column')}, such as weights")
    linked = rows.drop_nulls(["source", "target"])
    if len(linked) < len(rows):
        single = rows.filter(doubts.SOURCE.is_null() | doubts.TARGET.is_null())
        name = pl.coalesce("source", "target")
        joined = pl.concat([linked["source"], linked["target"]]).unique().implode()
        if spare := len(single.filter(name.is_null() | name.is_in(joined))):
            left_out.append(f"{counted(spare, 'row')} with no edge and no lone node")
    if among_rows := (comments[ROW] > (rows[ROW].first() or 0)).sum():
        left_out.append(f"{counted(int(among_rows), 'comment')} among the rows")
    attributes = _attributes(cells, headings, used)
    if has_attributes:
        weights = cells.select(ROW).join(in_dictionaries, ROW, "left", maintain_order="left")
        attributes = {"weight": weights["weight"]} | attributes
    return Listing(rows.drop(ROW), f"an edge list ({form})", left_out, attributes)


def _attributes(cells: pl.DataFrame, headings: list[str], used: list[int]) -> dict[str, pl.Series]:
    """Return the other columns by name. Without a header, numbers after the ends are weights."""
    if not headings:
        return {"weight": cells["2"]} if "2" in cells and are_numbers(cells["2"]) else {}
    return {
        heading: cells[str(position)]
        for position, heading in enumerate(headings)
        if heading and position not in used and str(position) in cells
    }


def _comments_and_body(data: bytes) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the comments and the other lines that hold something, each as ROW and text."""
    lines = pl.DataFrame({"text": [data.decode()]}).select(TEXT.str.split("\n").explode())
    # Joined files keep their byte-order marks.
    lines = lines.select(TEXT.str.strip_chars(" \ufeff")).with_row_index(ROW, 1)
    lines = lines.filter(~TEXT.str.contains(FILLER))
    marked = TEXT.str.contains(r"^\s*[#%]") & ~TEXT.str.contains(f"^{doubts.SPREADSHEET_ERROR}")
    if b'"' in data:  # the last line of a quoted cell may start with a hashtag
        quotes = TEXT.str.count_matches('"', literal=True)
        marked &= (quotes % 2 == 0) | ((quotes * ~marked).cum_sum() % 2 == 0)
    is_comment = lines.select(marked).to_series()
    return lines.filter(is_comment), lines.filter(~is_comment)


def _declared_direction(path: Path, comments: str) -> bool | None:
    """Return whether the opening comments of SNAP or KONECT call the graph directed."""
    if re.match(r"% *bip\b", comments):
        cause = "this bipartite KONECT file numbers its two kinds of node alike"
        raise refusal(path, f"{cause}; give them different names, and remove the line % bip")
    found = re.search(r"(?im)^(?:% *(a?sym)\b|# *((?:un)?directed) graph)", comments)
    return (found[1] or found[2]).lower() in ("asym", "directed") if found else None


def _split(text: str, separator: str) -> list[str]:
    text = text[: HEADER_BYTES // 2]
    text = " ".join(text.split()) if separator == " " else text
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells[:MAX_COLUMNS]] or [""]


def _separator(path: Path, body: pl.DataFrame) -> str:
    sample = body["text"].gather_every(len(body) // 1000 + 1).str.replace_all('"[^"]*"', "x")
    # KONECT mixes spaces and tabs.
    if sample.str.contains(r"^[\d\s.e+-]*$").all() and sample.str.contains(r"\d +\d").any():
        return " "
    sample = sample.str.strip_chars()
    counts = {each: int(sample.str.contains(each, literal=True).sum()) for each in SEPARATORS}
    best = max(counts, key=counts.__getitem__)
    if not counts[best]:
        return " "
    if sample.str.contains(f"^[^{best}]* [^{best}]*$").sum() > counts[best]:
        cause = f"it is unclear whether spaces or {quoted(best)} separate the cells"
        raise refusal(path, f"{cause}; {doubts.ADD_HEADER}")
    return best


def _ends(cells: list[str]) -> tuple[int, int] | None:
    """Return the positions of the source and the target, if these cells name them."""
    plain = [tidy(cell).replace("_", "") for cell in cells]
    for suffix in ("", "id", "node", "nodeid", "name"):
        for source, target in ENDS:
            if source + suffix in plain and target + suffix in plain:
                return plain.index(source + suffix), plain.index(target + suffix)
    return None


def _find_header(path: Path, body: pl.DataFrame, top: pl.DataFrame) -> Header | None:
    """Return the line that names both ends. SNAP and NumPy write it as a comment."""
    head = body.head(HEAD_LINES).rows()
    for separators in (SEPARATORS, " "):  # a title may use the same words, so spaces come last
        for index, (line, text) in enumerate(head):
            for separator in separators:
                if not (ends := _ends(cells := _split(text, separator))):
                    continue
                widths = [len(list(filter(None, _split(t, separator)))) for _, t in head]
                if separator == " " and max(widths[index + 1 :], default=0) < len(cells) > 2:
                    continue
                if separator != " " and widths[:index].count(widths[index]) > 2:
                    raise refusal(path, "a header stands below rows; move it to the top", line)
                names = [tidy(cell) for cell in cells]
                if any(names.count(names[end]) > 1 for end in ends):
                    raise refusal(path, "two columns have the same name; rename one", line)
                return Header(line, separator, cells, ends)
    separator = _separator(path, body)
    width = max(len(_split(text, separator)) for _, text in head)
    for line, text in reversed(top.rows()):
        for each in SEPARATORS + " ":
            cells = _split(text.lstrip("#%\t ") or "#", each)
            if len(cells) == width and (ends := _ends(cells)):
                return Header(line, separator, cells, ends)
    return None


def _width(path: Path, body: pl.DataFrame, separator: str) -> int:
    """Return the number of cells in the widest row of a file without a known header."""
    bare = TEXT.str.replace_all('"[^"]*"', "x")
    if separator == " ":
        count = bare.str.replace(r"\s#\s.*", "").str.count_matches(r"\S+")
    else:
        count = bare.str.strip_chars_end(separator).str.count_matches(separator, literal=True) + 1
    width, line = body.select(count.max(), pl.col(ROW).get(count.arg_max())).row(0)
    if width > doubts.MAX_WIDTH:
        cause = f"{width:,} cells, and no header that says which two are an edge's ends"
        raise refusal(path, f"{cause}; {doubts.ONE_EDGE_A_ROW}", line)
    return max(int(width), 2)


def _read_cells(
    path: Path, body: pl.DataFrame, separator: str, names: list[str], kept: set[str] | None
) -> pl.DataFrame:
    """Return ROW and the `kept` columns by position, with null for an empty cell."""
    text = body["text"]
    if separator == " ":
        cell = r'"(?:[^"]|"")*"|#\s.*|\S+'
        text = text.str.extract_all(cell).list.join("\t").str.replace(r"\t#\s.*", "")
        separator = "\t"
    columns = [str(n) for n, name in enumerate(names) if name in (kept or names)]
    header_again = "(?i)" + ".*".join(re.findall(r"[^\W_]+", " ".join(names))[:4])
    too_wide = text.str.count_matches(separator, literal=True) >= len(names)
    if not (too_wide | text.str.contains(f'"|{header_again}')).any():
        # Plain rows are only split, which is several times as fast.
        parts = text.str.split(separator)
        cells = body.select(ROW, **{n: parts.list.get(int(n), null_on_oob=True) for n in columns})
    else:
        # Each row goes back to its own line, so that errors name the right one.
        gaps = body[ROW].diff().fill_null(body[ROW][0]) - 1
        text = pl.select(pl.lit("").str.pad_start(gaps, "\n") + text).to_series()
        data = (text.str.join("\n").item() + "\n").encode()
        rows = read_rows(path, data, separator, names, body[ROW][0], kept or names)
        name = pl.col(columns).cast(pl.String).str.replace(r'^\s*"(.*)"\s*$', "$1")
        cells = rows.with_columns(name).collect()
    return cells.with_columns(pl.col(columns).str.strip_chars().replace("", None))


def _edge_types(cells: pl.DataFrame, headings: list[str]) -> pl.Series | None:
    """Return whether each edge is directed, from the column Type that Gephi writes."""
    names = [tidy(heading) for heading in headings]
    if "type" not in names:
        return None
    types = cells[str(names.index("type"))].str.to_lowercase()
    known = types.count() and types.is_in(["directed", "undirected"]).all()
    return types == "directed" if known else None
