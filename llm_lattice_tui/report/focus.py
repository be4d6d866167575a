"""The size and temperature at which a report shows its details."""

from dataclasses import dataclass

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
