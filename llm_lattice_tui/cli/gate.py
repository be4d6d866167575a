"""`--require`: the exit status says whether committees or vote logs meet some conditions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from typer import Exit

from llm_lattice_tui.errors import InputError

if TYPE_CHECKING:
    from llm_lattice_tui.analysis.committee.requirement import Gated, Requirement
    from llm_lattice_tui.studies.findings import Findings

NOT_MET = 3


def enforce(requirements: Sequence["Requirement"], results: Sequence["Gated"]) -> None:
    """Say whether every result meets every requirement, and exit with 3 if not."""
    from llm_lattice_tui.cli import output

    if not requirements:
        return
    unmet = [] if results else ["Not met: there is no result to judge."]
    for gated in results:
        if gated.objection:
            unmet.append(f"Not met: no condition passes for {gated.label}. {gated.objection}")
            continue
        for requirement in requirements:
            if failure := requirement.failure(gated):
                unmet.append(f"Not met: {requirement.text}. For {gated.label}, {failure}.")
    for line in unmet:
        output.tell(line)
    if unmet:
        raise Exit(NOT_MET)
    output.tell(f"Met: {', '.join(each.text for each in requirements)}.")


def enforce_on_studies(
    requirements: Sequence["Requirement"], studies: Sequence["Findings"]
) -> None:
    """Enforce the requirements on every design of these studies, which must be committees."""
    from llm_lattice_tui.studies.committee.findings import CommitteeFindings

    results = []
    for study in studies if requirements else ():
        if not isinstance(study, CommitteeFindings):
            kind = study.folder.preset.kind
            raise InputError(f"--require is for committees, and {study.folder.path} holds a {kind}")
        results += study.gated()
    enforce(requirements, results)
