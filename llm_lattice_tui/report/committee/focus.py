"""The design at which a report on committees shows its details."""

from dataclasses import dataclass

from llm_lattice_tui.report.focus import Focus, places_at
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
        designs = {(each.summary.size, each.summary.temperature): each for each in findings.designs}
        if not (asked := places_at([*designs], label, "N", size, temperature)):
            return cls(label, None, None, findings, None)
        place = min(asked, key=lambda at: (-at[0], at[1]))
        return cls(label, *place, findings, designs[place])
