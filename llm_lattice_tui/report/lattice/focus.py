"""The size and temperature at which a report on lattices shows its details."""

from dataclasses import dataclass

from llm_lattice_tui.report.focus import Focus, place_among
from llm_lattice_tui.studies.lattice.findings import LatticeFindings


@dataclass(frozen=True)
class LatticeFocus(Focus):
    size: int
    temperature: float
    findings: LatticeFindings

    @classmethod
    def on(
        cls, findings: LatticeFindings, label: str, size: int | None, temperature: float | None
    ) -> "LatticeFocus":
        """Return the focus, by default on the largest size that is complete, at its largest χ."""
        if not findings.points:
            return cls(label, 0, 0, findings)
        place = place_among(findings.points, label, "L", size or findings.main_size, temperature)
        return cls(label, *place, findings)
