"""The size and temperature at which a report shows its details."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from llm_lattice_tui.analysis.lattice.points import Point
from llm_lattice_tui.errors import InputError

# A typed temperature matches one of the grid within this share, since those are printed rounded.
CLOSE = 0.005

# A size and a temperature. Plots that show all temperatures at once have none.
Place = tuple[int, float | None]
# Other people's curves may lack the size too.
AnyPlace = TypeVar("AnyPlace", bound=tuple[int | None, float | None])


@dataclass(frozen=True)
class Focus:
    """A study at one place. Each kind adds its findings."""

    # The name that tells the study from the others in a report.
    label: str
    size: int | None
    temperature: float | None


def matching_temperature(grid: Iterable[float], typed: float) -> float | None:
    """Return the temperature of the grid that is nearest to a typed one, if it is close."""
    close = [each for each in grid if abs(each - typed) <= CLOSE * each]
    return min(close, key=lambda each: abs(each - typed), default=None)


def places_at(
    places: Sequence[AnyPlace], label: str, symbol: str, size: int | None, temperature: float | None
) -> list[AnyPlace]:
    """Return those of a study's places that `--size` and `-T` ask for. None asks for any."""
    chosen = [each for each in places if size in (None, each[0])]
    if places and not chosen:
        held = ", ".join(map(str, sorted({n for n, _ in places if n})))
        raise InputError(
            f"--size: {label} has no finished run at {symbol} = {size}, only at {held}"
        )
    if temperature is None or not chosen:
        return chosen
    grid = sorted({t for _, t in chosen if t is not None})
    if (found := matching_temperature(grid, temperature)) is None:
        held = ", ".join(f"{each:.4g}" for each in grid)
        raise InputError(f"-T: {label} has no run at T = {temperature:g}, only at {held}")
    return [each for each in chosen if each[1] == found]


def place_among(
    points: Sequence[Point], label: str, symbol: str, size: int, temperature: float | None
) -> tuple[int, float]:
    """Return the point of this size at this temperature, by default at its largest χ."""
    chis = {(point.size, point.temperature): point.chi for point in points}
    return max(places_at([*chis], label, symbol, size, temperature), key=chis.__getitem__)
