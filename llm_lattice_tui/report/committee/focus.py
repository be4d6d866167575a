"""The design at which a report on committees shows its details."""

import math
from dataclasses import dataclass

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.report.focus import CLOSE, Focus
from llm_lattice_tui.studies.committee.findings import CommitteeFindings, Design


@dataclass(frozen=True)
class CommitteeFocus(Focus):
    findings: CommitteeFindings
    # None before any sitting has finished.
    design: Design | None

    @classmethod
    def on(
        cls, findings: CommitteeFindings, label: str, size: int | None, temperature: float | None
    ) -> "CommitteeFocus":
        """Return the study at this size and temperature, by default the largest and the lowest."""
        matching = [
            each
            for each in findings.designs
            if size in (None, each.summary.size)
            if temperature is None
            or math.isclose(temperature, each.summary.temperature, rel_tol=CLOSE)
        ]
        if findings.designs and not matching:
            held = "; ".join(each.label for each in findings.designs[:12])
            raise InputError(f"{label} has no such committees; it has {held}")
        if not (design := max(matching, key=lambda each: each.summary.size, default=None)):
            return cls(label, None, None, findings, None)
        return cls(label, design.summary.size, design.summary.temperature, findings, design)
