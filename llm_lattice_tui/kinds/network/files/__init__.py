"""Users' own graphs: edge lists, GraphML, GML and GEXF."""

__all__ = ["BadWeights", "GraphFile", "read_graph"]
