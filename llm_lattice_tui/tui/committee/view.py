from typing import TYPE_CHECKING

from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.tui.committee.panes import CommitteePanes
from llm_lattice_tui.tui.view import View

if TYPE_CHECKING:
    from llm_lattice_tui.store.folder import Folder


def _progress_plot(study: "Folder") -> Plot | None:
    from llm_lattice_tui.report.committee.focus import CommitteeFocus
    from llm_lattice_tui.report.committee.plots import accuracy
    from llm_lattice_tui.studies.committee.findings import CommitteeFindings

    focus = CommitteeFocus.on(CommitteeFindings.of(study), "", None, None)
    return accuracy(focus) if focus.design and focus.design.summary.verdict else None


COMMITTEE = View(
    panes=CommitteePanes,
    progress_plot=_progress_plot,
    progress_title="How often each way to answer is right",
    names_curves=True,
)
