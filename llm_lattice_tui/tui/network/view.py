from typing import TYPE_CHECKING

from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.tui.network.panes import NetworkPanes
from llm_lattice_tui.tui.view import View

if TYPE_CHECKING:
    from llm_lattice_tui.store.folder import Folder


def _progress_plot(study: "Folder") -> Plot | None:
    from llm_lattice_tui.report.size_plots import order_of
    from llm_lattice_tui.studies.network.findings import NetworkFindings

    points = NetworkFindings.of(study).points
    return order_of(points, study.preset.section.symbol) if points else None


NETWORK = View(
    panes=NetworkPanes,
    progress_plot=_progress_plot,
    progress_title="Order, by T",
    names_curves=True,
)
