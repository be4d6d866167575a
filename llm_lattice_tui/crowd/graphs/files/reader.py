"""Reading a graph in any format, so that it comes out the same however it was saved."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.base.text import counted, listed, quoted
from llm_lattice_tui.crowd.graphs.files.doubts import NUMERIC
from llm_lattice_tui.crowd.graphs.files.edge_list import read_edge_list, read_edge_table
from llm_lattice_tui.crowd.graphs.files.listing import (
    MAX_AGENTS,
    MAX_EDGES,
    MAX_NAME,
    GraphRows,
    a_few,
    too_many,
    weighed,
)
from llm_lattice_tui.crowd.graphs.files.markup import GML_START, read_gml, read_xml
from llm_lattice_tui.tables.files import encoding_remark, is_parquet, read_text, refusal
from llm_lattice_tui.tables.json_rows import is_json

MAX_BYTES = 256 * MIB
FORMATS = "an edge list in CSV or text, GraphML, GML or GEXF"
UNSETTLED_DIRECTIONS = (
    "the file declares edges that work one way; set network.directed = true, so that an edge from "
    "a to b lets only b see a, or network.directed = false, so that each sees the other"
)
# How the files start that could be mistaken for edge lists.
OTHER_FORMATS = {
    "Pajek": rb"(?im)^\*(vertices|network)\b",
    "Matrix Market": rb"(?im)^%+ *matrixmarket",
    "DOT": rb"(?im)^(strict +)?(di)?graph\b[^\n,]*\n?\{",
    "GDF": rb"(?im)^nodedef>",
    "DIMACS": rb"(?m)^p \w+ \d+ \d+$",
    "an adjacency list": rb"(?m)^[^\s,;|#%]+ \{('.*)?\}$",
}


@dataclass(frozen=True)
class GraphFile:
    # The nodes' names as they are written, lone nodes included, in natural order.
    names: list[str]
    # Sorted pairs of indices into `names`. (a, b) lets b see a; if not directed, a < b.
    edges: Ints
    # What was read and what was left out, in sentences for the user.
    understood: str
    # The number of listed edges that were left out for their weight of 0.
    zero_weights: int


def read_graph(path: Path, *, directed: bool | None, ignore_weights: bool = False) -> GraphFile:
    """Return the graph in a file, without loops or repeats.

    `directed` is network.directed, or None if that was not set.
    """
    text = None if is_parquet(path, MAX_BYTES) else read_text(path, MAX_BYTES)
    if text and not is_json(text.data):
        listing = _read_listing(path, text.data)
    else:
        listing = read_edge_table(path, MAX_BYTES)
    names = _names(path, listing.rows)
    joins = listing.rows["source"] != listing.rows["target"]  # null for a row with one name
    loops, is_listed = int((~joins).sum()), joins.fill_null(False)
    if not is_listed.any():
        raise refusal(path, "no edge joins two nodes; a network needs at least one")
    weights, is_edge = ("", is_listed) if ignore_weights else weighed(path, listing, is_listed)
    zero_weights = int((is_listed & ~is_edge).sum())
    rows = listing.rows.filter(is_edge)
    ends = rows.select(pl.col("source", "target").cast(pl.Enum(names)).to_physical())
    pairs, declared = ends.to_numpy().astype(np.int64), rows["directed"]
    edges, repeats, remark = (_one_way if directed else _both_ways)(pairs, declared)
    if directed is None and declared.any() and len(_one_way(pairs, declared)[0]) < 2 * len(edges):
        raise refusal(path, UNSETTLED_DIRECTIONS)
    if len(edges) > MAX_EDGES:
        raise too_many(path, MAX_EDGES, "edges")

    dropped = {"loop": loops, "repeated edge": repeats}
    unused = sorted(listing.attributes.keys() - {weights}, key=lambda n: (n.lower() != "weight", n))
    left_out = [f"the edges' {a_few(unused)}"] if unused else []
    left_out += [*listing.left_out, *(counted(n, noun) for noun, n in dropped.items() if n)]
    zeros = f": {counted(zero_weights, 'edge')} of weight 0 counted as none" if zero_weights else ""
    sentences = [
        f"Read {listing.form}: {_contents(names, edges, bool(directed))}{_likely_slips(names)}.",
        encoding_remark(path, text.encoding if text else None),
        f"Of {quoted(weights, 30)}, only the sign counts{zeros}." if weights else "",
        f"Left out: {'; '.join(left_out)}." if left_out else "",
        remark,
    ]
    return GraphFile(names.to_list(), edges, " ".join(filter(None, sentences)), zero_weights)


def _one_way(pairs: Ints, declared: pl.Series) -> tuple[Ints, int, str]:
    """Return the directed edges, the number of repeats, and a remark. `declared` goes by pair."""
    both_ways = ~declared.fill_null(True).to_numpy()
    in_order = np.where(both_ways[:, None], np.sort(pairs, axis=1), pairs)
    edges = _distinct(np.concatenate([in_order, in_order[both_ways, ::-1]]))
    remark = "Edges that the file calls undirected work both ways." if both_ways.any() else ""
    return edges, len(pairs) - len(_distinct(in_order)), remark


def _both_ways(pairs: Ints, declared: pl.Series) -> tuple[Ints, int, str]:
    """Return the undirected edges, the number of repeats, and a remark."""
    edges = _distinct(np.sort(pairs, axis=1))
    # A list with every edge both ways, or with none, may well be undirected.
    partly_mutual = len(edges) < len(_distinct(pairs)) < 2 * len(edges)
    has_directions = declared.any() or (declared.has_nulls() and partly_mutual)
    remark = "The file's directions are ignored; set network.directed = true to keep them."
    return edges, len(pairs) - len(edges), remark if has_directions else ""


def _read_listing(path: Path, data: bytes) -> GraphRows:
    # An accent may be stored as a character of its own, which must not make a second node.
    data = unicodedata.normalize("NFC", data.decode()).encode()
    head = data[: 2**16]
    if b"\0" in data:
        raise refusal(path, f"this is not text; save it as {FORMATS}")
    if re.match(rb"\s*<([?!]|graphml|gexf|html)", head):
        return read_xml(path, data)
    if GML_START.search(head):
        return read_gml(path, data)
    for kind, pattern in OTHER_FORMATS.items():
        if re.search(pattern, head.lstrip()):
            raise refusal(path, f"this looks like {kind}; save it as {FORMATS}")
    if path.suffix.lower() in (".graphml", ".gexf", ".gml"):
        raise refusal(path, f"this does not start as a {path.suffix} file does; save it again")
    return read_edge_list(path, data)


def _names(path: Path, rows: pl.DataFrame) -> pl.Series:
    """Return the distinct names in natural order, in which 2 comes before 10."""
    names = pl.concat([rows["source"], rows["target"]]).drop_nulls().unique().alias("name")
    if len(names) > MAX_AGENTS:
        raise too_many(path, MAX_AGENTS, "agents")
    for name in names.filter(names.str.len_chars() > MAX_NAME):
        raise refusal(path, f"the name {quoted(name)} is over the limit of {MAX_NAME:,} characters")
    padded = names.str.replace_all("[0-9]+", "0" * 20 + "$0").str.replace_all(
        "0*([0-9]{20,}?)([^0-9]|$)", "$1$2"
    )
    return pl.DataFrame({"key": padded, "name": names}).sort("key", "name")["name"]


def _distinct(pairs: Ints) -> Ints:
    codes = pl.Series(pairs[:, 0] * MAX_AGENTS + pairs[:, 1]).unique().sort().to_numpy()
    return np.column_stack(np.divmod(codes, MAX_AGENTS))


def _contents(names: pl.Series, edges: Ints, directed: bool) -> str:
    from scipy.sparse import coo_array, csgraph

    size = len(names)
    matrix = coo_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), shape=(size, size))
    pieces, _ = csgraph.connected_components(matrix.tocsr(), directed=False)
    lone = names.filter(np.bincount(edges.ravel(), minlength=size) == 0).to_list()
    counts = [counted(size, "agent"), counted(len(edges), "directed edge" if directed else "edge")]
    apart = (
        f", apart from {counted(len(lone), 'agent')} with no tie ({a_few(lone)})" if lone else ""
    )
    return f"{listed(counts)} in {counted(pieces - len(lone), 'piece')}{apart}"


def _likely_slips(names: pl.Series) -> str:
    """Return a clause about names that may be mistyped. Each stays a node of its own."""
    plain = names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s\p{Cf}]|\.$", "")
    alike = pl.DataFrame({"plain": plain, "name": names}).filter(plain.is_duplicated())
    if len(alike):
        examples = alike.sort("plain", "name")["name"].to_list()
        return f"; names that look alike are separate agents ({a_few(examples)})"
    words = names.filter(~names.str.contains(NUMERIC))
    if 0 < len(words) < len(names) / 4:
        return f"; the names are numbers except {a_few(words.to_list())}"
    return ""
