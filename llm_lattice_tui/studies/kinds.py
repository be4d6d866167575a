"""The table of kinds: how each kind of study is planned, run, costed and analysed."""

from collections.abc import Sequence

from llm_lattice_tui.agents.prompt_caveats import temperature_caveats
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.committee.kind import CommitteeKind
from llm_lattice_tui.studies.findings import Findings
from llm_lattice_tui.studies.group.kind import GroupKind
from llm_lattice_tui.studies.kind import StudyKind
from llm_lattice_tui.studies.lattice.kind import LatticeKind
from llm_lattice_tui.studies.network.kind import NetworkKind

KINDS: dict[str, StudyKind] = {
    "lattice": LatticeKind(),
    "group": GroupKind(),
    "committee": CommitteeKind(),
    "network": NetworkKind(),
}


def analyse(folder: Folder, fit_sizes: Sequence[int] | None = None, pool: int = 1) -> Findings:
    """Return the findings of a results folder of any kind."""
    findings = KINDS[folder.preset.kind].analyse(folder, fit_sizes, pool)
    findings.caveats.extend(temperature_caveats(folder.manifest.provenance))
    return findings
