"""The fields with which the app builds a study of networks, and a graph as it was read."""

from pathlib import Path
from typing import get_args

from llm_lattice_tui.crowd.graphs.files.reader import read_graph
from llm_lattice_tui.crowd.graphs.settings import Shape
from llm_lattice_tui.kinds.network.settings import NetworkSettings
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.study.form import (
    FIRST_ROWS,
    LABELS,
    REPLICAS,
    SWEEPS,
    TEMPERATURES,
    TEMPLATE,
    Field,
    InputFile,
    KindForm,
    Understood,
    choices_of,
)


def _read(path: Path, preset: Preset) -> Understood:
    settings = NetworkSettings.of(preset)
    directed, ignore = settings.directed, settings.weights == "ignore"
    graph = read_graph(path, directed=directed, ignore_weights=ignore)
    rows = [[graph.names[end] for end in edge] for edge in graph.edges[:FIRST_ROWS]]
    return Understood(graph.understood, ["agent", "is seen by" if directed else "is tied to"], rows)


GRAPH = InputFile(
    "a graph",
    Field("network.file", "Graph file", "An edge list, GraphML, GML or GEXF.", "file"),
    reading=(
        Field(
            "network.directed",
            "Directed",
            "Whether only an edge's second end sees its first.",
            "choice",
            ("false", "true"),
        ),
        Field(
            "network.weights",
            "Weights",
            "With read, an edge of weight 0 is none. With ignore, every edge counts.",
            "choice",
            choices_of(NetworkSettings, "weights"),
        ),
    ),
    read=_read,
)

FORM = KindForm(
    about="Agents with two to six labels, on your own graph or on a shape.",
    new={"network": {}, "run": {"temperatures": [0.25, 0.5, 1.0, 2.0]}},
    file=GRAPH,
    fields=(
        Field("network.shape", "or a shape", "A graph made for you.", "choice", get_args(Shape)),
        Field("network.sizes", "Sizes", "A shape's agents, or a lattice's side.", "numbers"),
        Field("network.degree", "Degree", "The mean number of neighbours in a random shape."),
        TEMPERATURES,
        REPLICAS,
        SWEEPS,
        Field("network.sees", "Sees", "The most neighbours that one prompt lists."),
        Field("network.stubborn", "Stubborn", "The share who always hold the last label."),
        Field(
            "network.placement",
            "Placement",
            "Where the stubborn agents sit.",
            "choice",
            choices_of(NetworkSettings, "placement"),
        ),
        LABELS,
        TEMPLATE,
    ),
)
