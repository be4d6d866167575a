"""The tables of a report as plain text, for the terminal and the page to lay out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.lattice.couplings import Coupling
from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint
from llm_lattice_tui.analysis.lattice.peaks import Exponent
from llm_lattice_tui.analysis.lattice.points import ENTROPY
from llm_lattice_tui.report.focus import Focus
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.lattice.findings import LatticeFindings
from llm_lattice_tui.text import counted, with_error

NONE = "–"


@dataclass(frozen=True)
class Listing:
    title: str
    headings: list[str]
    rows: list[list[str]]
    # Of text, which has no headings and is set to the left.
    prose: bool = False


def cell(estimate: Estimate | None) -> str:
    return str(estimate) if estimate else NONE


def _slope(exponent: Exponent | None) -> str:
    return cell(exponent.slope if exponent else None)


def origin(folder: Folder) -> str:
    """Where the answers came from, in one line."""
    manifest = folder.manifest
    mode = f" ({manifest.mode})" if manifest.mode and manifest.mode != "live" else ""
    calls = [counted(manifest.calls, "model call")] if folder.preset.agent.model else []
    return " · ".join([manifest.model, manifest.source + mode, *calls])


def points(findings: LatticeFindings, size: int | None = None) -> Listing:
    shown = {"abs_m": "⟨|m|⟩", "chi_abs": "χ|m|", "binder": "Binder", "tau": "τ"}
    unusable = any(findings.unusable.values())
    rows = [
        [
            str(point.size),
            f"{point.temperature:.4g}",
            *(cell(point.estimates.get(name)) for name in shown),
            *([f"{findings.unusable[point.place]:.0%}"] if unusable else []),
        ]
        for point in findings.points
        if size in (None, point.size)
    ]
    return Listing("Points", ["L", "T", *shown.values(), *(["unusable"] * unusable)], rows)


def entropy(findings: LatticeFindings, size: int | None = None) -> Listing:
    """In thousandths, since four decimals would hide most values."""
    rows = [
        [
            str(point.size),
            f"{point.temperature:.4g}",
            with_error(1e3 * s.value, s.err and 1e3 * s.err),
        ]
        for point in findings.points
        if size in (None, point.size) and (s := point.estimates.get(ENTROPY))
    ]
    return Listing("Entropy production", ["L", "T", "per 1,000 updates"], rows)


def couplings(found: Sequence[Coupling], own: Mapping[float, Fingerprint], pool: int) -> Listing:
    """The printed recipe's values and the policy's own stand beside ours, without their errors."""
    rows = []
    for each in found:
        literal = [each.estimates.get(name) for name in ("J_literal", "h_literal")]
        policy = own.get(each.temperature or 0)
        bound = "bound " if policy and policy.saturated else ""
        rows.append(
            [
                NONE if each.size is None else str(each.size),
                NONE if each.temperature is None else f"{each.temperature:.4g}",
                *(cell(each.estimates.get(name)) for name in ("J", "h")),
                _pair(*literal),
                *(
                    [bound + _pair(policy.coupling, policy.field) if policy else NONE]
                    if own
                    else []
                ),
            ]
        )
    headings = ["L", "T", "J̃", "h̃", "literal J̃, h̃", *(["policy's J̃, h̃"] if own else [])]
    pooled = f", pooled over {pool} temperatures" if pool > 1 else ""
    return Listing(f"Coupling and field{pooled}", headings, rows)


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


def comparison(studies: Sequence[Focus]) -> Listing:
    def column(focus: Focus) -> dict[str, str]:
        found = focus.findings
        return {
            "model": found.folder.manifest.model,
            "source": found.folder.manifest.source,
            "shows": found.conclusion.kind,
            "|h̃|/J̃": cell(found.conclusion.ratio),
            "γ/ν": _slope(found.scaling.exponent),
            "γ/ν, odd L": _slope(found.scaling.exponent_odd),
            "γ/ν within sectors": _slope(found.scaling.exponent_within),
            "critical T": cell(found.scaling.critical_temperature),
            "easiest to steer at": cell(found.conclusion.steering_temperature),
            "warnings": ", ".join(caveat.code for caveat in found.caveats) or NONE,
        }

    columns = [*map(column, studies)]
    rows = [[name, *(each[name] for each in columns)] for name in columns[0]]
    return Listing("Side by side", ["", *(focus.label for focus in studies)], rows)
