from typing import TYPE_CHECKING

import typer

from llm_lattice_tui.cli.planning import Printing, with_study_options
from llm_lattice_tui.errors import CallsSpent, LatticeError

if TYPE_CHECKING:
    from llm_lattice_tui.studies.findings import Findings
    from llm_lattice_tui.studies.plan import Plan


@with_study_options
def run(plans: list["Plan"], printing: Printing) -> None:
    """Run a study without the app. The same command again continues it."""
    run_and_show(plans, printing)


def run_and_show(plans: list["Plan"], printing: Printing) -> list["Findings"]:
    """Run the plans in turn, and print and return their findings. A failure exits afterwards."""
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.report.paths import shown_path
    from llm_lattice_tui.report.studies import document_of
    from llm_lattice_tui.studies.run import findings_of, share_budget

    found, failures = {}, []
    for plan in share_budget(plans):
        try:
            _run(plan)
            found[plan.path] = findings_of(plan)
        except LatticeError as error:
            if len(plans) == 1:
                raise
            output.tell(f"error: {plan.path.name}: {error}")
            failures.append(error)
    studies = [found[plan.path] for plan in plans if plan.path in found]
    if printing.as_json:
        compared = document_of(studies).json if len(studies) > 1 else {}
        output.show_json({"studies": [findings.document() for findings in studies], **compared})
    elif studies:
        folder = shown_path(plans[0].path.parent if len(plans) > 1 else plans[0].path)
        results = f"Results: {folder}"
        closing = [
            results,
            output.next_step("For every plot and table", "report", folder, "--details"),
        ]
        output.show_report(document_of(studies), closing, details=printing.details, every_size=True)
        if printing.details:
            output.show("", results)
    if failures:
        raise typer.Exit(failures[0].exit_status)
    return studies


def _run(plan: "Plan") -> None:
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.progress import Progress
    from llm_lattice_tui.studies.run import run_study
    from llm_lattice_tui.text import counted

    progress = Progress()
    progress.subject = plan.preset.name
    try:
        with output.showing(progress):
            run_study(plan, progress)
    except CallsSpent as spent:
        progress.remarks.append(f"{plan.preset.name}: {spent}.")
    except KeyboardInterrupt:
        output.tell("Interrupted. The work so far is kept: the same command continues it.")
        raise typer.Exit(130) from None
    for remark in progress.remarks:
        output.tell(remark)
    if plan.source.model:
        output.tell(f"{plan.preset.name}: made {counted(plan.source.calls, 'new model call')}.")
