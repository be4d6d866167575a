"""The report on networks, with its paragraph of methods."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from llm_lattice_tui.base.text import counted, listed, quoted
from llm_lattice_tui.crowd.answer import where
from llm_lattice_tui.crowd.listings import exponent_listings, points_listing
from llm_lattice_tui.crowd.probing.report import ProbeReport
from llm_lattice_tui.kinds.network import listings
from llm_lattice_tui.kinds.network.analysis import NetworkFindings, NetworkFocus
from llm_lattice_tui.kinds.network.plots import COMPARISONS, PLOTS
from llm_lattice_tui.kinds.network.policy import SHIFTED_COPIES
from llm_lattice_tui.kinds.network.probe import NetworkResult
from llm_lattice_tui.report.document import Document, Listing, short_cell
from llm_lattice_tui.report.kind import Place, ReportKind
from llm_lattice_tui.report.methods import (
    UNUSABLE,
    describe_members,
    describe_modes,
    describe_temperatures,
    describe_unfinished,
    software,
)
from llm_lattice_tui.stats.estimate import Estimate

MODES = {
    "logprobs": "Answers were drawn from the log-probabilities at the deciding token, averaged "
    "over up to {arrangements} arrangements of each situation.",
    "odds": "Answers were drawn from the function's odds, averaged over up to {arrangements} "
    "arrangements of each situation.",
    "sampled": "Answers were drawn from the frequencies of sampled replies in each situation.",
    "live": "Each update was one call of the model.",
}


def describe_networks(findings: NetworkFindings) -> list[str]:
    preset, settings, manifest = findings.folder.preset, findings.settings, findings.folder.manifest
    prompt, run = preset.prompt, preset.run
    sentences = [describe_members(findings.folder)]
    if manifest.mode:
        sentences.append(f"The prompt was “{prompt.template}”.")
        modes = {mode: text.format(**dict(settings)) for mode, text in MODES.items()}
        sentences += describe_modes(findings.folder, modes)
        if manifest.mode != "odds":
            sentences.append(f"A reply without exactly one label {UNUSABLE[prompt.on_invalid]}.")
    rewired = f", rewired with the probability {settings.rewiring:g}"
    sentences += [
        f"We simulated agents with the labels {listed(prompt.labels)} on {settings.described}"
        f"{rewired if settings.shape == 'small-world' else ''}"
        f"{', directed' if settings.directed else ''}, with {settings.symbol} = "
        f"{listed(map(str, preset.sizes))}, at {describe_temperatures(findings.folder)}, with "
        f"{software(findings.folder)} (seed {preset.seed}, {counted(run.replicas, 'replica')}, "
        f"start “{run.start}”, sweeps {run.sweeps}, burn-in {run.burn_in:g}).",
        *describe_unfinished(findings.folder),
        f"At each update a random agent saw its neighbours, or a random {settings.sees} of them if "
        "it had more, in random order.",
    ]
    if prompt.shuffle_labels:
        sentences.append("The labels were permuted at random at each update.")
    if settings.stubborn:
        sentences.append(
            f"A share {settings.stubborn:g} of the agents always held {prompt.labels[-1]}."
        )
    if settings.stubborn or preset.member:
        where = "by falling connectivity" if settings.placement == "hubs" else "at random"
        sentences.append(f"Places were dealt {where}, once for each size.")
    if settings.outside_field:
        sentences.append(f"A field of {settings.outside_field:g} was added to {prompt.labels[0]}.")
    noisy = findings.points and len(findings.points[0].estimates["abs_m"].shifts)
    repeats = f", and from {SHIFTED_COPIES} repeats under resampled policies" if noisy else ""
    return [
        *sentences,
        "The order is m = (q · largest share − 1)/(q − 1), and χ = N(⟨m²⟩ − ⟨m⟩²)/T. J̃, inertia "
        "and h̃ are the maximum-likelihood fit of log P(a) = 2(h̃ₐ + J̃ · neighbours at a + inertia "
        f"· [a is one's own]) + constant. Errors are 1σ, from the replicas{repeats}; they hold for "
        "one graph of each size.",
        *(findings.scaling.universality.methods() if findings.scaling else []),
    ]


class NetworkReport(ReportKind[NetworkFindings, NetworkFocus], ProbeReport[NetworkResult]):
    plots = PLOTS
    focus = staticmethod(NetworkFocus.on)
    methods = staticmethod(describe_networks)
    model_plots = ("couplings",)
    key = (
        f"{listings.COUPLING_KEY} {listings.INERTIA_KEY}\n"
        "h̃: how much it prefers a label to the last one."
    )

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

    def probe_estimates(self, result: NetworkResult) -> dict[str, Estimate | None]:
        headings = ["J̃", "inertia", *(f"h̃ {each}" for each in result.labels[:-1])]
        if not (fit := result.found.fit):
            return dict.fromkeys(headings)
        return dict(zip(headings, [fit.coupling, fit.inertia, *fit.fields[:-1]], strict=True))

    def probe_cells(self, result: NetworkResult) -> dict[str, str]:
        return {name: short_cell(each) for name, each in self.probe_estimates(result).items()}

    def probe_answer(self, results: Sequence[NetworkResult], labels: Sequence[str]) -> list[str]:
        alike, members = defaultdict(list), {each.member for each in results}
        for each in results:
            who = f"the {quoted(each.member)} agents" if len(members) > 1 else "the agents"
            clause = each.clause(who)
            if who not in clause and len(members) > 1:
                clause = f"for {who}, {clause}"
            alike[f"{clause} ({each.verdict.name})."].append((None, each.temperature))
        grid = {(None, each.temperature) for each in results}
        return [f"At {where(places, grid)}, {clause}" for clause, places in alike.items()]

    def probe_notes(self, results: Sequence[NetworkResult], labels: Sequence[str]) -> list[str]:
        outcomes = {each.member: each.verdict.outcome for each in results if each.verdict.outcome}
        if not (sizes := {member: each.agents for member, each in outcomes.items()}):
            return []
        seen = str(max(sizes.values()) - 1)
        if len({*sizes.values()}) > 1:
            seen = listed([f"{size - 1} for {quoted(name)}" for name, size in sizes.items()])
        return [
            "A verdict is on a typical agent and its neighbours, as if all were alike and saw each "
            f"other. The number of neighbours is {seen}. The whole graph may agree less."
        ]


REPORT = NetworkReport()
