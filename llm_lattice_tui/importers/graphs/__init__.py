"""Users' own graphs: edge lists, GraphML, GML and GEXF."""

from llm_lattice_tui.importers.graphs.reader import GraphFile, read_graph

__all__ = ["GraphFile", "read_graph"]
