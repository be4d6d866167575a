from typing import Annotated

import typer

from llm_lattice_tui.cli import options


def run(
    preset: options.Preset,
    model: options.Model = None,
    hosts: options.Hosts = None,
    settings: options.Set = None,
    out: options.Out = None,
    workers: options.Workers = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what it will take, and do nothing.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Run a study without the app. The same command again continues it."""
    from llm_lattice_tui.agents.model import Access
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.files.overrides import parse_overrides
    from llm_lattice_tui.files.presets import load_preset
    from llm_lattice_tui.progress import Progress
    from llm_lattice_tui.report import costs, summary
    from llm_lattice_tui.studies.cost import estimate_cost
    from llm_lattice_tui.studies.plan import Plan
    from llm_lattice_tui.studies.run import findings_of, run_study
    from llm_lattice_tui.text import counted

    loaded = load_preset(preset, parse_overrides(settings or [], model))
    plan = Plan.of(loaded, out, Access(hosts or []))
    if dry_run:
        cost = estimate_cost(plan, workers)
        if as_json:
            output.show_json({"studies": [costs.document(plan, cost)]})
        else:
            output.show(costs.table(plan, cost))
        return
    progress = Progress()
    try:
        with output.showing(progress):
            run_study(plan, progress, workers)
    except KeyboardInterrupt:
        output.tell("Interrupted. The work so far is kept: the same command continues it.")
        raise typer.Exit(130) from None
    if plan.source.model:
        output.tell(f"This run made {counted(plan.source.calls, 'model call')}.")
    findings = findings_of(plan)
    if as_json:
        output.show_json({"studies": [findings.document()]})
    else:
        output.show(summary.run_summary(findings, plan.preset.name), f"\nResults: {plan.path}")
