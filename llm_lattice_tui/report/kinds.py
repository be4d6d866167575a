"""The table of kinds."""

from typing import Any

from llm_lattice_tui.report.group.kind import GroupReport
from llm_lattice_tui.report.kind import ReportKind
from llm_lattice_tui.report.lattice.kind import LatticeReport

KINDS: dict[str, ReportKind[Any, Any, Any, Any]] = {
    "lattice": LatticeReport(),
    "group": GroupReport(),
}
