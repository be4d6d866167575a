from typing import TYPE_CHECKING

from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.tui.lattice.panes import LatticePanes
from llm_lattice_tui.tui.view import View

if TYPE_CHECKING:
    from llm_lattice_tui.store.folder import Folder


def _progress_plot(study: "Folder") -> Plot | None:
    from llm_lattice_tui.report.size_plots import susceptibility_of
    from llm_lattice_tui.studies.lattice.findings import points_of

    return susceptibility_of(points) if (points := points_of(study)) else None


LATTICE = View(
    panes=LatticePanes,
    progress_plot=_progress_plot,
    progress_title="χ|m|(T)",
    names_curves=True,
    probe_title="Paths as T rises",
    edits_prompt=True,
)
