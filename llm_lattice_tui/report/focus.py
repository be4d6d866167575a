"""The size and temperature at which a report shows its details."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from llm_lattice_tui.analysis.group.consensus import Groups
from llm_lattice_tui.analysis.group.majority_force import Force
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.lattice.findings import LatticeFindings
from llm_lattice_tui.text import printable

# A typed temperature may be the grid's own, rounded for printing.
CLOSE = 0.005
PAPER_SIZE = 50


@dataclass(frozen=True)
class Focus:
    findings: LatticeFindings
    # Tells the study from the others in a report.
    label: str
    size: int
    temperature: float

    @classmethod
    def on(
        cls,
        findings: LatticeFindings,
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


@dataclass(frozen=True)
class GroupFocus:
    groups: Groups
    label: str
    model: str
    # None for curves that `fit` read.
    folder: Folder | None
    size: int | None
    temperature: float | None
    # Whether the user chose the size.
    chosen: bool = False

    @classmethod
    def on(
        cls,
        groups: Groups,
        label: str,
        model: str,
        folder: Folder | None,
        size: int | None = None,
        temperature: float | None = None,
    ) -> "GroupFocus":
        """By default the size nearest to the paper's 50, at the lowest temperature."""
        places = [(each.size, each.temperature) for each in groups.forces]
        fitting = [
            (n, t)
            for n, t in places
            if size in (None, n)
            and (temperature is None or abs((t or 0) - temperature) <= CLOSE * temperature)
        ]
        if places and not fitting:
            held = ", ".join(f"N = {n} at T = {t:g}" for n, t in places[:12])
            raise InputError(f"--size, -T: {printable(label)} has no such run, only {held}")
        best = min(fitting, key=lambda at: (at[1] or 0, _from_paper(at[0])), default=(None, None))
        return cls(groups, label, model, folder, *best, chosen=size is not None)

    @classmethod
    def aligned(cls, studies: Sequence["GroupFocus"]) -> list["GroupFocus"]:
        """At one size, if they share any: β falls with N, so others would not compare."""
        shared = set.intersection(*({force.size for force in each.forces} for each in studies))
        if not shared or any(each.chosen for each in studies):
            return list(studies)
        return [replace(each, size=min(shared, key=_from_paper)) for each in studies]

    @property
    def forces(self) -> list[Force]:
        """By size, at this temperature."""
        return [each for each in self.groups.forces if each.temperature == self.temperature]

    @property
    def force(self) -> Force | None:
        return next((each for each in self.forces if each.size == self.size), None)


def _from_paper(size: int | None) -> tuple[int, int]:
    return abs((size or 0) - PAPER_SIZE), size or 0
