"""`--require`: the exit status says whether committees or vote logs meet some conditions."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from typer import Exit

if TYPE_CHECKING:
    from llm_lattice_tui.study.findings import Findings
    from llm_lattice_tui.study.folder import Folder
    from llm_lattice_tui.study.gate import Gated, Requirement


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
    output.tell(*unmet)
    if unmet:
        raise Exit(NOT_MET)
    output.tell(f"Met: {', '.join(each.text for each in requirements)}.")


def enforce_on_studies(
    requirements: Sequence["Requirement"], studies: Sequence["Findings"], *, stored: bool = False
) -> None:
    """Enforce the requirements on every design of these studies, which must be committees.

    `stored` says that this command did not run them, so their models may have changed since.
    """
    from llm_lattice_tui.study.gate import Gated

    results = []
    for study in studies if requirements else ():
        gated = study.gated()
        if stored and (objection := _objection_to_stored(study.folder, requirements)):
            results.append(Gated(study.folder.preset.name, objection=objection))
        else:
            results += gated
    enforce(requirements, results)


def _objection_to_stored(folder: "Folder", requirements: Sequence["Requirement"]) -> str:
    """Return why a gate cannot rest on the replies in this folder, or ""."""
    from llm_lattice_tui.agents.source import without_digest
    from llm_lattice_tui.base.paths import shown_path

    if not (names := folder.manifest.provenance.get("without_digest")):
        return ""
    conditions = [word for each in requirements for word in ("--require", each.text)]
    command = shlex.join(["llm-lattice", "run", shown_path(folder.path), *conditions])
    return f"{without_digest(names)}. To ask afresh: {command}"
