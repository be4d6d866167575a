"""The table of kinds."""

from typing import Any

from llm_lattice_tui.report.committee import panel_plots
from llm_lattice_tui.report.committee.kind import CommitteeReport
from llm_lattice_tui.report.group import survey
from llm_lattice_tui.report.group.kind import GroupReport
from llm_lattice_tui.report.kind import PolicyReport, ReportKind
from llm_lattice_tui.report.lattice import fits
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
# The plots that only `fit` has.
FIT_PLOTS = (fits.PLOTS, survey.PLOTS, panel_plots.PLOTS)
