"""Probes as tables, sentences and a plot, for the command line and the Models screen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from llm_lattice_tui.analysis.lattice.fingerprint import VERDICTS
from llm_lattice_tui.analysis.verification import Verification
from llm_lattice_tui.physics.patterns import SPINS
from llm_lattice_tui.probing.audit import Effect
from llm_lattice_tui.probing.probe import Probed
from llm_lattice_tui.probing.result import ProbeResult
from llm_lattice_tui.report.document import Chapter, Document
from llm_lattice_tui.report.gallery import drawable
from llm_lattice_tui.report.group.plots import force_plot
from llm_lattice_tui.report.lattice.plots import plane_of, split
from llm_lattice_tui.report.listings import NONE, Listing, cell
from llm_lattice_tui.report.plot import Curve, Plot, floats
from llm_lattice_tui.text import counted

# More temperatures than this would make the table of patterns too wide to read.
MAX_COLUMNS = 8


def share(value: float | None) -> str:
    return NONE if value is None else f"{value:.0%}"


def _place(case: ProbeResult) -> list[str]:
    return [str(case.size)] * bool(case.size) + [f"{case.temperature:.4g}"]


def _at(cases: Sequence[ProbeResult]) -> str:
    first, last = (f"{case.temperature:.4g}" for case in (cases[0], cases[-1]))
    span = f"{first} to {last}" if len(cases) > 3 else ", ".join(_place(c)[-1] for c in cases)
    return f"N = {cases[0].size}, T = {span}" if cases[0].size else f"T = {span}"


def _headings(case: ProbeResult) -> list[str]:
    return ["N", "T", "β", "β with a bias", "bias"] if case.size else ["T", "J̃", "h̃"]


def values(case: ProbeResult) -> list[str]:
    """A bound has no error bar worth showing."""
    both = (case.coupling, *[case.beside_bias] * bool(case.size), case.bias)
    return [f"({each.value:z.2f})" if each and case.saturated else cell(each) for each in both]


def verdicts(cases: Sequence[ProbeResult]) -> Listing:
    rows = [[*_place(c), *values(c), share(c.unusable), c.verdict] for c in cases]
    return Listing("Verdict", [*_headings(cases[0]), "unusable", "verdict"], rows)


def patterns(probed: Probed) -> Listing:
    cases, labels = [case for case in probed.usable if case.own], probed.source.labels
    cases = cases[:: -(-len(cases) // MAX_COLUMNS) or 1]
    width = max(map(len, labels))
    rows = [
        [
            " ".join(labels[spin < 0].rjust(width) for spin in spins),
            *(f"{case.curve.policy.p_up[pattern]:.3f}" for case in cases if case.curve),
        ]
        for pattern, spins in enumerate(SPINS.tolist() if cases else ())
    ]
    headings = ["neighbours", *(f"T = {case.temperature:.3g}" for case in cases)]
    return Listing(f"P({labels[0]}) for each of the 16 patterns", headings, rows)


def positions(cases: Sequence[ProbeResult]) -> Listing:
    rows = [[*_place(c), *map(cell, c.own.by_position)] for c in cases if c.own and not c.saturated]
    headings = ["T", "1st (right)", "2nd (left)", "3rd (down)", "4th (up)"]
    return Listing("J̃ by place in the list", headings, rows)


def equilibrium(cases: Sequence[ProbeResult]) -> Listing:
    words = {True: "holds", False: "broken", None: "not known"}
    judged = [case for case in cases if case.own]
    rows = [
        [*_place(c), words[c.balance.holds], *(cell(n.distance) for n in c.nearest.values())]
        for c in judged
    ]
    rules = list(judged[0].nearest) if judged else []
    title = "Equilibrium, and the rms distance in P to the nearest rule of each kind"
    return Listing(title, ["T", "detailed balance", *rules], rows)


def _changed_verdicts(effect: Effect, probed: Probed) -> str:
    unsure = ["undecided"] + ["unusable"] * (not effect.breaks)
    pairs = zip(probed.usable, effect.cases, strict=True)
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
    for (_, verdict), cases in groupby(probed.cases, key=lambda case: (case.size, case.verdict)):
        by_verdict.setdefault(verdict, []).append(_at([*cases]))
    for verdict, where in by_verdict.items():
        yield f"{verdict.capitalize()} at {'; '.join(where)}: {VERDICTS[verdict]}."
    if causes := dict.fromkeys(cause for case in probed.cases for cause in case.balance.broken_by):
        yield f"Out of equilibrium, because {', and '.join(causes)}."
    if probed.verification:
        yield verified(probed.verification)
        if probed.verification.passed and not probed.verified:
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
    calls = [counted(probed.calls, "model call")] * bool(source.model or probed.calls)
    return " · ".join([source.name] * (source.name != probed.target.name) + [kind + mode, *calls])


def chapter_of(probed: Probed) -> Chapter:
    cases, recording = probed.cases, probed.source.recording
    first = [verdicts(cases)] if cases else []
    tables = [patterns(probed), positions(cases), equilibrium(cases), audit(probed)]
    reason = recording.reason if recording and probed.source.model else ""
    return Chapter(
        probed.target.name,
        origin(probed),
        probed.caveats,
        [*_sentences(probed)],
        tables + first,
        reason=reason and f"auto chose {probed.source.mode}: {reason}",
    )


def ranking(probes: Sequence[Probed]) -> Listing:
    rows = []
    for rank, probed in enumerate(probes, start=1):
        for index, case in enumerate(probed.cases):
            name = ["", ""] if index else [str(rank), probed.target.name]
            rows.append([*name, *_place(case), *values(case), case.verdict])
    first = next((each.cases[0] for each in probes if each.cases), None)
    headings = ["", "", *(_headings(first) if first else []), "verdict"]
    blank = [NONE] * (len(headings) - 3)
    rows += [["", each.target.name, *blank, "failed"] for each in probes if not each.cases]
    return Listing("Side by side, best first", headings, rows)


def paths(probes: Sequence[Probed]) -> dict[str, Plot]:
    """Over temperature in the (J̃, h̃) plane, and for groups β by size. Bounds are left out."""
    plane, forces = [], []
    for probed in probes:
        cases = [case for case in probed.usable if not case.saturated]
        (x, x_err), (y, y_err) = split([c.coupling for c in cases]), split([c.bias for c in cases])
        name = probed.target.name + " ◉" * bool(probed.target.preset.agent.recording)
        if probed.target.preset.lattice:
            plane.append(Curve(name, x, y, y_err, x_err, style="path"))
            continue
        for temperature in probed.target.preset.run.temperatures:
            own = [case.temperature == temperature for case in cases]
            label, sizes = (
                f"{name}, T = {temperature:g}",
                floats([c.size for c in cases]),
            )
            forces.append(Curve(label, sizes[own], x[own], x_err[own], style="path"))
    return drawable(
        {"plane": plane_of(plane, "Paths in the (J̃, h̃) plane"), "force": force_plot(forces)}
    )


def document_of_probes(probes: Sequence[Probed]) -> Document:
    several = len(probes) > 1
    audits = [replace(audit(each), title=f"Audit of {each.target.name}") for each in probes]
    kinds = [[p for p in probes if p.target.preset.kind == each] for each in ("lattice", "group")]
    tables = [*audits, *map(ranking, kinds)] if several else []
    return Document([*map(chapter_of, probes)], tables, lambda: paths(probes) if several else {})
