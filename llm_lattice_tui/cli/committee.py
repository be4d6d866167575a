"""`committee`: a study of committees on a file of questions."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.cli import options
from llm_lattice_tui.cli.gate import enforce_on_studies
from llm_lattice_tui.cli.planning import Printing, make_plans, pull_models, show_costs
from llm_lattice_tui.cli.run import run_and_show
from llm_lattice_tui.errors import InputError


def committee(
    questions: Annotated[
        Path | None,
        Argument(metavar="QUESTIONS", help="A file in CSV, JSON, JSON Lines or Parquet."),
    ] = None,
    models: options.Models = None,
    preset: Annotated[
        str | None,
        Option(metavar="PRESET", help="The prompts, members and settings, if they are your own."),
    ] = None,
    sizes: Annotated[
        list[int] | None,
        Option("--size", metavar="N", help="Agents in a committee. By default 5. Repeatable."),
    ] = None,
    rounds: Annotated[
        int | None, Option(metavar="R", help="Rounds of discussion. By default 2.")
    ] = None,
    temperatures: Annotated[
        list[float] | None,
        options.temperature("The sampling temperature. By default 0.7. Repeatable."),
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Take a sample of N questions.")] = None,
    columns: options.Columns = None,
    answers: Annotated[
        str | None,
        Option(
            metavar="FORM", help="How the file gives its answers: letter, text, from-0 or from-1."
        ),
    ] = None,
    require: options.Require = None,
    hosts: options.Hosts = None,
    settings: options.Set = None,
    vary: options.Vary = None,
    out: options.Out = None,
    workers: options.Workers = None,
    in_flight: options.InFlight = options.IN_FLIGHT,
    max_calls: options.MaxCalls = None,
    fresh: options.Fresh = False,
    pull: options.Pull = False,
    dry_run: options.DryRun = False,
    details: options.Details = False,
    as_json: options.Json = False,
) -> None:
    """Is a committee better than one call on your questions, and can its agreement be trusted?"""
    from llm_lattice_tui.study.gate import Requirement
    from llm_lattice_tui.study.plan import Setup
    from llm_lattice_tui.study.preset.overrides import parse_overrides, split_assignment

    requirements = [Requirement.parse(text) for text in require or ()]
    given = {
        "committee.questions": questions,
        "committee.sizes": sizes or None,
        "committee.rounds": rounds,
        "committee.limit": limit,
        "committee.answers": answers,
        "run.temperatures": temperatures or None,
    }
    for name, theirs in (split_assignment(text, "--column") for text in columns or ()):
        given[f"committee.columns.{name}"] = theirs
    overrides = parse_overrides(settings or []) | {k: v for k, v in given.items() if v is not None}
    source = _source(preset, questions, named=[*overrides, *(vary or ())], has_model=bool(models))
    setup = Setup(
        hosts or [],
        in_flight,
        max_calls=max_calls,
        fresh=fresh,
        gated=bool(requirements),
        workers=workers,
    )
    plans = make_plans(source, overrides, vary, models, out, setup)
    if pull:
        pull_models([model for plan in plans for model in plan.source.models], dry_run=dry_run)
    if dry_run:
        show_costs(plans, as_json)
    else:
        enforce_on_studies(requirements, run_and_show(plans, Printing(as_json, details)))


def _source(
    preset: str | None, questions: Path | None, named: list[str], *, has_model: bool
) -> str | dict[str, Any]:
    """Return the preset that the options change, which is an empty one if none is given."""
    from llm_lattice_tui.base.registry import KINDS
    from llm_lattice_tui.study.preset.loading import preset_data

    if preset:
        if others := (set(KINDS) - {"committee"}) & preset_data(preset)[2].keys():
            raise InputError(
                f"{preset} is a [{others.pop()}] preset; use it with `llm-lattice run`"
            )
        return preset
    if questions is None:
        raise InputError(
            "name a file of questions; to see a study first, try `llm-lattice run committee-demo`"
        )
    if not (has_model or any(k.startswith(("agent.model", "agent.rec", "member")) for k in named)):
        raise InputError("name the model with --model; `llm-lattice doctor` lists your server's")
    return {"name": unpacked_name(questions).stem or "committee"}
