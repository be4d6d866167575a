"""What planning, running and costing ask of a kind of study."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.simulate import Result, Tables
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.findings import Findings


class StudyKind(ABC):
    """One kind of study. Its object has no state, and is found in `studies.kinds`."""

    # What a dry run says about the cost of this kind.
    cost_notes: Sequence[str] = ()

    @abstractmethod
    def require_within_limits(self, preset: Preset) -> None:
        """Refuse a grid that is too large for this kind."""

    @abstractmethod
    def passes(self, preset: Preset, mode: str | None) -> int:
        """Return how often each run is made."""

    @abstractmethod
    def update_seconds(self, size: int) -> float:
        """Return about how long one compiled update takes."""

    @abstractmethod
    def tables(self, preset: Preset, policy: Policy, temperature: float, sector: int) -> Tables:
        """Return what compiled runs need from the policy."""

    @abstractmethod
    def simulate(self, preset: Preset, run: RunId, tables: Tables, progress: Progress) -> Result:
        """Make one compiled run."""

    @abstractmethod
    def analyse(self, folder: Folder, fit_sizes: Sequence[int] | None, pool: int) -> Findings:
        """Return the findings of a results folder."""
