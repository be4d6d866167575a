"""The fields with which the app builds a study of networks."""

from llm_lattice_tui.crowd.graphs.form import graph_fields, graph_file, stubborn_fields
from llm_lattice_tui.study.form import (
    LABELS,
    REPLICAS,
    SWEEPS,
    TEMPERATURES,
    TEMPLATE,
    Field,
    KindForm,
)

FORM = KindForm(
    about="Agents with two to six labels, on your own graph or on a shape.",
    new={"network": {}, "run": {"temperatures": [0.25, 0.5, 1.0, 2.0]}},
    file=graph_file("network"),
    fields=(
        *graph_fields("network"),
        TEMPERATURES,
        REPLICAS,
        SWEEPS,
        Field("network.sees", "Sees", "The most neighbours that one prompt lists."),
        *stubborn_fields("network"),
        LABELS,
        TEMPLATE,
    ),
)
