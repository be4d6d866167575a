"""The fields with which the app names a graph, and that graph as it was read."""

from pathlib import Path
from typing import get_args

from llm_lattice_tui.crowd.graphs.opening import read_as_set
from llm_lattice_tui.crowd.graphs.settings import GraphSettings, Shape
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.study.form import FIRST_ROWS, Field, InputFile, Understood, choices_of


def _read(path: Path, preset: Preset) -> Understood:
    settings = GraphSettings.of(preset)
    graph = read_as_set(path, settings)
    rows = [[graph.names[end] for end in edge] for edge in graph.edges[:FIRST_ROWS]]
    headings = ["agent", "is seen by" if settings.directed else "is tied to"]
    return Understood(graph.understood, headings, rows)


def graph_file(kind: str) -> InputFile:
    return InputFile(
        "a graph",
        Field(f"{kind}.file", "Graph file", "An edge list, GraphML, GML or GEXF.", "file"),
        reading=(
            Field(
                f"{kind}.directed",
                "Directed",
                "Whether only an edge's second end sees its first.",
                "choice",
                ("false", "true"),
            ),
            Field(
                f"{kind}.weights",
                "Weights",
                "With read, an edge of weight 0 is none. With ignore, every edge counts.",
                "choice",
                choices_of(GraphSettings, "weights"),
            ),
        ),
        read=_read,
    )


def graph_fields(kind: str) -> list[Field]:
    return [
        Field(f"{kind}.shape", "or a shape", "A graph made for you.", "choice", get_args(Shape)),
        Field(f"{kind}.sizes", "Sizes", "A shape's agents, or a lattice's side.", "numbers"),
        Field(f"{kind}.degree", "Degree", "The mean number of neighbours in a random shape."),
    ]


def stubborn_fields(kind: str) -> list[Field]:
    places = choices_of(GraphSettings, "placement")
    return [
        Field(f"{kind}.stubborn", "Stubborn", "The share who always hold the last label."),
        Field(f"{kind}.placement", "Placement", "Where the stubborn agents sit.", "choice", places),
    ]
