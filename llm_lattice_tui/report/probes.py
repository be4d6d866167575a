"""Probes as tables, sentences and a plot, for the command line and the Models screen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from llm_lattice_tui.analysis.lattice.fingerprint import VERDICTS
from llm_lattice_tui.analysis.verification import Verification
from llm_lattice_tui.probing.audit import Effect
from llm_lattice_tui.probing.probe import Probed
from llm_lattice_tui.probing.result import ProbeResult
from llm_lattice_tui.report.document import Chapter, Document
from llm_lattice_tui.report.gallery import drawable
from llm_lattice_tui.report.kinds import KINDS
from llm_lattice_tui.report.listings import NONE, Listing, cell, percent
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.text import counted


def _cells(probed: Probed, result: ProbeResult) -> dict[str, str]:
    """Return the place and the estimates of one result, by heading."""
    estimates = KINDS[probed.target.preset.kind].probe_estimates(result)
    return result.place | {
        name: cell(each, bound=result.saturated) for name, each in estimates.items()
    }


def _at(results: Sequence[ProbeResult]) -> str:
    """Return the place of some results that differ only in their temperature."""
    grid = [each.place["T"] for each in results]
    span = f"{grid[0]} to {grid[-1]}" if len(grid) > 3 else ", ".join(grid)
    return ", ".join(f"{name} = {text}" for name, text in (results[0].place | {"T": span}).items())


def verdicts(probed: Probed) -> Listing:
    rows = [[*_cells(probed, r).values(), percent(r.unusable), r.verdict] for r in probed.results]
    return Listing("Verdict", [*_cells(probed, probed.results[0]), "unusable", "verdict"], rows)


def _changed_verdicts(effect: Effect, probed: Probed) -> str:
    unsure = ["undecided"] if effect.breaks else ["undecided", "unusable"]
    pairs = zip(probed.usable, effect.results, strict=True)
    changed = [new.verdict for old, new in pairs if new.verdict not in (old.verdict, *unsure)]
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


def _sentences(probed: Probed) -> Iterator[str]:
    if probed.error:
        yield f"Failed: {probed.error}"
    by_verdict: dict[str, list[str]] = {}
    for (_, verdict), alike in groupby(probed.results, key=lambda r: (r.size, r.verdict)):
        by_verdict.setdefault(verdict, []).append(_at([*alike]))
    for verdict, where in by_verdict.items():
        yield f"{verdict.capitalize()} at {'; '.join(where)}: {VERDICTS[verdict]}."
    yield from KINDS[probed.target.preset.kind].probe_sentences(probed.usable)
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
    kind = "model" if source.model and not source.recording else source.kind
    mode = f" ({source.mode})" if source.recording else ""
    name = [source.name] if source.name != probed.target.name else []
    calls = [counted(probed.calls, "model call")] if source.model or probed.calls else []
    return " · ".join([*name, kind + mode, *calls])


def chapter_of(probed: Probed) -> Chapter:
    kind, recording = KINDS[probed.target.preset.kind], probed.source.recording
    tables = [*kind.probe_listings(probed.usable, probed.source.labels), audit(probed)]
    if probed.results:
        tables.append(verdicts(probed))
    reason = recording.reason if recording and probed.source.model else ""
    return Chapter(
        probed.target.name,
        origin(probed),
        probed.caveats,
        [*_sentences(probed)],
        tables,
        reason=reason and f"auto chose {probed.source.mode}: {reason}",
    )


def ranking(probes: Sequence[Probed]) -> Listing:
    """Return the results of some probes of one kind, in one table."""
    rows, headings = [], list[str]()
    for rank, probed in enumerate(probes, start=1):
        for index, result in enumerate(probed.results):
            name = ["", ""] if index else [str(rank), probed.target.name]
            headings = [*(cells := _cells(probed, result))]
            rows.append([*name, *cells.values(), result.verdict])
    blank = [NONE] * len(headings)
    rows += [["", each.target.name, *blank, "failed"] for each in probes if not each.results]
    return Listing("Side by side, best first", ["", "", *headings, "verdict"], rows)


def _by_kind(probes: Sequence[Probed]) -> dict[str, list[Probed]]:
    return {name: [each for each in probes if each.target.preset.kind == name] for name in KINDS}


def paths(probes: Sequence[Probed]) -> dict[str, Plot]:
    """Return the plots that compare the probes of each kind. Bounds are left out."""
    plots: dict[str, Plot] = {}
    for name, alike in _by_kind(probes).items():
        plots |= KINDS[name].probe_plots(alike)
    return drawable(plots)


def document_of_probes(probes: Sequence[Probed]) -> Document:
    """Return a chapter for each probe and, if there are several, their ranking."""
    chapters = [*map(chapter_of, probes)]
    if len(probes) == 1:
        return Document(chapters)
    audits = [replace(audit(each), title=f"Audit of {each.target.name}") for each in probes]
    rankings = map(ranking, _by_kind(probes).values())
    return Document(chapters, [*audits, *rankings], lambda: paths(probes))
