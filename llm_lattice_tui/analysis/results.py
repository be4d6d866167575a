"""The estimates of a study or a fit, in the one shape that the JSON and the Python API share."""

from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class Estimates:
    """Each field is a public name. It is None where a kind of study has no such estimate."""

    points: list[Row] | None = None
    couplings: list[Row] | None = None
    majority_force: list[Row] | None = None
    critical_size: list[Row] | None = None
    tipping: list[Row] | None = None
    panel: Row | None = None
    committees: list[Row] | None = None
    worst_cases: list[Row] | None = None
    pool: int | None = None
    scaling: Row | None = None
    conclusion: Row | None = None

    def document(self) -> dict[str, Any]:
        """Return the estimates that exist, as JSON data."""
        return {name: value for name, value in vars(self).items() if value is not None}
