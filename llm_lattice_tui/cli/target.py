"""`--target`: the design that each study recommends, saved as a preset."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from llm_lattice_tui.errors import InputError

if TYPE_CHECKING:
    from llm_lattice_tui.study.findings import Findings


def with_designs(studies: Sequence["Findings"], accuracy: float | None) -> list["Findings"]:
    """Return the findings for a target, if there is one, and save the designs that reach it."""
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.study.findings import aimed_at

    found = aimed_at(studies, accuracy)
    for place, study in enumerate(found):
        try:
            found[place] = study.with_saved_design()
        except InputError as error:
            # The answer has been paid for, and is shown all the same.
            output.tell(f"warning: the design is not saved: {error}")
    return found


def next_steps(studies: Sequence["Findings"]) -> list[str]:
    return [line for study in studies for line in study.next_steps]
