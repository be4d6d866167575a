"""The table of kinds."""

from typing import Any

from llm_lattice_tui.report.committee.kind import CommitteeReport
from llm_lattice_tui.report.group.kind import GroupReport
from llm_lattice_tui.report.kind import PolicyReport, ReportKind
from llm_lattice_tui.report.lattice.kind import LatticeReport
from llm_lattice_tui.report.network.kind import NetworkReport

POLICY_KINDS: dict[str, PolicyReport[Any, Any, Any, Any]] = {
    "lattice": LatticeReport(),
    "group": GroupReport(),
}
KINDS: dict[str, ReportKind[Any, Any]] = {
    **POLICY_KINDS,
    "committee": CommitteeReport(),
    "network": NetworkReport(),
}
