"""GraphML, GEXF and GML, which networkx reads once they are known to be safe and whole."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.parsers import expat

import polars as pl

from llm_lattice_tui.base.disk import MAX_DEPTH, MIB, TOO_DEEP
from llm_lattice_tui.base.text import printable, shortened
from llm_lattice_tui.crowd.graphs.files.listing import SCHEMA, GraphRows, a_few
from llm_lattice_tui.tables.files import refusal

MAX_XML_BYTES = 64 * MIB
MAX_GML_BYTES = 32 * MIB
GML_START = re.compile(rb"(?m)^[ \t]*graph\s*\[")
# networkx finds nothing in a file whose namespace is missing or is spelled another way.
NAMESPACES = {
    "graphml": b"http://graphml.graphdrawing.org/xmlns",
    "gexf": b"http://www.gexf.net/1.2draft",
}
REQUIRED = {"node": ["id"], "edge": ["source", "target"]}


def read_xml(path: Path, data: bytes) -> GraphRows:
    import networkx as nx

    _require_size(path, data, MAX_XML_BYTES, "GraphML or GEXF")
    # The text is UTF-8 by now, whatever its declaration says.
    data = re.sub(rb"\A(\s*)<\?xml[^>]*>", rb"\1", data)
    tags = _count_tags(path, data)
    root = next(iter(tags))
    if root not in NAMESPACES:
        raise refusal(path, "this XML is neither GraphML nor GEXF; save it as one of them")
    if tags["graph"] != 1 or tags["nodes"] > 1:
        raise refusal(path, "the file must hold one graph, with no graphs or groups inside it")
    data = re.sub(rb"""\sxmlns\s*=\s*("[^"]*"|'[^']*')""", b"", data)
    opening = b"<" + root.encode()
    data = data.replace(opening, b'%s xmlns="%s"' % (opening, NAMESPACES[root]))
    if root == "gexf":
        return _listing(path, "GEXF", lambda: nx.read_gexf(io.BytesIO(data)))
    return _listing(path, "GraphML", lambda: nx.read_graphml(io.BytesIO(data)))


def read_gml(path: Path, data: bytes) -> GraphRows:
    import networkx as nx

    _require_size(path, data, MAX_GML_BYTES, "GML")
    # networkx refuses an edge that is listed twice, except in a multigraph.
    text = GML_START.sub(rb"\g<0> multigraph 1 ", data, count=1).decode()
    return _listing(path, "GML", lambda: nx.parse_gml(text, label="id"))


def _require_size(path: Path, data: bytes, limit: int, form: str) -> None:
    if len(data) > limit:
        cause = f"larger than the limit of {limit // MIB} MiB for {form}"
        raise refusal(path, f"{cause}; save it as an edge list")


def _count_tags(path: Path, data: bytes) -> Counter[str]:
    """Return how often each tag occurs, the root first. XML that is unsafe to parse is refused."""
    parser = expat.ParserCreate()
    tags: Counter[str] = Counter()
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        tags[tag] += 1
        if depth > MAX_DEPTH:
            raise refusal(path, TOO_DEEP, parser.CurrentLineNumber)
        for key in REQUIRED.get(tag, ()):
            if not attributes.get(key):
                raise refusal(path, f"this {tag} has no {key}", parser.CurrentLineNumber)

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    def declared(*_: object) -> None:
        cause = "the XML declares entities or defaults, which can expand without limit"
        raise refusal(path, f"{cause}; remove its DOCTYPE", parser.CurrentLineNumber)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.EntityDeclHandler = parser.AttlistDeclHandler = declared
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        cause = f"the XML is damaged or cut short ({expat.ErrorString(error.code)})"
        raise refusal(path, cause, error.lineno) from None
    return tags


def _listing(path: Path, form: str, parse: Callable[[], Any]) -> GraphRows:
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = parse()
    except RecursionError:
        raise refusal(path, TOO_DEEP) from None
    except Exception as error:  # networkx lets through whatever a bad value raises
        cause = f"cannot be read as {form} ({shortened(str(error), 200)})"
        raise refusal(path, f"{cause}; mend it, or save it as an edge list") from None
    key = _naming_key(graph, form)
    names = {node: str(values.get(key, node)) for node, values in graph.nodes(data=True)}
    directed = graph.is_directed()
    rows: list[tuple[object, ...]] = [(names[a], names[b], directed) for a, b in graph.edges()]
    rows += [(name, None, None) for name in names.values()]
    of_nodes = {
        str(each)
        for node, values in graph.nodes(data=True)
        for each, value in values.items()
        if value not in (None, names[node]) and each != key
    }
    left_out = [f"the nodes' {a_few(sorted(of_nodes))}"] if of_nodes else []
    try:
        frame = pl.DataFrame(rows, SCHEMA, orient="row")
    except UnicodeError:
        raise refusal(path, "a node's name holds half a character; rename it") from None
    return GraphRows(frame, f"{form} (names from {key or 'id'})", left_out, _edge_columns(graph))


def _edge_columns(graph: Any) -> dict[str, pl.Series]:
    """Return each attribute of the edges as text, followed by a null for each node."""
    defaults = graph.graph.get("edge_default")  # GraphML and GEXF can declare them
    defaults = defaults if isinstance(defaults, dict) else {}
    keys = {each for *_, values in graph.edges(data=True) for each in values} - {"id"}
    columns = {}
    for key in sorted(keys | defaults.keys(), key=str):
        values = (value for *_, value in graph.edges(data=key, default=defaults.get(key)))
        texts = [None if value in (None, "") else printable(str(value)) for value in values]
        columns[str(key)] = pl.Series(texts, dtype=pl.String).extend_constant(None, len(graph))
    return columns


def _naming_key(graph: Any, form: str) -> str | None:
    """Return the attribute that holds the nodes' names, where their ids only count them."""
    if form == "GML" or all(re.fullmatch(r"n\d+", node) for node in graph):
        for key in ("label", "name"):
            values = [value for _, value in graph.nodes(data=key) if value not in (None, "")]
            if len(set(map(str, values))) == len(graph):
                return key
    return None
