"""`run`: the studies of a preset."""

from typing import TYPE_CHECKING

import typer

from llm_lattice_tui.cli.gate import enforce_on_studies
from llm_lattice_tui.cli.planning import Printing, with_study_options
from llm_lattice_tui.cli.target import next_steps, with_designs
from llm_lattice_tui.errors import CallsSpent, LatticeError

if TYPE_CHECKING:
    from llm_lattice_tui.study.findings import Findings
    from llm_lattice_tui.study.gate import Requirement
    from llm_lattice_tui.study.plan import Plan


@with_study_options
def run(plans: list["Plan"], printing: Printing, requirements: list["Requirement"]) -> None:
    """Run a study without the app. The same command again continues it."""
    enforce_on_studies(requirements, run_and_show(plans, printing))


def run_and_show(plans: list["Plan"], printing: Printing) -> list["Findings"]:
    """Run the plans in turn, and print and return their findings. A failure exits afterwards."""
    from llm_lattice_tui.base.paths import shown_path
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.report.studies import document_of
    from llm_lattice_tui.study.plan import share_budget
    from llm_lattice_tui.study.running import findings_of

    plans = _settled(plans)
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
    studies = with_designs(studies, printing.target)
    if printing.as_json:
        compared = document_of(studies).json if len(studies) > 1 else {}
        output.show_json({"studies": [findings.document() for findings in studies], **compared})
    elif studies:
        folder = shown_path(plans[0].path.parent if len(plans) > 1 else plans[0].path)
        results = f"Results: {folder}"
        closing = [
            results,
            output.next_step("For every plot and table", "report", folder, "--details"),
            *next_steps(studies),
        ]
        output.show_report(document_of(studies), closing, details=printing.details, every_size=True)
        if printing.details:
            output.show("", results, *next_steps(studies))
    if failures:
        raise typer.Exit(failures[0].exit_status)
    return studies


def _settled(plans: list["Plan"]) -> list["Plan"]:
    """Return the plans in the folders that they are to write, and say why if those are new."""
    from llm_lattice_tui.base.progress import Progress
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.study.placing import settled

    notes: list[str] = []
    try:
        with output.showing(progress := Progress()):
            return settled(plans, notes.append, progress)
    finally:
        output.tell(*notes)


def _run(plan: "Plan") -> None:
    from llm_lattice_tui.agents.source import how_to_go_on
    from llm_lattice_tui.base.progress import Progress
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.study.running import run_study

    progress = Progress()
    progress.subject = plan.preset.name
    plan.source.identity()
    # Said beforehand too, since a command that is killed says nothing.
    if advice := how_to_go_on(plan.source.models):
        output.tell(f"{plan.preset.name}: asking afresh. If that is stopped, {advice}.")
    try:
        with output.showing(progress):
            run_study(plan, progress)
    except CallsSpent as spent:
        stopped = f"stopped at --max-calls; {advice}" if advice else spent
        progress.remarks.append(f"{plan.preset.name}: {stopped}.")
    except KeyboardInterrupt:
        going_on = advice or "the same command continues it"
        output.tell(f"Interrupted. The work so far is kept: {going_on}.")
        raise typer.Exit(130) from None
    finally:
        output.tell(*progress.remarks)
    if plan.source.called:
        made = plan.preset.calls_in_words(plan.source.calls, "new")
        output.tell(f"{plan.preset.name}: made {made}.")
