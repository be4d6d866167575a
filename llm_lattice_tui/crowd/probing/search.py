"""What the Models screen needs of a kind's search for a better prompt, which is `tune`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.crowd.probing.targets import PATIENCE
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.report.document import Chapter

# The defaults of `llm-lattice tune`.
TEMPERATURE, BUDGET = 0.5, 800


@dataclass(frozen=True, eq=False)
class SearchOutcome:
    """What a search has found so far."""

    chapter: Chapter
    calls: int
    # The preset with the best prompt, unless no prompt gave usable replies.
    best: Preset | None
    verdict: str
    # What ended the search early.
    error: str | None


class Search(Protocol):
    """The prompts to try on one model, beginning with a preset's own."""

    @property
    def count(self) -> int:
        """How many prompts there are."""

    def seconds_per_call(self) -> float | None:
        """Return the median time of the model's cached calls. This asks the server who it is."""

    def run(
        self,
        temperature: float,
        budget: int,
        progress: Progress,
        watch: Callable[[SearchOutcome], object],
    ) -> SearchOutcome:
        """Search within a budget of calls. `watch` is told the outcome after each prompt."""


SEARCHES = Parts[Callable[[Preset, Access], Search]]("search", "SEARCH")


def search_from(preset: Preset, hosts: Sequence[str]) -> Search:
    """Return the search that begins with this preset's model and prompt."""
    return SEARCHES[preset.kind](preset, Access(hosts, patience=PATIENCE))
