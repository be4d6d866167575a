"""The fields with which the app builds a study of lattices."""

from llm_lattice_tui.preset.grid import RunSettings
from llm_lattice_tui.study.form import (
    LABELS,
    REPLICAS,
    SWEEPS,
    TEMPERATURES,
    TEMPLATE,
    Field,
    KindForm,
    choices_of,
)

FORM = KindForm(
    about="Agents on a square grid, who each see four neighbours.",
    new={"lattice": {"sizes": [8, 12, 16]}, "run": {"temperatures": [0.25, 0.5, 1.0, 2.0]}},
    fields=(
        Field("lattice.sizes", "Sizes", "The side L of each lattice, such as 8, 12.", "numbers"),
        TEMPERATURES,
        REPLICAS,
        SWEEPS,
        Field("lattice.stubborn", "Stubborn", "The share who never change, such as 0.1."),
        Field("lattice.outside_field", "Outside field", "A push towards the first label."),
        Field(
            "run.flip",
            "Flip",
            "How every second replica swaps the labels, which shows a bias.",
            "choice",
            choices_of(RunSettings, "flip"),
        ),
        LABELS,
        TEMPLATE,
    ),
)
