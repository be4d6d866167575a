"""Graph files as people save them give one graph, or a message that names the cause."""

import bz2
import gzip
from pathlib import Path

import networkx as nx
import openpyxl
import polars as pl
import pytest

from llm_lattice_tui.crowd.graphs.files import edge_list, markup, reader
from llm_lattice_tui.crowd.graphs.files.reader import read_graph
from llm_lattice_tui.errors import InputError

NAMES = ["1", "2", "3", "10"]
EDGES = [[0, 1], [0, 2], [1, 2], [2, 3]]
IGNORED = "directions are ignored; set network.directed = true"


@pytest.fixture
def read(tmp_path):
    def read(text, *, directed=False):
        path = tmp_path / "graph.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_graph(path, directed=directed)

    return read


def pairs(graph):
    return {(graph.names[a], graph.names[b]) for a, b in graph.edges}


@pytest.mark.parametrize(
    "text",
    ["a,b\n\nb,c\n\nd,e\n", "a,b\nd,e\n\nb,c\n", "a,b\nb,c\n\n# a pair\nd,e\n"],
)
def test_empty_lines_may_stand_between_edges(read, text):
    assert pairs(read(f"from,to\n{text}")) == {("a", "b"), ("b", "c"), ("d", "e")}


def graphml(inside, default="undirected"):
    return f'<graphml><graph edgedefault="{default}">{inside}</graph></graphml>'


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "1,2\n1,3\n2,3\n3,10",
            "(no header, so the first two columns from line 1 on): 4 agents and 4 edges in 1 p",
        ),
        ("3 10\n\n 3   2 \n2\t1\n1 3 # last\n", "no header"),
        ("Source,Target\r\n1,2\r\n1,3\r\n2,3\r\n3,10\r\n,\r\n", 'columns "Source" and "Target"'),
        ("w;TO;From\n0,5;2;1\n1;3;1\n1;3;2\n1;10;3\n", 'Of "w", only the sign counts.'),
        (",source,target\n0,1,2\n1,1,3\n2,2,3\n3,3,10\n", "4 edges"),
        ("Ties from May to June\n\nfrom to\n1 2\n1 3\n2 3\n3 10\n", "1 line above the header"),
        ("person,friend\n1,2\n1,3\n2,3\n3,10\n", 'columns "person" and "friend"'),
        ("u v weight\n1 2 1\n1 3 4\n2 3 1\n3 10 2\n", 'Of "weight"'),
        ("1,2,.5\n1,3,2\n2,3\n3,10,1e-3\n", 'Of "weight"'),
        ("1 2 3\n1 3 2\n2 3 1\n3 10 2\n", 'Of "weight"'),
        ("1 2 {'weight': 1, 'a': 2}\n1 3 {}\n2 3 {}\n3 10 {}\n", 'Of "weight"'),
        ("1,2\n2,1\n1,3\n3,1\n2,3\n3,2\n3,10\n10,3\n3,3\n", "1 loop; 4 repeated edges."),
        ("1,2\n2,1\n1,3\n2,3\n3,10\n", IGNORED),
        ("# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n1\t3\n2\t3\n3\t10\n", IGNORED),
        (
            "% sym weighted\n% 4 4 4\n1 2\t1 99\n1 3\t1 99\n2 3\t2 99\n3 10\t1 99\n",
            "Left out: the edges",
        ),
        ("from,to\n1,2\n1,3\n#2,10\n\ufefffrom,to\n2,3\n3,10\n", "1 comment among the rows"),
        ("from,to\n#2,10\n1,2\n1,3\n2,3\n3,10\n", "1 comment among the rows"),
        ("u,v\n1,2\n1,3\nu,v\n2,3\n3,10\n", 'columns "u" and "v"'),
        ('from,to,text\n1,2,"a\n#b"\n1,3,"c\n"\n2,3,\n3,10,\n', '"text".'),
        ("from,to\n1,2\n1,3\n,2\n2,3\n3,10\n", "1 row with no edge and no new node"),
        ("| from | to |\n|--|--|\n| 1 | 2 |\n| 1 | 3 |\n| 2 | 3 |\n| 3 | 10 |\n", "4 edges"),
        ("from\tto\n1\t2\n1\t3\n2\t3\n3\t10\n".encode("utf-16"), "4 edges"),
    ],
)
def test_an_edge_list_gives_the_same_graph_however_it_was_saved(read, text, said):
    graph = read(text)
    assert (graph.names, graph.edges.tolist()) == (NAMES, EDGES)
    assert said in graph.understood
    assert (IGNORED in graph.understood) == (said == IGNORED)


@pytest.mark.parametrize(
    "write", [nx.write_graphml, nx.write_gexf, nx.write_gml, nx.write_edgelist]
)
@pytest.mark.parametrize("directed", [False, True])
def test_every_format_gives_the_graph_that_networkx_wrote(tmp_path, write, directed):
    graph = nx.les_miserables_graph()
    graph = nx.DiGraph(list(graph.edges(data=True))) if directed else graph
    write(graph, tmp_path / "graph")
    found = read_graph(tmp_path / "graph", directed=directed)
    assert found.names == sorted(graph)
    assert pairs(found) == {edge if directed else tuple(sorted(edge)) for edge in graph.edges}
    assert "77 agents and 254 " in found.understood
    assert "weight" in found.understood


@pytest.mark.parametrize(
    "text",
    [
        '007 7\n7 "Lee, Ann" # a note\n"Zoë B"\n"#x" a10\na2 a10\n',
        'from,to\n007,7\n7, "Lee, Ann"\nZoë B,\n"#x",a10\na2,a10\n'.encode("utf-16"),
        "7\t007\n7\tLee, Ann\nZoë B\na10\t#x\na2\ta10\n",
    ],
)
def test_names_stay_text_and_lone_nodes_stay(read, text):
    graph = read(text)
    assert graph.names == ["#x", "007", "7", "Lee, Ann", "Zoë B", "a2", "a10"]
    assert pairs(graph) == {("007", "7"), ("7", "Lee, Ann"), ("#x", "a10"), ("a2", "a10")}
    assert 'in 2 pieces, apart from 1 agent with no tie ("Zoë B").' in graph.understood


def test_names_that_may_be_slips_are_kept_and_pointed_out(read):
    graph = read("from,to\nBob,NA\nNA,BOB\n")
    assert graph.names == ["BOB", "Bob", "NA"]
    assert 'look alike are separate agents ("BOB" and "Bob")' in graph.understood
    assert 'numbers except "l"' in read("1 2\n2 l\n2 3\n3 4\n").understood


def test_what_is_said_is_printable(read):
    assert read("from,to,\x1b[2J\né,b,1\n\x1b[1m\n").understood.isprintable()


def test_directions_are_kept_when_asked_and_undirected_edges_work_both_ways(read):
    gephi = "Source,Target,Type,Id,Weight\nb,a,Directed,0,1\nb,c,Undirected,1,1\n"
    graph = read(gephi, directed=True)
    assert pairs(graph) == {("b", "a"), ("b", "c"), ("c", "b")}
    assert graph.understood == (
        'Read an edge list (columns "Source" and "Target"): 3 agents and 3 directed edges in 1 '
        'piece. Of "Weight", only the sign counts. Left out: the edges\' "Id". '
        "Edges that the file calls undirected "
        "work both ways."
    )
    assert IGNORED in read(gephi).understood
    edge = '<edge source="b" target="a"/>'
    assert pairs(read(graphml(edge), directed=True)) == {("a", "b"), ("b", "a")}
    assert IGNORED in read(graphml(edge, "directed")).understood


@pytest.mark.parametrize(
    "text",
    [
        'Creator "x"\ngraph\n[ node [ id 0 label "é" ] node [ id 1 label "007" ]\n'
        'node [ id 2 label "z" ] edge [ source 0 target 1 ] edge [ source 1 target 0 ] ]',
        '<?xml version="1.0" encoding="UTF-16"?><gexf xmlns="http://www.gexf.net/1.3"><graph>'
        '<nodes><node id="é"/><node id="007"/><node id="z"/></nodes>'
        '<edges><edge source="é" target="007"/></edges></graph></gexf>'.encode("utf-16"),
        '<graphml><key id="k" for="node" attr.name="name" attr.type="string"/><graph>'
        '<node id="n0"><data key="k">é</data></node><node id="n1"><data key="k">007</data></node>'
        '<node id="n2"><data key="k">z</data></node><edge source="n0" target="n1"/>'
        "</graph></graphml>",
    ],
)
def test_markup_from_other_programs(read, text):
    graph = read(text)
    assert (graph.names, graph.edges.tolist()) == (["007", "z", "é"], [[0, 2]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("# nothing\n", "only comments"),
        ("source,target\n", "no edge"),
        ("1,1\n2\n", "no edge"),
        ("person,friend\nAnn,Bob\nBob,Cy\n", "line 1: .* could be a header"),
        ("Friends\nAnn,Bob\nBob,Cy\n", "line 1: .* could be a header, a title"),
        ("id,a,b\n1,1,2\n2,1,3\n", "could be a header"),
        ("0,1,1\n1,0,0\n1,0,0\n", "adjacency matrix"),
        (",a,b\na,0,1\nb,1,0\n", "adjacency matrix"),
        (",0,1,2\n0,0,1,1\n1,1,0,0\n2,1,0,0\n", "adjacency matrix"),
        ("1 2 3 4 5\n2 3\n", "line 1: 5 cells"),
        ("1 2 3\n2 3\n3 4\n4\n", "adjacency list"),
        ("0 2\n1 {}\n2 {}\n1 1\n2 {}\n2 0\n", "adjacency list"),
        ("é\n\x1c\n", "could be a header"),
        ("a b c\nb c\n", "line 1: it is unclear which two"),
        ("a -> b\nb -> c\n", "unclear which two"),
        ("Ann Lee Bob Ray\nAnn Lee Cy Day\n", "names with spaces in quotes"),
        ("20 1 2\n20 2 3\n40 1 3\n40 3 4\n", "third column"),
        ("1: 2\n2: 3\n", "list of nodes"),
        ('from,to\na,"b,c"\nb,c\n', 'line 2: "b,c" looks like a list'),
        ("0,1\n10,11\n11,12\n", "line 1: .* number the columns"),
        ("0;1;2\nAnn;Bob;1\nBob;Cy;1\n", "line 1: .* number the columns"),
        ("3\n1 4 2\n5 5 4 1\n2 1\n3 2\n4 3\n5 4\n", "line 3: .* could be a head"),
        ("from,to\na,\"['b', 'c']\"\nb,c\n", "list of nodes"),
        ("3 2\n0 1\n1 2\n", "line 1: .* count the nodes and edges"),
        ("from,to\na,b\nc,NA\n", "line 3: .* missing value"),
        ("from,to\n1,2.0\n2,3.0\n4,\n", 'line 2: "2.0" is also written'),
        ("from,to\n1,2\n2,3\nTotal,2\n", 'line 4: "Total" looks like a footer'),
        ("1 2\n2 3\n3 4\nThe end\n", "line 4: .* footer"),
        ("#REF!,2\n2,3\n", 'line 1: "#REF!" could be a node or a missing value'),
        ("from,to\n1e+05,2\n2,100000\n", "also written as a whole number"),
        ("a|b c\nc d\nd e\n", "unclear whether spaces"),
        ("from,to\na,#b\n#b,#c\n", "line 3: .* comment or an edge"),
        ("Source,Target,Type,Weight\n#a,#b,Undirected,3\nc,#b,,1\n", "line 2: .* comment or an"),
        ("from to day\nc #b Monday\n#a #b Friday\n", "line 3: .* comment or an edge"),
        ("from,to\na,b\nb,c\n\nid,label\na,Ann\nb,Bob\n", 'line 5: "id" .* another table'),
        ("from,to\na,b\nb,c\n\nExported today, by Ann\n", "line 5: .* footer"),
        ("from,to\na,b\nb,c\n\nExported today\n", "line 5: .* footer"),
        (" from | to\n------+---\n a | b\n b | c\n(2 rows)\n", "line 5: .* footer"),
        ("who,whom\na,b\nwho,whom\nb,c\n", "line 1: .* could be a header"),
        ('from,to\n# note\n\na,b\n"c,d\n', "line 5: a quote is not closed"),
        ("from to\na b\nAnn Lee b\n", "line 3: more cells"),
        ("from,to,to\na,b,c\n", "same name"),
        ("a,b\nb,c\nc,d\nfrom,to\nd,e\n", "line 4: a header stands below"),
        ("1 -> 2\n2 -> 3\n", 'line 1: "->" is no name'),
        ("1 -- 2\n2 -- 3\n", 'line 1: "--" is no name'),
        ("from,to,friends\na,b,True\na,c,False\nb,c,True\n", "every pair is listed"),
        ("% bip unweighted\n1 1\n1 2\n", "bipartite"),
        ("*Vertices 2\n*Edges\n1 2\n", "Pajek"),
        ("%%MatrixMarket matrix\n2 2 1\n1 2\n", "Matrix Market"),
        ("digraph G {\na -> b\n}\n", "DOT"),
        ('{"nodes": []}', "JSON needs the columns source and target"),
        ("[[1, 2], [2, 3]]", "entry 1: not an object"),
        ("[]", "JSON"),
        ('{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 2}]}', "both nodes and links"),
        ('{"from": 1, "to": [2, 3]}\n{"from": 2, "to": [3]}', "list of nodes"),
        (b"PK\x03\x04", "spreadsheet"),
        ("from,to\na," + "b" * 1001, "limit of 1,000 characters"),
        ('<!DOCTYPE g [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><graphml>&b;</graphml>', "entities"),
        (graphml("<a>" * 60), "nested deeper"),
        pytest.param("graph [ " + "a [ " * 5000, "nested deeper", id="deep GML"),
        ("<graphml>\n<graph>", "line 2: the XML is damaged or cut short"),
        ("<html></html>", "neither GraphML nor GEXF"),
        (graphml('<node id="a"><graph/></node>'), "one graph"),
        (graphml('<edge source="a"/>'), "edge has no target"),
        ("graph [ node [ id 0 ] edge [ source 0 target 1 ] ]", "as GML .*undefined target"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("module", "limit", "text", "cause"),
    [
        (reader, "MAX_AGENTS", "1 2\n2 3\n", "2 agents; give network.file"),
        (reader, "MAX_EDGES", "1 2\n2 3\n1 3\n", "2 edges"),
        (edge_list, "MAX_LINES", "1 2\n2 3\n1 3\n", "2 lines"),
        (markup, "MAX_XML_BYTES", graphml(""), "for GraphML or GEXF"),
        (markup, "MAX_GML_BYTES", "graph [ ]", "for GML"),
    ],
)
def test_a_graph_past_a_limit_is_refused(read, monkeypatch, module, limit, text, cause):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_manuals_example_is_understood_as_it_says(read):
    page = (Path(__file__).parents[2] / "docs" / "reference" / "graphs.md").read_text("utf-8")
    example = page.split("```")[1].removeprefix("csv")
    shown = [line[2:] for line in page.splitlines() if line.startswith("> ")]
    assert read(example).understood == " ".join(shown)


def test_an_accent_stored_in_two_ways_makes_one_node(read):
    assert read("source,target\nAnn,Zo\u00eb\nZoe\u0308,Bob\n").names == ["Ann", "Bob", "Zo\u00eb"]


@pytest.mark.parametrize("name", ["Vol '99", "Vol 3", "Vol, 2020", "O'Vol"])
def test_a_name_may_hold_another(read, name):
    graph = read(f'Source,Target\nBob,Vol\nBob,"{name}"\nO,Bob\n')
    assert graph.names == sorted(["Bob", "O", "Vol", name])


def test_an_opening_0_1_is_an_edge_where_those_nodes_recur(read):
    graph = read("0,1\n1,2\n2,0\n")
    assert len(graph.edges) == 3
    assert "no header, so the first two columns from line 1 on" in graph.understood


def test_a_table_of_every_pair_is_no_complete_graph(read):
    rows = "a,b,2\na,c,0\nb,b,0\nb,c,1\na,d,0\nb,d,1\n"
    with pytest.raises(InputError, match=r'"Freq" may say which are edges; name it "weight"'):
        read("from,to,Freq\n" + rows)
    assert pairs(read("from,to,weight\n" + rows)) == {("a", "b"), ("b", "c"), ("b", "d")}
    assert len(read("from,to,layer\na,b,0\nb,c,1\nc,d,0\n").edges) == 3


def test_weights_are_called_left_out_only_where_they_were_not_read(tmp_path):
    (path := tmp_path / "graph.csv").write_text("from,to,weight\na,b,1\nb,c,0\n")
    assert "Left out" not in read_graph(path, directed=False).understood
    ignored = read_graph(path, directed=False, ignore_weights=True)
    assert 'Left out: the edges\' "weight"' in ignored.understood


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_a_packed_graph_is_read_as_the_plain_one(read, pack):
    for text in ("# SNAP\n1 2\n2 3\n", graphml('<edge source="a" target="b"/>')):
        assert pairs(read(pack(text.encode()))) == pairs(read(text))


def test_a_workbook_is_an_edge_list(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Our ties"], [], ["To", "From", "Weight"], ["Lee, Ann", 7, 0.5], [7, 8, 0]):
        book.active.append(row)
    book.save(path := tmp_path / "ties.xlsx")
    graph = read_graph(path, directed=True)
    assert (graph.names, pairs(graph)) == (["7", "8", "Lee, Ann"], {("7", "Lee, Ann")})


@pytest.mark.parametrize("write", ["write_parquet", "write_json", "write_ndjson"])
def test_so_is_any_other_table(write, tmp_path):
    frame = pl.DataFrame({"to": [2, 3, 3, 10, 10], "from": [1, 1, 2, 3, 1], "w": [1, 2, 1, 5, 0]})
    getattr(frame, write)(tmp_path / "ties")
    graph = read_graph(tmp_path / "ties", directed=True)
    assert (graph.names, graph.edges.tolist()) == (NAMES, EDGES)


def test_a_legacy_encoding_is_read_and_named(read):
    names = sorted(["営業部の佐藤さん", "総務部の鈴木さん", "経理部の高橋さん", "開発部の田中さん"])
    text = "from,to\n" + "".join(f"{names[0]},{name}\n" for name in names[1:])
    graph = read(text.encode("shift_jis"))
    assert graph.names == names
    assert "is taken as" in graph.understood
    assert "is taken as" not in read(text.encode("utf-16")).understood
