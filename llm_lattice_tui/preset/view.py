"""[view] and [[step]]: what the app shows. None of it changes a result."""

from typing import Annotated, Any, Literal

from pydantic import Field

from llm_lattice_tui.preset.grid import GroupSize, Temperature
from llm_lattice_tui.preset.sections import Name, Section

MAX_STEPS = 500

Beside = Literal["none", "no-coupling", "no-field", "flip", "ising", "unsteered"]


class ViewSettings(Section):
    """What the Live screen opens with."""

    size: GroupSize | None = None
    temperature: Temperature | None = None
    speed: Annotated[float, Field(gt=0, le=1e6)] | None = None
    sector: Literal[1, -1] | None = None
    beside: Beside | None = None
    # The question that a committee opens with and waits at, by its number in the file; 0 for none.
    question: Annotated[int, Field(ge=0)] | None = None

    def refuse_lattice_keys(self) -> None:
        """Raise ValueError if this asks for a twin or the flip, which only a lattice has."""
        if self.beside not in (None, "none") or self.sector == -1:
            raise ValueError("view.beside and view.sector are for lattices")


class Step(Section):
    """One page of a lesson. What it sets holds for the following pages too."""

    title: Name
    text: str
    set: dict[str, Any] = {}
