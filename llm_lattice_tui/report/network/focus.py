"""The size and temperature at which a report on networks shows its details."""

from dataclasses import dataclass

from llm_lattice_tui.report.focus import Focus, place_among
from llm_lattice_tui.studies.network.findings import NetworkFindings


@dataclass(frozen=True)
class NetworkFocus(Focus):
    size: int
    temperature: float
    findings: NetworkFindings

    @classmethod
    def on(
        cls, findings: NetworkFindings, label: str, size: int | None, temperature: float | None
    ) -> "NetworkFocus":
        """Return the focus, by default on the largest size that is complete, at its largest χ."""
        if not findings.points:
            return cls(label, 0, 0, findings)
        size, symbol = size or findings.main_size, findings.settings.symbol
        place = place_among(findings.points, label, symbol, size, temperature)
        return cls(label, *place, findings)

    @property
    def where(self) -> str:
        return f"{self.findings.settings.symbol} = {self.size}"
