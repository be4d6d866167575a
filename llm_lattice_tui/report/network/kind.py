"""The report on networks."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from llm_lattice_tui.report.document import Document
from llm_lattice_tui.report.exponents import exponent_listings
from llm_lattice_tui.report.focus import Place
from llm_lattice_tui.report.kind import ReportKind
from llm_lattice_tui.report.listings import Listing
from llm_lattice_tui.report.network import listings
from llm_lattice_tui.report.network.focus import NetworkFocus
from llm_lattice_tui.report.network.methods import describe_networks
from llm_lattice_tui.report.network.plots import COMPARISONS, PLOTS
from llm_lattice_tui.report.order import points_listing
from llm_lattice_tui.studies.network.findings import NetworkFindings


class NetworkReport(ReportKind[NetworkFindings, NetworkFocus]):
    plots = PLOTS
    comparisons = COMPARISONS
    focus = staticmethod(NetworkFocus.on)
    methods = staticmethod(describe_networks)
    model_plots = ("couplings",)

    def verdict_line(self, findings: NetworkFindings) -> str:
        return findings.verdict_line()

    def places(self, findings: NetworkFindings, *, overlaid: bool = False) -> set[Place]:
        return {(each.size, None if overlaid else each.temperature) for each in findings.points}

    def summary(self, findings: NetworkFindings, focus: NetworkFocus) -> Listing:
        return listings.summary(focus)

    def listings(self, focus: NetworkFocus, *, brief: bool = False) -> list[Listing]:
        found = focus.findings
        tables = [
            points_listing(found.points, found.settings.symbol, focus.size if brief else None),
            listings.shares(focus),
            listings.couplings(found),
            listings.by_degree(focus),
            listings.following(focus),
            listings.members(focus),
            listings.hubs(focus),
            *exponent_listings(found.scaling),
        ]
        return [each for each in tables if each.rows]

    def compare(self, studies: Sequence[NetworkFocus], score_file: Path | None) -> Document:
        if len(studies) < 2:
            return Document([])
        return Document([], [listings.comparison(studies)], partial(COMPARISONS.draw, studies))
