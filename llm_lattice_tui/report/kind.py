"""What each kind of study tells the shared code of a report."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from llm_lattice_tui.analysis import answer
from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.verdict import Verdict
from llm_lattice_tui.fitting.result import Fit
from llm_lattice_tui.probing.probe import Probed
from llm_lattice_tui.probing.result import ProbeResult
from llm_lattice_tui.report.document import Document
from llm_lattice_tui.report.focus import Focus, Place
from llm_lattice_tui.report.gallery import Gallery
from llm_lattice_tui.report.listings import Listing
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.studies.findings import Findings

Found = TypeVar("Found", bound=Findings)
Focused = TypeVar("Focused", bound=Focus)
Fitting = TypeVar("Fitting", bound=Fit)
Result = TypeVar("Result", bound=ProbeResult)


class ReportKind(ABC, Generic[Found, Focused]):
    """The tables, plots and paragraphs of one kind of study."""

    plots: Gallery[Focused]
    comparisons: Gallery[Sequence[Focused]]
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

    @abstractmethod
    def listings(self, focus: Focused, *, brief: bool = False) -> list[Listing]:
        """Return the study's tables. Brief ones may leave out the sizes that are not in focus."""

    @abstractmethod
    def methods(self, findings: Found) -> list[str]:
        """Return the sentences of a paper's methods."""

    @abstractmethod
    def compare(self, studies: Sequence[Focused], score_file: Path | None) -> Document:
        """Return what sets the studies beside each other and, if the kind can, against scores."""


class PolicyReport(ReportKind[Found, Focused], Generic[Found, Focused, Fitting, Result]):
    """The report of a kind whose policy can also be probed, or fitted to other people's logs."""

    # The heading of the bias over the coupling, and what a probe's estimates mean.
    ratio: str
    key: str

    def verdict_line(self, findings: Found) -> str:
        verdicts = self.verdicts(findings)
        return answer.verdict_line(verdicts, findings.labels) if verdicts else ""

    @abstractmethod
    def verdicts(self, findings: Found) -> Mapping[answer.Place, Verdict]:
        """Return the verdict on a study's agents, wherever there is one."""

    @abstractmethod
    def fits(self, fits: Sequence[Fitting], pool: int, score_file: Path | None) -> Document:
        """Return the report of `fit`."""

    @abstractmethod
    def probe_estimates(self, result: Result) -> dict[str, Estimate | None]:
        """Return the estimates that stand beside a probe's verdict, by heading."""

    @abstractmethod
    def probe_plots(self, probes: Sequence[Probed]) -> dict[str, Plot]:
        """Return the plots that compare probes."""

    def probe_listings(self, results: Sequence[Result], labels: Sequence[str]) -> list[Listing]:
        """Return the further tables of one probe."""
        return []

    def probe_notes(self, results: Sequence[Result], labels: Sequence[str]) -> list[str]:
        """Return the sentences that even the short report of one probe has."""
        return []

    def probe_sentences(self, results: Sequence[Result]) -> list[str]:
        """Return what else there is to say of one probe."""
        return []
