"""[view] and [[step]]: what the app shows. None of it changes a result."""

from typing import Annotated, Any, Literal

from pydantic import (
    Field,
)

from llm_lattice_tui.preset.grid import GroupSize, Temperature
from llm_lattice_tui.preset.section import Name, Section

MAX_STEPS = 500

Beside = Literal["none", "no-coupling", "no-field", "flip", "ising", "unsteered"]


class View(Section):
    size: GroupSize | None = None
    temperature: Temperature | None = None
    speed: Annotated[float, Field(gt=0, le=1e6)] | None = None
    sector: Literal[1, -1] | None = None
    beside: Beside | None = None


class Step(Section):
    """A lesson's page. What it sets holds for the following pages too."""

    title: Name
    text: str
    set: dict[str, Any] = {}
