"""What each kind of study tells the shared code of a report, and where a report has its focus."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.report.document import Document, Listing, Sheets
from llm_lattice_tui.report.plot import Gallery
from llm_lattice_tui.study.findings import Findings

# A typed temperature matches one of the grid within this share, since those are printed rounded.
CLOSE = 0.005

# A size and a temperature. Plots that show all temperatures at once have none.
Place = tuple[int, float | None]
# Other people's curves may lack the size too.
AnyPlace = TypeVar("AnyPlace", bound=tuple[int | None, float | None])
Found = TypeVar("Found", bound=Findings)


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
        raise InputError(f"-T: {label} has no results at T = {temperature:g}, only at {held}")
    return [each for each in chosen if each[1] == found]


Focused = TypeVar("Focused", bound=Focus)


class ReportKind(ABC, Generic[Found, Focused]):
    """The tables, plots and paragraphs of one kind of study."""

    plots: Gallery[Focused]
    # The plots that only `fit` has.
    fit_plots: Gallery[Any] = Gallery()
    # The comparisons with which a report on several models opens, after each one's `verdict_line`.
    # A kind without any compares its models in its own way.
    model_plots: tuple[str, ...] = ()

    def verdict_line(self, findings: Found) -> str:
        """Return a clause on one model's agents, or "" if there is nothing to judge yet."""
        return ""

    @abstractmethod
    def places(self, findings: Found, *, overlaid: bool = False) -> set[Place]:
        """Return the places that have finished runs."""

    @abstractmethod
    def focus(
        self, findings: Found, label: str, size: int | None, temperature: float | None
    ) -> Focused:
        """Return the study at this size and temperature, or at the default for either."""

    @abstractmethod
    def summary(self, findings: Found, focus: Focused) -> Listing:
        """Return the one small table that follows the answer."""

    def aside(self, focus: Focused) -> Listing | None:
        """Return a table of a few lines that follows the summary, where one applies."""
        return None

    def sheets(self, focus: Focused) -> Sheets:
        """Return the whole tables that are exported beside the figures."""
        return {}

    @abstractmethod
    def listings(self, focus: Focused, *, brief: bool = False) -> list[Listing]:
        """Return the study's tables. Brief ones may leave out the sizes that are not in focus."""

    @abstractmethod
    def methods(self, findings: Found) -> list[str]:
        """Return the sentences of a paper's methods."""

    @abstractmethod
    def compare(self, studies: Sequence[Focused], score_file: Path | None) -> Document:
        """Return what sets the studies beside each other and, if the kind can, against scores."""

    def fits(self, fits: Sequence[Any], pool: int, score_file: Path | None) -> Document:
        """Return the report of `fit`, for a kind that reads other people's logs."""
        raise NotImplementedError


REPORTS = Parts[ReportKind[Any, Any]]("report", "REPORT")
