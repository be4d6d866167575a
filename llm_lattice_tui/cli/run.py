from pathlib import Path
from typing import TYPE_CHECKING

import typer

from llm_lattice_tui.cli import options
from llm_lattice_tui.errors import CallsSpent, LatticeError

if TYPE_CHECKING:
    from llm_lattice_tui.studies.plan import Plan, Setup


def run(
    preset: options.Preset,
    models: options.Models = None,
    hosts: options.Hosts = None,
    settings: options.Set = None,
    vary: options.Vary = None,
    out: options.Out = None,
    workers: options.Workers = None,
    in_flight: options.InFlight = options.IN_FLIGHT,
    scheduler: options.Scheduler = None,
    max_calls: options.MaxCalls = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Run a study without the app. The same command again continues it."""
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.report import summary
    from llm_lattice_tui.report.book import book_of
    from llm_lattice_tui.studies.plan import Setup
    from llm_lattice_tui.studies.run import findings_of, share_budget
    from llm_lattice_tui.text import printable

    setup = Setup(hosts or [], in_flight, max_calls=max_calls, workers=workers, scheduler=scheduler)
    plans = make_plans(preset, models, settings, vary, out, setup)
    if dry_run:
        show_costs(plans, as_json)
        return
    studies, failures = [], []
    for plan in share_budget(plans):
        try:
            _run(plan)
            studies.append(findings_of(plan))
        except LatticeError as error:
            if len(plans) == 1:
                raise
            output.tell(f"error: {plan.path.name}: {error}")
            failures.append(error)
    if as_json:
        output.show_json({"studies": [findings.document() for findings in studies]})
    elif studies:
        folder = plans[0].path.parent if len(plans) > 1 else plans[0].path
        output.show(summary.run_summary(book_of(studies)), f"\nResults: {printable(str(folder))}")
    if failures:
        raise typer.Exit(failures[0].exit_status)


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


def make_plans(
    preset: str,
    models: list[str] | None,
    settings: list[str] | None,
    vary: list[str] | None,
    out: Path | None,
    setup: "Setup",
) -> list["Plan"]:
    from llm_lattice_tui.files.overrides import parse_overrides
    from llm_lattice_tui.files.presets import load_variants
    from llm_lattice_tui.files.vary import parse_vary, with_models
    from llm_lattice_tui.studies.plan import plans_of

    changes = with_models(parse_overrides(settings or []), parse_vary(vary or []), models or [])
    return plans_of(load_variants(preset, *changes), out, setup)


def show_costs(plans: list["Plan"], as_json: bool) -> None:
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.report import costs
    from llm_lattice_tui.studies.cost import estimate_cost

    found = [(plan, estimate_cost(plan)) for plan in plans]
    if as_json:
        output.show_json({"studies": [costs.document(*each) for each in found]})
    else:
        output.show(costs.tables(found))
