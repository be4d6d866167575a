"""Telling an edge list from the files that look like one, and would give a wrong graph."""

import re
from pathlib import Path

import polars as pl

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.tables.delimited import ROW
from llm_lattice_tui.tables.files import refusal
from llm_lattice_tui.tables.sheets import Sheet

# Without a header: two ends, a weight and a time.
MAX_WIDTH = 4
# A head of counts, as Matrix Market has one, ends within so many rows.
TOP = 3
ADD_HEADER = "start the file with a header that names the columns source and target"
ONE_EDGE_A_ROW = f"write one edge a row (no adjacency list or matrix), and {ADD_HEADER}"
WHOLE = r"^[0-9]+$"
NUMERIC = r"^[-+.]?[0-9][0-9eE\s.,:/+TZ-]*$"  # dates and times too
SPREADSHEET_ERROR = r"#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)"
MISSING = rf"^(NA|NaN|nan|(?i:n/a|null)|<NA>|None|-|{SPREADSHEET_ERROR})$"
ARROW = r"^(<?[-=]+>|<[-=]+|--+|[→←↔])$"
# A spreadsheet's total, or the count of rows that a database prints.
FOOTER = r"(?i)^((grand )?(total|sum)\b|\(?\d+ rows?\b)"
SOURCE, TARGET = pl.col("source"), pl.col("target")


def cell_count(separator: str) -> pl.Expr:
    """Return the number of cells in each line of `text`, up to the last that is not empty."""
    bare = pl.col("text").str.replace_all('"[^"]*"', "x")
    if separator == " ":
        return bare.str.replace(r"\s#\s.*", "").str.count_matches(r"\S+")
    return bare.str.strip_chars_end(separator).str.count_matches(separator, literal=True) + 1


def separator_of(path: Path, body: pl.DataFrame) -> str:
    """Return the separator of lines that have no header to show it."""
    sample = body["text"].gather_every(len(body) // 1000 + 1).str.replace_all('"[^"]*"', "x")
    # KONECT mixes spaces and tabs.
    if sample.str.contains(r"^[\d\s.e+-]*$").all() and sample.str.contains(r"\d +\d").any():
        return " "
    sample = sample.str.strip_chars()
    counts = {each: int(sample.str.contains(each, literal=True).sum()) for each in "\t;|,"}
    best = max(counts, key=counts.__getitem__)
    if not counts[best]:
        return " "
    if sample.str.contains(f"^[^{best}]* [^{best}]*$").sum() > counts[best]:
        cause = f"it is unclear whether spaces or {quoted(best)} separate the cells"
        raise refusal(path, f"{cause}; {ADD_HEADER}")
    return best


def headless_shape(path: Path, body: pl.DataFrame) -> tuple[str, list[str]]:
    """Return the separator of lines without a known header, and names for their columns."""
    separator = separator_of(path, body)
    counts = body.select(cell_count(separator)).to_series()
    if (width := counts.sort()[-1]) > MAX_WIDTH:
        cause = f"{width:,} cells, and no header that says which two are an edge's ends"
        raise refusal(path, f"{cause}; {ONE_EDGE_A_ROW}", body[ROW].filter(counts == width)[0])
    return separator, [f"column {n}" for n in range(max(width, 2))]


def refuse_matrix(path: Path, cells: pl.DataFrame) -> None:
    """Refuse an adjacency matrix, with or without labels."""
    rows = cells.drop(ROW).head(MAX_WIDTH + 1).rows()
    top, side = [*filter(None, rows[0])], [row[0] for row in rows[1:]]
    labelled = len(side) > 1 and len(rows[1]) == len(side) + 1 and top[-len(side) :] == side
    square = len(rows) == len(rows[0]) > 2 and all(map(all, rows))
    if labelled or (square and len({row[n] for n, row in enumerate(rows)}) == 1):
        raise refusal(path, f"this looks like an adjacency matrix; {ONE_EDGE_A_ROW}")


def without_header(cells: pl.DataFrame) -> pl.DataFrame:
    """Return the rows without the first and its repeats, which joined files have."""
    return cells.filter(pl.any_horizontal(pl.exclude(ROW).ne_missing(pl.exclude(ROW).first())))


def unknown_header(path: Path, cells: pl.DataFrame) -> list[str]:
    """Return the first row if it is a header in words of the user's own, or [] if it is an edge."""
    line, *first = cells.row(0)
    rest = without_header(cells)
    ends = [name for name in first[:2] if name]
    names = pl.concat([rest["0"], rest["1"]]).drop_nulls()
    numbers = [bool(re.match(NUMERIC, cell or "")) for cell in first]
    if all(numbers[: len(ends)]) or names.is_in(ends).any() or any(numbers[2:]):
        return []
    others = [cell for cell in first[2:] if cell]
    extras_known = all(re.search("(?i)weight|time|date|value|count|^w$", each) for each in others)
    numbered = len(names) and names.str.contains(WHOLE).all() and not any(numbers)
    if len(ends) == 2 and extras_known and (others or numbered):
        headings = [cell or "" for cell in first]
        # A title or a count could stand above an adjacency list as well.
        if not others:
            refuse_other_first_rows(path, rest, " ")
            refuse_other_layouts(path, rest)
        return headings
    shown = quoted(" ".join(filter(None, first)))
    raise refusal(path, f"{shown} could be a header, a title or nodes; {ADD_HEADER}", line)


def refuse_other_first_rows(path: Path, cells: pl.DataFrame, separator: str) -> None:
    """Refuse numbers at the top that may count the rows or number the columns, and be no edge."""
    line, *opening = cells.row(0)
    nodes = pl.concat([cells["0"][1:], cells["1"][1:]]).drop_nulls().unique()
    remedy = f"remove it if it is no edge, and {ADD_HEADER}"
    if (opening[1] or opening[0]) == str(len(cells) - 1) and len(cells) > 2:
        whole = re.match(WHOLE, opening[0] or "") and nodes.str.contains(WHOLE).all()
        if whole and float(opening[0]) >= len(nodes):
            raise refusal(
                path, f"this could be an edge, or count the nodes and edges; {remedy}", line
            )
    numbered = separator != " " and opening == [str(n) for n in range(len(opening))]
    if numbered and len(nodes) and not nodes.is_in(["0", "1"]).any():
        raise refusal(path, f"this could be an edge, or number the columns; {remedy}", line)
    wide = cells.filter(pl.col("2").is_not_null()) if "2" in cells else cells.clear()
    is_head = 2 * len(wide) < len(cells) and wide[ROW].is_in(cells[ROW][:TOP].implode()).all()
    if is_head and (wide["0"] != wide["1"]).any():
        cause = "the lines down to this one could be a head, since the edges below have fewer cells"
        raise refusal(path, f"{cause}; remove them if they are, and {ADD_HEADER}", wide[ROW][-1])


def refuse_other_layouts(path: Path, cells: pl.DataFrame) -> None:
    """Refuse rows without a header whose first two cells may not be the ends of an edge."""
    first, second = cells["0"], cells["1"]
    extras = cells.drop(ROW, "0", "1")
    for column in extras:
        odd = ~column.str.contains(NUMERIC) | (column.is_not_null() & second.is_null())
        for line in cells[ROW].filter(odd).head(1):
            cause = "it is unclear which two cells are the ends of the edge"
            remedy = f"put names with spaces in quotes, {ONE_EDGE_A_ROW}"
            raise refusal(path, f"{cause}; {remedy}", line)
    if not extras.width or not cells["2"].str.contains(WHOLE).all():
        return
    third = cells["2"]
    if first.str.contains(NUMERIC).all() or not first.is_in(second.implode()).any():
        # Weights may be whole numbers too. But then some node has two rows, or they are all one.
        lists = first.is_unique().all() and (third.n_unique() > 1 or len(cells) == 1)
        # Contact lists start with a time.
        shifted = not first.is_in(second.implode()).any() and third.is_in(second.implode()).any()
        if (lists or (shifted and third.n_unique() > 1)) and second.str.contains(WHOLE).all():
            cause = "the third column could hold weights, or nodes as in an adjacency list"
            raise refusal(path, f"{cause}; {ONE_EDGE_A_ROW}")


def refuse_false_names(sheet: Sheet, rows: pl.DataFrame, *, trust_spaces: bool) -> None:
    """Refuse cells that would become nodes but are likely none."""
    names = pl.concat([rows["source"], rows["target"]]).drop_nulls().unique()

    def refuse_any(suspects: pl.Series, cause: str) -> None:
        if len(suspects):
            found = SOURCE.is_in(suspects.implode()), TARGET.is_in(suspects.implode())
            first = rows.filter(found[0] | found[1]).head(1)
            line, name = first.select(ROW, pl.when(found[0]).then(SOURCE).otherwise(TARGET)).row(0)
            raise sheet.error(line, f"{quoted(name)} {cause}")

    words = names.filter(~names.str.contains(NUMERIC))
    arrows = words.filter(words.str.contains(ARROW))
    refuse_any(arrows, "is no name of a node; remove it, so that each row has just its two ends")
    missing = words.filter(words.str.contains(MISSING))
    if 0 < len(missing) < len(words):  # among names, NA is a node if it is in both columns
        at_both = [missing.is_in(rows[end].implode()) for end in ("source", "target")]
        missing = missing.filter(~(at_both[0] & at_both[1]))
    refuse_any(missing, "could be a node or a missing value; empty the cell, or rename the node")
    decimals = names.filter(names.str.contains(r"^[0-9]+(\.0|(\.[0-9]+)?[eE]\+[0-9]+)$"))
    whole = decimals.cast(pl.Float64).cast(pl.Int64, strict=False).cast(pl.String)
    refuse_any(
        decimals.filter(whole.is_in(names.implode())),
        "is also written as a whole number; write each node's name in one way",
    )
    refuse_any(
        _lists(names, trust_spaces=trust_spaces),
        "looks like a list of nodes; write one edge a row, with the same separator in each",
    )
    last = pl.Series(rows.tail(1).select(SOURCE, TARGET).unpivot()["value"]).drop_nulls()
    in_last_row = words.filter(words.is_in(last.implode()))
    totals = in_last_row.filter(in_last_row.str.contains(FOOTER))
    only_words = len(names) > len(words) + 2 and len(words) == len(in_last_row) == len(last)
    refuse_any(
        words if only_words else totals,
        "looks like a footer; remove its row, or move it up if it is a node",
    )


def refuse_appendix(path: Path, rows: pl.DataFrame, after_gaps: pl.Series) -> None:
    """Refuse words below an empty line that no other row has: a footer, or a second header."""
    below = rows.slice(1).filter(pl.col(ROW).is_in(after_gaps.implode()))
    # Some programs leave an empty line below every row.
    if below.is_empty() or len(below) == len(rows) - 1 > 1:
        return
    names = pl.concat([rows["source"], rows["target"]]).drop_nulls()
    once = names.filter(names.is_unique() & ~names.str.contains(NUMERIC)).implode()
    is_new = SOURCE.is_in(once) & TARGET.is_in(once).fill_null(SOURCE.str.contains(" "))
    for line, name, _ in below.filter(is_new).head(1).rows():
        cause = f"{quoted(name)} could start a footer or another table"
        raise refusal(path, f"{cause}; remove that, or the empty line above if it is a node", line)


def refuse_false_comments(path: Path, comments: pl.DataFrame, separator: str, width: int) -> None:
    """Refuse a comment that could be an edge from a node such as #tag, in rows of this width."""
    between = r"\s+" if separator == " " else rf"[{separator}]"
    cell = r"\S+" if separator == " " else rf"[^{separator}]+"
    like_a_row = rf"^[#%]\w(?:{cell})?{between}{cell}(?:{between}[\d.]+)*$"
    fits = pl.col("text").str.contains(r"^[#%]\w") & cell_count(separator).is_between(2, width)
    suspects = comments.filter(fits | pl.col("text").str.contains(like_a_row))
    for line, text in suspects.head(1).rows():
        remedy = f"put the name in quotes, or a space after {text[0]}"
        raise refusal(path, f"{quoted(text)} could be a comment or an edge; {remedy}", line)


def _lists(names: pl.Series, *, trust_spaces: bool) -> pl.Series:
    """Return the names that are made of other nodes' names, or of numbers, as "[1, 2]" is."""
    marks = r",;|\t\[\]" if trust_spaces else r",;|:\s\[\]"
    parts = names.filter(names.str.contains(f"[{marks}]")).to_frame("name")
    parts = parts.with_columns(part=pl.col("name").str.extract_all(f"[^{marks}]+")).explode("part")
    part = pl.col("part").str.strip_chars("' ").fill_null("")
    is_list = part.is_in(names.implode()).all() | part.str.contains(WHOLE).all()
    return parts.group_by("name").agg(is_list).filter("part")["name"]
