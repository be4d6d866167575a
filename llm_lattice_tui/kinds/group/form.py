"""The fields with which the app builds a study of groups."""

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
    about="Agents who each see all the others.",
    new={"group": {"sizes": [10, 20, 50]}, "run": {"temperatures": [0.2], "replicas": 20}},
    fields=(
        Field("group.sizes", "Sizes", "The agents in each group, such as 10, 50.", "numbers"),
        TEMPERATURES,
        REPLICAS,
        SWEEPS,
        Field("group.stubborn", "Stubborn", "The share who always hold the second label."),
        LABELS,
        TEMPLATE,
    ),
)
