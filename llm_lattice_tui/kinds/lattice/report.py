"""The report on lattices, with its paragraph of methods."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.crowd import answer
from llm_lattice_tui.crowd.answer import describe_verdicts
from llm_lattice_tui.crowd.listings import exponent_listings, points_listing
from llm_lattice_tui.crowd.probing.probe import Probed
from llm_lattice_tui.crowd.probing.report import PolicyReport
from llm_lattice_tui.crowd.schedule import AUTO_TAUS
from llm_lattice_tui.crowd.verdict import NEGLIGIBLE, Verdict
from llm_lattice_tui.kinds.lattice import listings
from llm_lattice_tui.kinds.lattice.analysis import LatticeFindings, LatticeFocus, steering_of
from llm_lattice_tui.kinds.lattice.coupling_plots import FIT_PLOTS, by_place, plane_of
from llm_lattice_tui.kinds.lattice.couplings import Coupling
from llm_lattice_tui.kinds.lattice.fits import Fitted
from llm_lattice_tui.kinds.lattice.plots import COMPARISONS, PLOTS
from llm_lattice_tui.kinds.lattice.probe import LatticeResult
from llm_lattice_tui.report.document import Chapter, Document, Listing
from llm_lattice_tui.report.kind import Place
from llm_lattice_tui.report.methods import describe_agents, describe_temperatures, software
from llm_lattice_tui.report.plot import Curve, Plot, split
from llm_lattice_tui.stats.estimate import Estimate

FLIPS = {
    "relabel": ", with the labels swapped in prompt and reply in every second one",
    "reply": ", with the reply alone swapped in every second one",
    "none": "",
}
# More studies than this go on in another table.
MAX_COLUMNS = 4
# Only a pair of studies is compared in full in a short report.
PAIR = 2
# One place in the list is worth a sentence if it pulls this many times as hard as any other.
UNEQUAL = 1.5
ORDINALS = ("first", "second", "third", "fourth")
BY_K = "The fit uses the sum of the neighbours, so it cannot show whether agents just copy one."


def describe_simulation(findings: LatticeFindings) -> list[str]:
    preset = findings.folder.preset
    run = preset.run
    burn_in = f"sweeps, of which the first {run.burn_in:.0%} were discarded"
    lengths = {
        "paper": f"lasted 2L² {burn_in}",
        "auto": f"was doubled until its late window spanned {AUTO_TAUS} autocorrelation times or "
        "it reached a cap, and was then measured on fresh sweeps of that length",
    }
    done = len(findings.folder.finished_runs())
    partly = f"Of that grid, {done} of {preset.run_count} runs were made."
    return [
        f"We simulated periodic L×L lattices (L = {', '.join(map(str, preset.sizes))}) with "
        f"updates at random sites, at {describe_temperatures(findings.folder)}, using "
        f"{software(findings.folder)} (seed {preset.seed}).",
        f"Each point has {counted(run.replicas, 'replica')}{FLIPS[run.flip]}.",
        *filter(None, [partly if done < preset.run_count else "", steering_of(preset)]),
        f"Each run began from the start “{run.start}” and "
        f"{lengths.get(str(run.sweeps), f'lasted {run.sweeps} {burn_in}')}.",
    ]


def describe_analysis(findings: LatticeFindings) -> list[str]:
    included = ""
    if findings.folder.manifest.mode == "sampled":
        included = ", and include the sampling error of the policy"
    elif any(point.estimates["abs_m"].shifts.any() for point in findings.points):
        included = ", and include the jitter of log-probabilities"
    pooled = f", pooling {findings.pool} neighbouring temperatures" if findings.pool > 1 else ""
    sentences = [
        f"Errors are 1σ, from a jackknife within each sector widened by Student's t{included}.",
        "J̃ and h̃ are half the slope and intercept of a regression of the Jeffreys-smoothed "
        "logit P(+1 | k) on the neighbour sum k, weighted by counts, with the flip undone, over "
        f"bins that hold each answer at least five times{pooled}; their errors are binomial.",
    ]
    if exponent := findings.scaling.exponent:
        sizes = ", ".join(map(str, exponent.sizes))
        sentences.append(
            f"The effective γ/ν is the weighted log-log slope of the peak of χ|m| over L = {sizes}."
        )
    if findings.scaling.critical_temperature:
        sentences.append("The critical temperature is the crossing of the Binder cumulants.")
    return sentences + findings.scaling.universality.methods()


class LatticeReport(PolicyReport[LatticeFindings, LatticeFocus, LatticeResult]):
    plots = PLOTS
    fit_plots = FIT_PLOTS
    ratio = listings.RATIO
    key = listings.KEY
    model_plots = ("couplings", "plane")

    def verdicts(self, findings: LatticeFindings) -> dict[answer.Place, Verdict]:
        return {(None, at): agents.verdict for at, agents in findings.agents.items()}

    def places(self, findings: LatticeFindings, *, overlaid: bool = False) -> set[Place]:
        return {(each.size, None if overlaid else each.temperature) for each in findings.points}

    def focus(
        self, findings: LatticeFindings, label: str, size: int | None, temperature: float | None
    ) -> LatticeFocus:
        return LatticeFocus.on(findings, label, size, temperature)

    def summary(self, findings: LatticeFindings, focus: LatticeFocus) -> Listing:
        return listings.summary(findings, focus.size)

    def listings(self, focus: LatticeFocus, *, brief: bool = False) -> list[Listing]:
        found, size = focus.findings, focus.size if brief else None
        couplings = [each for each in found.couplings if size in (None, each.size)]
        fits = listings.couplings(couplings, found.fingerprints, found.pool)
        return [
            points_listing(found.points, "L", size, found.unusable),
            fits,
            listings.entropy(found, size),
            listings.peaks(found),
            *exponent_listings(found.scaling),
        ]

    def methods(self, findings: LatticeFindings) -> list[str]:
        agents = describe_agents(findings.folder, "the 16 neighbour patterns")
        return agents + describe_simulation(findings) + describe_analysis(findings)

    def compare(self, studies: Sequence[LatticeFocus], score_file: Path | None) -> Document:
        if len(studies) == 1:
            return Document([])
        firsts = range(0, len(studies), MAX_COLUMNS)
        tables = [listings.comparison(studies[first : first + MAX_COLUMNS]) for first in firsts]
        if len(studies) > PAIR:
            tables = [replace(each, detail=True) for each in tables]
        tables.insert(0, listings.answers(studies))
        return Document([], tables, partial(COMPARISONS.draw, studies))

    def fits(self, fits: Sequence[Fitted], pool: int, score_file: Path | None) -> Document:
        chapters = []
        for each in fits:
            about = [counted(len(each.paths), "file")]
            if pool == 1:
                about.append(counted(sum(fit.updates for fit in each.couplings), "update"))
            about.append(
                "no flip to undo" if each.flip == "none" else f"flip undone as {each.flip}"
            )
            tables = [listings.couplings(each.couplings, {}, pool), by_place(each.couplings)]
            shown = _at_best_size(each.couplings)
            chapters.append(
                Chapter(
                    each.name,
                    " · ".join(about),
                    each.caveats,
                    _fit_answer(shown, pool, each.labels),
                    tables,
                    summary=listings.fit_summary(shown, pool, each.labels),
                    notes=_place_notes(shown),
                    plots=partial(FIT_PLOTS.draw, shown),
                )
            )
        return Document(chapters)

    def probe_estimates(self, result: LatticeResult) -> dict[str, Estimate | None]:
        return {"J̃": result.coupling, "h̃": result.bias}

    def probe_plots(self, probes: Sequence[Probed]) -> dict[str, Plot]:
        paths = []
        for probed in probes:
            x, x_err = split([each.coupling for each in probed.finite])
            y, y_err = split([each.bias for each in probed.finite])
            name, tags = probed.target.marked_name, tuple(map(probed.tag, probed.finite))
            paths.append(Curve(name, x, y, y_err, x_err, style="path", tags=tags))
        return {"plane": plane_of(paths, "Paths in the (J̃, h̃) plane")}

    def probe_listings(
        self, results: Sequence[LatticeResult], labels: Sequence[str]
    ) -> list[Listing]:
        return [
            listings.patterns(results, labels),
            listings.positions(results),
            listings.equilibrium(results),
        ]

    def probe_sentences(self, results: Sequence[LatticeResult]) -> list[str]:
        found = []
        for each in results:
            pulls = (
                [pull.value for pull in each.fingerprint.by_position] if each.fingerprint else []
            )
            if not each.saturated and each.balance.holds is False and min(pulls) > NEGLIGIBLE:
                first, second = sorted(pulls, reverse=True)[:2]
                if first > UNEQUAL * second:
                    which = ORDINALS[pulls.index(first)]
                    found.append(
                        f"At T = {each.place['T']}, the {which} neighbour in the "
                        f"list counts {first / second:.1f} times as much as any other."
                    )
                    break
        if causes := dict.fromkeys(cause for each in results for cause in each.balance.broken_by):
            found.append(f"The agents break detailed balance, because {listed(causes)}.")
        return found


def _at_best_size(fits: Sequence[Coupling]) -> list[Coupling]:
    """Return the fits at the largest of the sizes that have the most verdicts."""
    by_size: dict[int, list[Coupling]] = {}
    for each in fits:
        by_size.setdefault(each.size or 0, []).append(each)
    best = max(
        by_size, key=lambda size: (sum(bool(f.verdict) for f in by_size[size]), size), default=0
    )
    return by_size.get(best, [])


def _place_notes(fits: Sequence[Coupling]) -> list[str]:
    """Return the coupling for each place at the fullest temperature, or say what k hides."""
    notes = [BY_K] if any(_might_copy(each) and not each.by_place for each in fits) else []
    fullest = max(fits, key=lambda each: (bool(each.by_place), each.updates), default=None)
    if fullest and fullest.by_place:
        at = "" if fullest.temperature is None else f" at T = {fullest.temperature:.3g}"
        notes.append(f"By place in the list, J̃{at} is {listed(map(str, fullest.by_place))}.")
    return notes


def _might_copy(fit: Coupling) -> bool:
    return bool(fit.verdict and {"cooperative", "amplified-bias"} & set(fit.verdict.possible))


def _fit_answer(fits: Sequence[Coupling], pool: int, labels: Sequence[str]) -> list[str]:
    if pool > 1:
        return ["Pooled temperatures get no verdict, since pooling can look like coupling."]
    grid: list[tuple[int | None, float | None]] = [(None, each.temperature) for each in fits]
    verdicts = {at: each.verdict for at, each in zip(grid, fits, strict=True) if each.verdict}
    none = "There is no verdict: the log shows too few of the situations that an agent can meet."
    return describe_verdicts(verdicts, labels, grid) or [none]


REPORT = LatticeReport()
