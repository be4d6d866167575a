"""The size and temperature at which a report shows its details."""

from dataclasses import dataclass

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.studies.findings import Findings

# A typed temperature may be the grid's own, rounded for printing.
CLOSE = 0.005


@dataclass(frozen=True)
class Focus:
    findings: Findings
    # Tells the study from the others in a report.
    label: str
    size: int
    temperature: float

    @classmethod
    def on(
        cls,
        findings: Findings,
        label: str,
        size: int | None = None,
        temperature: float | None = None,
    ) -> "Focus":
        """By default the largest size with all its temperatures, at its largest χ."""
        path, sizes = findings.folder.path, findings.sizes
        if not sizes:
            return cls(findings, label, 0, 0)
        if size is not None and size not in sizes:
            held = ", ".join(map(str, sizes))
            raise InputError(f"--size: {path} has no finished run at L = {size}, only at {held}")
        size = size or max(sizes, key=lambda s: (sum(p.size == s for p in findings.points), s))
        chis = {
            point.temperature: chi.value
            if (chi := point.estimates.get("chi_abs")) and point.settled
            else 0
            for point in findings.points
            if point.size == size
        }
        if temperature is None:
            return cls(findings, label, size, max(chis, key=chis.__getitem__))
        nearest = min(chis, key=lambda each: abs(each - temperature))
        if not abs(nearest - temperature) <= CLOSE * nearest:
            held = ", ".join(f"{each:.4g}" for each in chis)
            raise InputError(f"-T: {path} has no run at T = {temperature:g}, only at {held}")
        return cls(findings, label, size, nearest)


def focus_on(studies: list[Findings], size: int | None, temperature: float | None) -> list[Focus]:
    """Each under the plainest label that tells them all apart."""
    folders = [each.folder.path.name for each in studies]
    varied = [folders] if all("=" in name for name in folders) else []
    choices = (
        *varied,
        [each.folder.preset.name for each in studies],
        [each.folder.manifest.model for each in studies],
        folders,
        [f"{each.folder.path.parent.name}/{each.folder.path.name}" for each in studies],
        [str(each.folder.path) for each in studies],
    )
    labels = next((names for names in choices if len(set(names)) == len(names)), choices[-1])
    return [Focus.on(*pair, size, temperature) for pair in zip(studies, labels, strict=True)]
