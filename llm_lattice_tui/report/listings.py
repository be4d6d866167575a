"""A table of a report as plain text, for the terminal and the page to lay out."""

from dataclasses import dataclass

from llm_lattice_tui.analysis.estimate import Estimate

NONE = "–"


@dataclass(frozen=True)
class Listing:
    title: str
    headings: list[str]
    rows: list[list[str]]
    # A listing of prose has no headings, and is set to the left.
    prose: bool = False


def cell(estimate: Estimate | None, *, bound: bool = False) -> str:
    """Return an estimate as text. A bound has no error worth showing, and stands in brackets."""
    if not estimate:
        return NONE
    return f"({estimate.value:z.2f})" if bound else str(estimate)


def percent(share: float | None) -> str:
    return NONE if share is None else f"{share:.0%}"


def place_cells(size: int | None, temperature: float | None) -> list[str]:
    """Return a size and a temperature as text. Other people's logs may lack either."""
    return [str(size or NONE), NONE if temperature is None else f"{temperature:.4g}"]
