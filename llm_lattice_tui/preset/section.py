"""What the sections of a preset have in common."""

from itertools import pairwise
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from llm_lattice_tui.formats import Versioned

Name = Annotated[str, Field(min_length=1)]


class Section(Versioned):
    """One table of a preset. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def as_list(value: Any) -> Any:
    """Return a lone number as a list of one, and anything else as it is."""
    return [value] if isinstance(value, int | float) else value


def ascending(values: list[Any]) -> list[Any]:
    """Return the values sorted, or raise ValueError if one is there twice."""
    values = sorted(values)
    for value, following in pairwise(values):
        if value == following:
            raise ValueError(f"holds {value:g} twice")
    return values
