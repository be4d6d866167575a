"""Users' own graphs: edge lists, GraphML, GML and GEXF."""
