"""The options that `run` and `queue add` share, and the plans that they and `committee` make."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import typer

from llm_lattice_tui.cli import options
from llm_lattice_tui.errors import InputError

if TYPE_CHECKING:
    from llm_lattice_tui.llm.model import Model
    from llm_lattice_tui.study.gate import Requirement
    from llm_lattice_tui.study.plan import Plan, Setup


class Printing(NamedTuple):
    """How the user asked for the results to be printed."""

    as_json: bool
    details: bool


def with_study_options(
    carry_out: Callable[[list["Plan"], Printing, list["Requirement"]], None], *, gate: bool
) -> Callable[..., None]:
    """Return a command that has the options below, and the name and the help of `carry_out`.

    The command makes the plans, and passes them to `carry_out` unless it is a dry run. Only with
    `gate` does it take `--require`.
    """

    def command(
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
        fresh: options.Fresh = False,
        pull: options.Pull = False,
        require: options.Require = None,
        dry_run: options.DryRun = False,
        details: options.Details = False,
        as_json: options.Json = False,
    ) -> None:
        from llm_lattice_tui.study.gate import Requirement
        from llm_lattice_tui.study.plan import Setup
        from llm_lattice_tui.study.preset.overrides import parse_overrides

        requirements = [Requirement.parse(text) for text in require or ()]
        setup = Setup(
            hosts or [],
            in_flight,
            max_calls=max_calls,
            fresh=fresh,
            gated=bool(requirements),
            workers=workers,
            scheduler=scheduler,
        )
        plans = make_plans(preset, parse_overrides(settings or []), vary, models, out, setup)
        if requirements and (kind := plans[0].preset.kind) != "committee":
            raise InputError(f"--require is for committees; for a {kind}, see `llm-lattice probe`")
        if pull:
            pull_models([model for plan in plans for model in plan.source.models], dry_run=dry_run)
        if dry_run:
            show_costs(plans, as_json)
        else:
            carry_out(plans, Printing(as_json, details), requirements)

    command.__name__, command.__doc__ = carry_out.__name__, carry_out.__doc__
    if not gate:
        whole = inspect.signature(command)
        kept = [each for each in whole.parameters.values() if each.name != "require"]
        vars(command)["__signature__"] = whole.replace(parameters=kept)
    return command


def make_plans(
    preset: str | Mapping[str, Any],
    overrides: Mapping[str, Any],
    vary: list[str] | None,
    models: list[str] | None,
    out: Path | None,
    setup: "Setup",
) -> list["Plan"]:
    """Return a plan for each study that the arguments ask for."""
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.study.plan import plans_of
    from llm_lattice_tui.study.preset.loading import load_variants
    from llm_lattice_tui.study.preset.vary import parse_vary, with_models

    changes = with_models(overrides, parse_vary(vary or []), models or [])
    plans = plans_of(load_variants(preset, *changes), out, setup)
    for note in dict.fromkeys(note for plan in plans for note in plan.source.opening_notes()):
        output.tell(note)
    return plans


def pull_models(models: list["Model"], *, dry_run: bool = False) -> None:
    """Download the models that their servers lack, and show the progress."""
    from llm_lattice_tui.base.progress import Progress
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.llm.pulling import pull_missing

    if dry_run:
        output.tell("A dry run downloads nothing.")
        return
    progress = Progress()
    try:
        with output.showing(progress):
            pull_missing(models, progress)
    except KeyboardInterrupt:
        output.tell("Interrupted. Ollama keeps what it got, and the same command goes on.")
        raise typer.Exit(130) from None
    finally:
        for remark in progress.remarks:
            output.tell(remark)


def show_costs(plans: list["Plan"], as_json: bool) -> None:
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.report import costs
    from llm_lattice_tui.study.cost import estimate_cost
    from llm_lattice_tui.study.placing import foreseen

    found = [(plan, estimate_cost(plan)) for plan in foreseen(plans, output.tell)]
    if as_json:
        output.show_json({"studies": [costs.document(*each) for each in found]})
    else:
        output.show(costs.tables(found))
