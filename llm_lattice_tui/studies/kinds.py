"""The table of kinds."""

from collections.abc import Sequence

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.group.findings import GroupFindings
from llm_lattice_tui.studies.lattice.findings import LatticeFindings


def analyse(
    folder: Folder, fit_sizes: Sequence[int] | None = None, pool: int = 1
) -> LatticeFindings | GroupFindings:
    if folder.preset.lattice:
        return LatticeFindings.of(folder, fit_sizes, pool)
    if fit_sizes or pool > 1:
        raise InputError(f"{folder.path} holds groups; --fit-sizes and --pool are for lattices")
    return GroupFindings.of(folder)
