"""The tables of a report on lattices."""

from collections.abc import Mapping, Sequence

from llm_lattice_tui.agents.policy import SPINS
from llm_lattice_tui.base.text import with_error
from llm_lattice_tui.crowd.ended import of_size
from llm_lattice_tui.crowd.listings import (
    MAJORITY_KEY,
    agreed_cell,
    answer_cells,
    majority_cells,
    ratio_cell,
    verdict_key,
)
from llm_lattice_tui.crowd.scaling.peaks import Exponent
from llm_lattice_tui.crowd.scaling.points import ENTROPY
from llm_lattice_tui.crowd.scaling.universality import GAMMA
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.kinds.lattice.analysis import LatticeFindings, LatticeFocus
from llm_lattice_tui.kinds.lattice.couplings import Coupling
from llm_lattice_tui.kinds.lattice.probe import LatticeResult
from llm_lattice_tui.kinds.lattice.verdict import Fingerprint
from llm_lattice_tui.report.document import NONE, Listing, cell, filled_key, place_cells, short_cell
from llm_lattice_tui.stats.estimate import Estimate

# More temperatures than this would make the table of patterns too wide to read.
MAX_TEMPERATURES = 8
RATIO = "|h̃|/J̃"
KEY = "J̃: how much an agent follows the others. h̃: how much it prefers {first} (+) or {second} (−)."


def _verdict_cells(verdict: Verdict | None, *, bound: bool = False) -> dict[str, str]:
    return {
        "J̃": short_cell(verdict.coupling if verdict else None, bound=bound),
        "h̃": short_cell(verdict.field if verdict else None, bound=bound),
        RATIO: ratio_cell(verdict, bound=bound),
    }


def summary(findings: LatticeFindings, size: int) -> Listing:
    """Return how far the crowd agrees at each temperature, with and without the coupling."""
    rows, verdicts = [], []
    bounds = {temperature for temperature, own in findings.fingerprints.items() if own.saturated}
    points = of_size(findings.ended, size)
    for temperature, ended in points.items():
        agents = findings.agents.get(temperature)
        verdict = agents.verdict if agents else None
        verdicts += [verdict] if verdict else []
        rows.append(
            {
                "T": f"{temperature:.4g}",
                **agreed_cell(ended, points.values()),
                **majority_cells(ended, findings.uncoupled(size, temperature)),
                **_verdict_cells(verdict, bound=temperature in bounds),
                "five such agents": verdict.name if verdict else NONE,
            }
        )
    key = [MAJORITY_KEY, filled_key(KEY, findings.labels)]
    if bounds:
        key.append("A value in brackets is only a bound.")
    if findings.folder.preset.protocol(1).outside_field:
        key.append("Here h̃ and the bias include the outside field.")
    if findings.stubborn:
        key.append("The majority leaves out the stubborn, and none of the five is stubborn.")
    key += verdict_key(verdicts, findings.labels, "five agents")
    return Listing.of(f"The {size}×{size} lattice", rows, "\n".join(key))


def answers(studies: Sequence[LatticeFocus]) -> Listing:
    """Return a row for each study: where its crowd agrees, how far at best, and who wins."""
    rows = [{"": each.label, **answer_cells(each.findings, each.size)} for each in studies]
    has_any = any(each.findings.points for each in studies)
    return Listing.of("The answers", rows if has_any else [], MAJORITY_KEY)


def fit_summary(fits: Sequence[Coupling], pool: int, labels: Sequence[str]) -> Listing:
    """Return the verdicts on some fits. Pooled ones have values, but no verdict."""
    rows = []
    for each in fits:
        place = dict(zip("LT", place_cells(*each.place), strict=True))
        cells = _verdict_cells(each.verdict)
        if each.line and not each.verdict:
            cells["J̃"], cells["h̃"] = map(short_cell, each.line)
        rows.append(place | cells | {"verdict": each.verdict.name if each.verdict else NONE})
    pooled = f", pooled over {pool} temperatures" if pool > 1 else ""
    return Listing.of(f"Coupling and field{pooled}", rows, filled_key(KEY, labels))


def _slope(exponent: Exponent | None) -> str:
    return cell(exponent.slope if exponent else None)


def entropy(findings: LatticeFindings, size: int | None = None) -> Listing:
    """Return the entropy production in thousandths, since four decimals would hide most values."""
    rows = [
        [*place_cells(*point.place), with_error(1e3 * s.value, s.err and 1e3 * s.err)]
        for point in findings.points
        if size in (None, point.size) and (s := point.estimates.get(ENTROPY))
    ]
    return Listing("Entropy production", ["L", "T", "per 1,000 updates"], rows)


def couplings(found: Sequence[Coupling], own: Mapping[float, Fingerprint], pool: int) -> Listing:
    """Return our J̃ and h̃ and, without errors, the printed recipe's and the policy's own."""
    rows = []
    for each in found:
        fit = each.estimates
        row = [*place_cells(each.size, each.temperature), *map(cell, each.line or (None, None))]
        row.append(_pair(fit.get("J_literal"), fit.get("h_literal")))
        if policy := own.get(each.temperature or 0):
            row.append(
                ("bound " if policy.saturated else "") + _pair(policy.coupling, policy.field)
            )
        elif own:
            row.append(NONE)
        rows.append(row)
    headings = ["L", "T", "J̃", "h̃", "literal J̃, h̃", *(["policy's J̃, h̃"] if own else [])]
    pooled = f", pooled over {pool} temperatures" if pool > 1 else ""
    key = "J̃ and h̃ are fitted to the updates. literal: by the paper's recipe as it is printed."
    if own:
        key += "\npolicy's: from the agents' odds in all 16 patterns, whichever the runs visited."
    return Listing(f"Coupling and field{pooled}", headings, rows, key=key)


def _pair(coupling: Estimate | None, field: Estimate | None) -> str:
    return f"{coupling.value:z.2f}, {field.value:z.2f}" if coupling and field else NONE


def peaks(findings: LatticeFindings) -> Listing:
    scaling = findings.scaling
    fitted = scaling.exponent.sizes if scaling.exponent else []
    rows = [
        [
            str(peak.size),
            cell(peak.temperature),
            cell(peak.height),
            cell(within.height),
            "yes" if peak.size in fitted else "no",
        ]
        for peak, within in zip(scaling.peaks, scaling.peaks_within, strict=True)
    ]
    return Listing("Peaks of χ|m|", ["L", "T", "χ_max", "within sectors", "in γ/ν"], rows)


def comparison(studies: Sequence[LatticeFocus]) -> Listing:
    def column(focus: LatticeFocus) -> dict[str, str]:
        found = focus.findings
        return {
            "model": found.folder.manifest.model,
            "source": found.folder.manifest.source,
            "winner": found.answer.winner or NONE,
            "shows": found.conclusion.kind,
            "|h̃|/J̃": cell(found.conclusion.ratio),
            "γ/ν at T_c": cell(found.scaling.universality.estimates.get(GAMMA)),
            "effective γ/ν": _slope(found.scaling.exponent),
            "effective γ/ν, odd L": _slope(found.scaling.exponent_odd),
            "effective γ/ν within sectors": _slope(found.scaling.exponent_within),
            "critical T": cell(found.scaling.critical_temperature),
            "easiest to steer at": cell(found.conclusion.steering_temperature),
            "warnings": ", ".join(caveat.code for caveat in found.caveats) or NONE,
        }

    columns = [*map(column, studies)]
    rows = [[name, *(each[name] for each in columns)] for name in columns[0]]
    return Listing("Side by side", ["", *(focus.label for focus in studies)], rows)


def patterns(results: Sequence[LatticeResult], labels: Sequence[str]) -> Listing:
    """Return the probability of the first label for each pattern, at a few temperatures."""
    shown = results[:: -(-len(results) // MAX_TEMPERATURES) or 1]
    width = max(map(len, labels))
    rows = [
        [
            " ".join(labels[0 if spin > 0 else 1].rjust(width) for spin in spins),
            *(f"{each.curve.policy.p_up[pattern]:.3f}" for each in shown if each.curve),
        ]
        for pattern, spins in enumerate(SPINS.tolist() if shown else ())
    ]
    headings = ["neighbours", *(f"T = {each.temperature:.3g}" for each in shown)]
    return Listing(f"P({labels[0]}) for each of the 16 patterns", headings, rows)


def positions(results: Sequence[LatticeResult]) -> Listing:
    rows = [
        [each.place["T"], *map(cell, each.by_position)]
        for each in results
        if each.by_position and not each.saturated
    ]
    headings = ["T", "1st (right)", "2nd (left)", "3rd (down)", "4th (up)"]
    return Listing("J̃ by place in the list", headings, rows)


def equilibrium(results: Sequence[LatticeResult]) -> Listing:
    words = {True: "holds", False: "broken", None: "not known"}
    rows = [
        [r.place["T"], words[r.balance.holds], *(cell(n.distance) for n in r.nearest.values())]
        for r in results
    ]
    rules = list(results[0].nearest) if results else []
    title = "Equilibrium, and the rms distance in P to the nearest rule of each kind"
    return Listing(title, ["T", "detailed balance", *rules], rows)
