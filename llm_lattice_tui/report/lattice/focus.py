"""The size and temperature at which a report on lattices shows its details."""

from dataclasses import dataclass

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.report.focus import CLOSE, Focus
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
        path, sizes = findings.folder.path, findings.sizes
        if not sizes:
            return cls(label, 0, 0, findings)
        if size is not None and size not in sizes:
            held = ", ".join(map(str, sizes))
            raise InputError(f"--size: {path} has no finished run at L = {size}, only at {held}")
        size = size or findings.main_size
        chis = {
            point.temperature: chi.value
            if (chi := point.estimates.get("chi_abs")) and point.settled
            else 0
            for point in findings.points
            if point.size == size
        }
        if temperature is None:
            return cls(label, size, max(chis, key=chis.__getitem__), findings)
        nearest = min(chis, key=lambda each: abs(each - temperature))
        if not abs(nearest - temperature) <= CLOSE * nearest:
            held = ", ".join(f"{each:.4g}" for each in chis)
            raise InputError(f"-T: {path} has no run at T = {temperature:g}, only at {held}")
        return cls(label, size, nearest, findings)
