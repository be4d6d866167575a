"""The size and temperature at which a report shows its details."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from llm_lattice_tui.analysis.lattice.points import Point
from llm_lattice_tui.errors import InputError

# A typed temperature matches one of the grid within this share, since those are printed rounded.
CLOSE = 0.005

# A size and a temperature. Plots that show all temperatures at once have none.
Place = tuple[int, float | None]


@dataclass(frozen=True)
class Focus:
    """A study at one place. Each kind adds its findings."""

    # The name that tells the study from the others in a report.
    label: str
    size: int | None
    temperature: float | None


def place_among(
    points: Sequence[Point], path: Path, size: int, temperature: float | None, symbol: str = "L"
) -> tuple[int, float]:
    """Return the point of this size at this temperature, by default at its largest χ."""
    if not (chis := {point.temperature: point.chi for point in points if point.size == size}):
        held = ", ".join(map(str, sorted({point.size for point in points})))
        raise InputError(f"--size: {path} has no finished run at {symbol} = {size}, only at {held}")
    if temperature is None:
        return size, max(chis, key=chis.__getitem__)
    nearest = min(chis, key=lambda each: abs(each - temperature))
    if not abs(nearest - temperature) <= CLOSE * nearest:
        held = ", ".join(f"{each:.4g}" for each in chis)
        raise InputError(f"-T: {path} has no run at T = {temperature:g}, only at {held}")
    return size, nearest
