from typing import TYPE_CHECKING

from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.tui.group.panes import GroupPanes
from llm_lattice_tui.tui.view import View

if TYPE_CHECKING:
    from llm_lattice_tui.store.folder import Folder


def _progress_plot(study: "Folder") -> Plot | None:
    from llm_lattice_tui.report.group.plots import consensus_times
    from llm_lattice_tui.studies.group.findings import GroupFindings

    return consensus_times(GroupFindings.of(study).groups)


GROUP = View(
    panes=GroupPanes,
    progress_plot=_progress_plot,
    progress_title="log₁₀ of the time to consensus, by N",
    names_curves=False,
    probe_title="Majority force",
    edits_prompt=False,
)
