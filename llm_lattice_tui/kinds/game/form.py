"""The fields with which the app builds a study of games."""

from dataclasses import replace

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
    about="Agents who meet in pairs, each say a word, and remember their latest meetings.",
    new={"game": {}},
    file=graph_file("game"),
    fields=(
        *graph_fields("game"),
        Field("game.memory", "Memory", "The latest meetings that an agent remembers."),
        TEMPERATURES,
        REPLICAS,
        replace(SWEEPS, about="The time limit. A sweep has as many meetings as there are agents."),
        *stubborn_fields("game"),
        replace(LABELS, about="The two to 26 words to choose from, between commas."),
        Field(
            "prompt.shuffle_labels",
            "Shuffle",
            "The control: swap the words at random at each turn, so that none can be favoured.",
            "choice",
            ("false", "true"),
        ),
        replace(TEMPLATE, about=r"{history} lists the meetings, and {options} the words."),
    ),
)
