"""The report on groups."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from llm_lattice_tui.base.text import counted
from llm_lattice_tui.crowd import answer
from llm_lattice_tui.crowd.answer import describe_verdicts
from llm_lattice_tui.crowd.probing.probe import Probed
from llm_lattice_tui.crowd.probing.report import PolicyReport
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.kinds.group import listings, survey
from llm_lattice_tui.kinds.group.analysis import GroupFindings, GroupFocus
from llm_lattice_tui.kinds.group.fits import FittedGroups
from llm_lattice_tui.kinds.group.plots import COMPARISONS, PLOTS, force_plot
from llm_lattice_tui.kinds.group.probe import GroupResult
from llm_lattice_tui.kinds.group.settings import GroupSettings
from llm_lattice_tui.kinds.group.stubborn import describe_tipping
from llm_lattice_tui.kinds.group.tipping_report import comparison, labels_of, listing
from llm_lattice_tui.kinds.group.trends import against_scores
from llm_lattice_tui.report.document import Chapter, Document, Listing
from llm_lattice_tui.report.kind import Place
from llm_lattice_tui.report.methods import (
    describe_agents,
    describe_log,
    describe_temperatures,
    describe_unfinished,
    software,
)
from llm_lattice_tui.report.plot import Curve, Plot, floats, split
from llm_lattice_tui.stats.agreement import SPIN_LABELS
from llm_lattice_tui.stats.estimate import Estimate

# More fits than this share one chapter, and more than the second number are not overlaid.
FEW_FITS, OVERLAID_FITS = 3, 14


class GroupReport(PolicyReport[GroupFindings, GroupFocus, GroupResult]):
    plots = PLOTS
    fit_plots = survey.SURVEY_PLOTS
    ratio = "|bias|/β"
    key = listings.KEY
    model_plots = ("force",)

    def verdicts(self, findings: GroupFindings) -> dict[answer.Place, Verdict]:
        return findings.groups.verdicts

    def places(self, findings: GroupFindings, *, overlaid: bool = False) -> set[Place]:
        return {(each.size, each.temperature) for each in findings.groups.forces if each.size}

    def focus(
        self, findings: GroupFindings, label: str, size: int | None, temperature: float | None
    ) -> GroupFocus:
        folder = findings.folder
        return GroupFocus.on(
            findings.groups, label, folder.manifest.model, folder, size, temperature
        )

    def summary(self, findings: GroupFindings, focus: GroupFocus) -> Listing:
        return listings.summary(findings.groups, findings.labels)

    def listings(self, focus: GroupFocus, *, brief: bool = False) -> list[Listing]:
        groups = focus.groups
        tipped = listing([*groups.tippings.values()], labels_of(focus))
        return [listings.consensus(groups), listings.forces(groups), tipped]

    def methods(self, findings: GroupFindings) -> list[str]:
        folder = findings.folder
        preset, run = folder.preset, folder.preset.run
        points = GroupSettings.of(preset).points
        if folder.manifest.mode == "odds" and (recording := folder.recording()):
            points = max(len(part.others_up or ()) for part in recording.first.measured)
        agents = describe_agents(folder, f"up to {points} values of m")
        if describe_log(folder):
            agents.append("At each size the log's curve was interpolated by a monotone cubic.")
        elif folder.manifest.mode in ("logprobs", "odds", "sampled"):
            agents.append(
                "At each size the curve was averaged over random arrangements of the list, and "
                "interpolated by a monotone cubic."
            )
        steered = []
        if GroupSettings.of(preset).stubborn:
            steered.append(
                f"A share {GroupSettings.of(preset).stubborn:g} of the agents always held "
                f"{findings.labels[1]}. The start is that of the rest, and only they were updated."
            )
        return [
            *agents,
            f"We simulated groups of N = {', '.join(map(str, preset.sizes))} agents at "
            f"{describe_temperatures(folder)} with {software(folder)} "
            f"(seed {preset.seed}, {counted(run.replicas, 'replica')}), from the start "
            f"“{run.start}” until consensus or {run.sweeps} sweeps, which censors a run.",
            *describe_unfinished(folder),
            "At each update a random agent saw all others under fresh random names.",
            *steered,
            "β is the least-squares fit of ½[tanh(βm) + 1], with m over the other agents. Exact "
            "mean times follow from the birth-death chain of the measured curve. Errors are 1σ.",
            "The tipping share is that of the fewest stubborn agents who, by the same chain, win "
            "over more than half of the rest within the time limit with probability ½.",
        ]

    def compare(self, studies: Sequence[GroupFocus], score_file: Path | None) -> Document:
        document = Document([])
        if len(studies) > 1:
            studies = GroupFocus.aligned(studies)
            tables = [listings.comparison(studies), comparison(studies)]
            if all(each.flips for each in studies):
                tables[0] = replace(tables[0], detail=True)
            document = Document([], tables, partial(COMPARISONS.draw, studies))
        return document.joined(against_scores(studies, score_file)) if score_file else document

    def fits(self, fits: Sequence[FittedGroups], pool: int, score_file: Path | None) -> Document:
        studies = [GroupFocus.on(f.groups, f.name, f.model or f.name, None) for f in fits]
        if len(fits) <= FEW_FITS:
            chapters = [*map(_fit_chapter, fits, studies)]
            return Document(chapters).joined(self.compare(studies, score_file))
        document = Document([survey.chapter_of(fits)])
        if len(fits) <= OVERLAID_FITS:
            compared = self.compare(studies, None)
            tables = [replace(each, detail=True) for each in compared.listings]
            document = document.joined(replace(compared, listings=tables))
        if score_file:
            document = document.joined(against_scores(GroupFocus.aligned(studies), score_file))
        return document

    def probe_estimates(self, result: GroupResult) -> dict[str, Estimate | None]:
        return {"β": result.coupling, "β with a bias": result.beta_with_bias, "bias": result.bias}

    def probe_listings(
        self, results: Sequence[GroupResult], labels: Sequence[str]
    ) -> list[Listing]:
        return [listing([each.tipping for each in results if each.tipping], labels)]

    def probe_notes(self, results: Sequence[GroupResult], labels: Sequence[str]) -> list[str]:
        return describe_tipping([each.tipping for each in results if each.tipping], labels)

    def probe_plots(self, probes: Sequence[Probed]) -> dict[str, Plot]:
        curves = []
        for probed in probes:
            for temperature in probed.target.preset.run.temperatures:
                results = [each for each in probed.finite if each.temperature == temperature]
                label = f"{probed.target.marked_name}, T = {temperature:g}"
                sizes = floats([each.size for each in results])
                forces = split([each.coupling for each in results])
                # The whole path has one temperature, which its end names.
                tags = tuple(probed.tag(each) if each is results[-1] else "" for each in results)
                curves.append(Curve(label, sizes, *forces, style="path", tags=tags))
        return {"force": force_plot(curves)}


def _fit_chapter(fit: FittedGroups, focus: GroupFocus) -> Chapter:
    groups, tippings = fit.groups, [*fit.groups.tippings.values()]
    grid = [(force.size, force.temperature) for force in groups.forces]
    several = len({size for size, _ in grid}) > 1
    critical = groups.critical_sentences() if several else []
    tables = [listings.forces(groups), listings.consensus(groups)]
    return Chapter(
        fit.name,
        "adoption curves",
        fit.caveats,
        describe_verdicts(groups.verdicts, SPIN_LABELS, grid)
        or ["There is no verdict: that needs a group's size and enough of its curve."],
        [*tables, listing(tippings, SPIN_LABELS)],
        plots=partial(PLOTS.draw, focus),
        summary=listings.summary(groups, SPIN_LABELS),
        notes=describe_tipping(tippings, SPIN_LABELS) + critical[:1],
        details=critical[1:] + groups.bias_sentences(SPIN_LABELS),
    )


REPORT = GroupReport()
