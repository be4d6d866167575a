"""The report on committees."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.report.committee import listings
from llm_lattice_tui.report.committee.focus import CommitteeFocus
from llm_lattice_tui.report.committee.methods import describe_committees
from llm_lattice_tui.report.committee.pairs import pairs_answer, pairs_listing, pairs_of
from llm_lattice_tui.report.committee.plots import COMPARISONS, PLOTS
from llm_lattice_tui.report.document import Document
from llm_lattice_tui.report.focus import Place
from llm_lattice_tui.report.kind import ReportKind
from llm_lattice_tui.report.listings import Listing
from llm_lattice_tui.studies.committee.findings import CommitteeFindings


class CommitteeReport(ReportKind[CommitteeFindings, CommitteeFocus]):
    plots = PLOTS
    comparisons = COMPARISONS
    focus = staticmethod(CommitteeFocus.on)
    methods = staticmethod(describe_committees)

    def places(self, findings: CommitteeFindings, *, overlaid: bool = False) -> set[Place]:
        return {(each.summary.size, each.summary.temperature) for each in findings.designs}

    def summary(self, findings: CommitteeFindings, focus: CommitteeFocus) -> Listing:
        designs = findings.designs
        if len(designs) != 1:
            labels, summaries = [d.label for d in designs], [d.summary for d in designs]
            return listings.overview(labels, summaries, "Each design")
        if not designs[0].summary.controls:
            return listings.by_round(designs[0])
        return listings.arms(designs[0].summary, findings.settings.rounds)

    def listings(self, focus: CommitteeFocus, *, brief: bool = False) -> list[Listing]:
        findings, tables = focus.findings, []
        if not (design := focus.design):
            return []
        if len(findings.designs) > 1:
            if not findings.faults:
                labelled = [(each.label, each.summary) for each in findings.designs]
                tables.append(pairs_listing(pairs_of(labelled)))
            tables.append(listings.arms(design.summary, findings.settings.rounds))
        for each in [design] if brief else findings.designs:
            tables += [listings.estimates(each), listings.classes(each)]
            tables += [listings.by_round(each), listings.members(each)]
        return [each for each in tables + listings.cases(findings, design) if each.rows]

    def compare(self, studies: Sequence[CommitteeFocus], score_file: Path | None) -> Document:
        if len(studies) < 2:
            return Document([])
        designs = [(each.label, each.design.summary) for each in studies if each.design]
        table = listings.overview([k for k, _ in designs], [v for _, v in designs], "Side by side")
        files = {each.findings.folder.manifest.provenance.get("questions") for each in studies}
        sound = {each.label for each in studies if not each.findings.faults}
        pairs, caveats = pairs_of([each for each in designs if each[0] in sound]), []
        if len(files) > 1:
            message = "These studies answer different questions, so they are not compared in pairs."
            pairs, caveats = [], [Caveat("other-questions", message)]
        return Document(
            [],
            [table, pairs_listing(pairs)],
            partial(COMPARISONS.draw, studies),
            caveats,
            {"comparisons": [pair.row() for pair in pairs]},
            answer=pairs_answer(pairs),
        )
