"""Users' own graphs: edge lists, GraphML, GML and GEXF."""

from llm_lattice_tui.importers.graphs.reader import GraphFile, read_graph
from llm_lattice_tui.importers.graphs.weights import BadWeights

__all__ = ["BadWeights", "GraphFile", "read_graph"]
