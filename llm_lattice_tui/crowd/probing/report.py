"""Probes as tables, sentences and a plot, for the command line and the Models screen."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from llm_lattice_tui.agents.prompt_caveats import took_no_temperature
from llm_lattice_tui.agents.wording import CommonReply
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.base.text import quoted, shortened
from llm_lattice_tui.crowd import answer
from llm_lattice_tui.crowd.answer import Place, describe_verdicts
from llm_lattice_tui.crowd.listings import ratio_cell
from llm_lattice_tui.crowd.outcome import MEASURES, SWEEPS
from llm_lattice_tui.crowd.probing.audit import Effect
from llm_lattice_tui.crowd.probing.probe import Probed
from llm_lattice_tui.crowd.probing.result import PROBE_RESULTS, ProbeResult
from llm_lattice_tui.crowd.probing.verify import Verification
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.report.document import (
    NONE,
    Chapter,
    Document,
    Listing,
    cell,
    filled_key,
    percent,
    short_cell,
)
from llm_lattice_tui.report.kind import Focused, Found, ReportKind
from llm_lattice_tui.report.methods import choice_of_auto
from llm_lattice_tui.report.plot import Plot, drawable
from llm_lattice_tui.stats.estimate import Estimate

Result = TypeVar("Result", bound=ProbeResult)
BRIEF_REPLIES = 4


class ProbeReport(ABC, Generic[Result]):
    """What a kind that can be probed tells the report of a probe."""

    # The heading of the bias over the coupling, and what a probe's estimates mean.
    ratio: str
    key: str

    @abstractmethod
    def probe_estimates(self, result: Result) -> dict[str, Estimate | None]:
        """Return the estimates that stand beside a probe's verdict, by heading."""

    def probe_cells(self, result: Result) -> dict[str, str]:
        """Return the estimates in a probe's summary, by heading."""
        bound = result.saturated
        # The last two come from one fit, and make the ratio.
        *_, (coupling, strength), (bias, _) = self.probe_estimates(result).items()
        return {
            coupling: short_cell(strength, bound=bound),
            bias: short_cell(result.bias, bound=bound),
            self.ratio: ratio_cell(result.verdict, bound=bound),
        }

    def probe_answer(self, results: Sequence[Result], labels: Sequence[str]) -> list[str]:
        """Return the verdicts of one probe in sentences."""
        verdicts: dict[Place, Verdict] = {
            (each.size, each.temperature): each.verdict for each in results
        }
        return describe_verdicts(verdicts, labels)

    def probe_plots(self, probes: Sequence[Probed]) -> dict[str, Plot]:
        """Return the plots that compare probes."""
        return {}

    def probe_listings(self, results: Sequence[Result], labels: Sequence[str]) -> list[Listing]:
        """Return the further tables of one probe."""
        return []

    def probe_notes(self, results: Sequence[Result], labels: Sequence[str]) -> list[str]:
        """Return the sentences that even the short report of one probe has."""
        return []

    def probe_sentences(self, results: Sequence[Result]) -> list[str]:
        """Return what else there is to say of one probe."""
        return []


class PolicyReport(
    ReportKind[Found, Focused], ProbeReport[Result], Generic[Found, Focused, Result]
):
    """The report of a kind whose studies have verdicts, as its probes do."""

    def verdict_line(self, findings: Found) -> str:
        verdicts = self.verdicts(findings)
        return answer.verdict_line(verdicts, findings.labels) if verdicts else ""

    @abstractmethod
    def verdicts(self, findings: Found) -> Mapping[answer.Place, Verdict]:
        """Return the verdict on a study's agents, wherever there is one."""


POLICY_REPORTS = Parts[ProbeReport[Any]]("report", "REPORT")


def _cells(probed: Probed, result: ProbeResult) -> dict[str, str]:
    """Return the place and the estimates of one result, by heading."""
    estimates = POLICY_REPORTS[probed.target.preset.kind].probe_estimates(result)
    return result.place | {
        name: cell(each, bound=result.saturated) for name, each in estimates.items()
    }


def summary(probed: Probed) -> Listing:
    """Return the estimates, the paper's ratio and the verdict of each result."""
    kind, rows = POLICY_REPORTS[probed.target.preset.kind], []
    losses = any((result.unusable or 0) >= 0.005 for result in probed.results)
    for result in probed.results:
        verdict = result.verdict
        rows.append(
            {
                **result.place,
                **kind.probe_cells(result),
                "agreement": f"{verdict.agreement:z.2f}" if verdict.outcome else NONE,
                "unusable": percent(result.unusable) if losses else NONE,
                "verdict": verdict.name,
            }
        )
    key = (
        filled_key(kind.key, probed.source.labels) + "\nagreement: 0 is chance, and 1 is unanimity."
    )
    return Listing.of("Verdicts", rows, key)


def outcomes(probed: Probed) -> Listing:
    rows = [
        result.place | {name: cell(getattr(result.verdict.outcome, name)) for name in MEASURES}
        for result in probed.usable
    ]
    key = (
        "memory: how far the agents' first opinions decide the last majority.\n"
        "lean: how far their shared preference does."
    )
    return Listing.of(f"After {SWEEPS} sweeps from coin flips", rows, key)


def verdicts(probed: Probed) -> Listing:
    rows = [
        [*_cells(probed, r).values(), percent(r.unusable), r.verdict.name] for r in probed.results
    ]
    return Listing("Verdict", [*_cells(probed, probed.results[0]), "unusable", "verdict"], rows)


def _changed_verdicts(effect: Effect, probed: Probed) -> str:
    unsure = ["undecided"] if effect.breaks else ["undecided", "unusable"]
    pairs = zip(probed.usable, effect.results, strict=True)
    changed = [
        new.verdict.name
        for old, new in pairs
        if new.verdict.name not in (old.verdict.name, *unsure)
    ]
    return ", ".join(dict.fromkeys(changed)) or NONE


def audit(probed: Probed) -> Listing:
    rows = [
        [
            each.change,
            cell(each.shift),
            "yes" if each.clear else "no",
            _changed_verdicts(each, probed),
        ]
        for each in probed.effects
    ]
    return Listing("Audit", ["with", "rms change in P", "significant", "new verdict"], rows)


def verified(checked: Verification) -> str:
    replies = f"{checked.replies:,} fresh replies"
    if checked.passed:
        return (
            f"{replies} agree with the policy (p = {checked.p_value:.2g}). They would have shown a "
            f"shift of about {checked.resolution:.2f} in all its probabilities."
        )
    return f"Mismatch: {replies} show that {checked.mismatch} (p = {checked.p_value:.1g})."


def _read_as(reply: CommonReply) -> str:
    return "unusable" if reply.read_as is None else reply.read_as


def replies(probed: Probed) -> Listing:
    rows = [[f"{each.count:,}", quoted(each.text, 60), _read_as(each)] for each in probed.replies]
    return Listing("The commonest replies", ["count", "reply", "read as"], rows)


def _replies_in_brief(probed: Probed) -> list[str]:
    """Return a sentence on the commonest replies, with at least one of each reading."""
    found = probed.replies
    leaders = {each.read_as: each for each in reversed(found)}.values()
    kept = sorted(found, key=lambda each: each not in leaders)[:BRIEF_REPLIES]
    parts = [
        f"{quoted(r.text, 30)} ×{r.count:,} as {shortened(_read_as(r), 20)}"
        for r in found
        if r in kept
    ]
    return [f"The commonest replies were read: {'; '.join(parts)}."] if parts else []


def _answer(probed: Probed) -> list[str]:
    kind = POLICY_REPORTS[probed.target.preset.kind]
    sentences = kind.probe_answer(probed.results, probed.source.labels)
    if trouble := next((each.trouble for each in probed.results if each.trouble), ""):
        sentences.append(f"{trouble}.")
    if probed.error:
        return [f"Failed: {probed.error}", *sentences]
    return sentences or ["There is no verdict yet: the calls ran out first."]


def _checks(probed: Probed) -> Iterator[str]:
    """Yield what the verification and the audit found."""
    if probed.verification:
        yield verified(probed.verification)
        if probed.passed and not probed.verified:
            yield "The unusable cases cannot be verified."
    if probed.effects and (largest := probed.effects[0]).clear:
        result = "makes it unusable" if largest.breaks else f"moves P by {largest.shift}"
        yield f"The largest effect that should not matter: {largest.change} {result}."
    elif probed.effects:
        yield "The audit found no significant effect."
    if any(each.cause for each in probed.effects):
        yield (
            "The server's default sampler has a repeat penalty, which pushes an agent away from "
            "what the others said: repeat_penalty = 1 restores the likeliest replies."
        )


def origin(probed: Probed) -> str:
    source = probed.source
    kind = "model" if source.model and not probed.is_measured else source.kind
    mode = f" ({source.mode})" if probed.is_measured else ""
    name = [source.name] if source.name != probed.target.name else []
    calls = [source.preset.calls_in_words(probed.calls)] if source.called or probed.calls else []
    return " · ".join([*name, kind + mode, *calls])


def chapter_of(probed: Probed) -> Chapter:
    kind = POLICY_REPORTS[probed.target.preset.kind]
    tables = [
        replies(probed),
        outcomes(probed),
        *kind.probe_listings(probed.usable, probed.source.labels),
        audit(probed),
    ]
    if probed.results:
        tables.append(verdicts(probed))
    reason = probed.source.reason if probed.is_measured else ""
    chapter = Chapter(
        probed.target.name,
        origin(probed),
        probed.caveats,
        _answer(probed),
        tables,
        summary=summary(probed),
        notes=[
            *kind.probe_notes(probed.usable, probed.source.labels),
            *_replies_in_brief(probed),
            *_checks(probed),
        ],
        details=kind.probe_sentences(probed.usable),
        reason=choice_of_auto(probed.source.mode, reason),
    )
    return chapter.at_own_temperature() if took_no_temperature(probed.provenance) else chapter


def ranking(probes: Sequence[Probed]) -> Listing:
    """Return the results of some probes of one kind, in one table."""
    # Networks with other labels have other fields.
    every = (key for each in probes for result in each.results for key in _cells(each, result))
    rows, headings = [], [*dict.fromkeys(every)]
    for rank, probed in enumerate(probes, start=1):
        for index, result in enumerate(probed.results):
            name = ["", ""] if index else [str(rank), probed.target.name]
            cells = _cells(probed, result)
            rows.append([*name, *(cells.get(each, NONE) for each in headings), result.verdict.name])
    blank = [NONE] * len(headings)
    rows += [
        ["", each.target.name, *blank, "failed" if each.error else "unfinished"]
        for each in probes
        if not each.results
    ]
    return Listing("Side by side, best first", ["", "", *headings, "verdict"], rows)


def _by_kind(probes: Sequence[Probed]) -> dict[str, list[Probed]]:
    return {
        name: [each for each in probes if each.target.preset.kind == name] for name in PROBE_RESULTS
    }


def paths(probes: Sequence[Probed]) -> dict[str, Plot]:
    """Return the plots that compare the probes of each kind. Bounds are left out."""
    plots: dict[str, Plot] = {}
    for name, alike in _by_kind(probes).items():
        plots |= POLICY_REPORTS[name].probe_plots(alike)
    return drawable(plots)


def document_of_probes(probes: Sequence[Probed]) -> Document:
    """Return a chapter for each probe and, if there are several, their ranking."""
    chapters = [*map(chapter_of, probes)]
    if len(probes) == 1:
        return Document(chapters)
    audits = [replace(audit(each), title=f"Audit of {each.target.name}") for each in probes]
    rankings = map(ranking, _by_kind(probes).values())
    return Document(chapters, [*audits, *rankings], lambda: paths(probes))
