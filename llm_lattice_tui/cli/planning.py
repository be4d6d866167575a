"""The options that `run`, `committee` and `queue add` share, and the plans that they make."""

import inspect
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer
from typer import Option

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
    # The accuracy that a design is to be recommended for.
    target: float | None = None


class Chosen(NamedTuple):
    """The preset that a command's own options name, and the keys that they set."""

    preset: str | Mapping[str, Any]
    overrides: Mapping[str, Any]


def _named_preset(
    _: list[str],
    preset: options.Preset,
    sizes: Annotated[
        list[int] | None,
        Option("--size", metavar="N", help="In place of the preset's sizes. Repeatable."),
    ] = None,
    temperatures: Annotated[
        list[float] | None,
        options.temperature("In place of the preset's temperatures. Repeatable."),
    ] = None,
) -> Chosen:
    from llm_lattice_tui.base.registry import KINDS
    from llm_lattice_tui.preset.loading import preset_data

    overrides: dict[str, Any] = {"run.temperatures": temperatures} if temperatures else {}
    if sizes:
        data = preset_data(preset)[2]
        overrides |= {f"{kind}.sizes": sizes for kind in KINDS if kind in data}
    return Chosen(preset, overrides)


def with_study_options(
    carry_out: Callable[[list["Plan"], Printing, list["Requirement"]], None],
    *,
    choose: Callable[..., Chosen] = _named_preset,
    without: Container[str] = (),
) -> Callable[..., None]:
    """Return a command that has the options below, and the name and the help of `carry_out`.

    The command makes the plans, and passes them to `carry_out` unless it is a dry run. `choose`
    gets the keys that those options set, and its further parameters are options too.
    """

    def command(
        models: options.Models = None,
        functions: options.Functions = None,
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
        target: options.Target = None,
        dry_run: options.DryRun = False,
        details: options.Details = False,
        as_json: options.Json = False,
        **own: Any,
    ) -> None:
        from llm_lattice_tui.cli import output
        from llm_lattice_tui.preset.overrides import parse_overrides
        from llm_lattice_tui.preset.vary import parse_vary, with_agents
        from llm_lattice_tui.study.gate import Requirement
        from llm_lattice_tui.study.kind import check_target
        from llm_lattice_tui.study.plan import Setup
        from llm_lattice_tui.study.target import parse_target

        accuracy = None if target is None else parse_target(target)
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
        overrides = parse_overrides(settings or [])
        overrides, varied = with_agents(
            overrides, parse_vary(vary or []), models or [], functions or []
        )
        chosen = choose([*overrides, *varied], **own)
        plans = _plans(chosen.preset, {**overrides, **chosen.overrides}, varied, out, setup)
        if requirements and not plans[0].preset.section.GATED:
            raise InputError("--require is for committees, vote logs and `llm-lattice probe`")
        output.tell(*check_target(plans, accuracy))
        if pull:
            pull_models([model for plan in plans for model in plan.source.models], dry_run=dry_run)
        if dry_run:
            _show_costs(plans, as_json)
        else:
            carry_out(plans, Printing(as_json, details, accuracy), requirements)

    command.__name__, command.__doc__ = carry_out.__name__, carry_out.__doc__
    _, *first = inspect.signature(choose).parameters.values()
    *shared, _ = inspect.signature(command).parameters.values()
    kept = [each for each in (*first, *shared) if each.name not in without]
    vars(command)["__signature__"] = inspect.Signature(kept)
    return command


def _plans(
    preset: str | Mapping[str, Any],
    overrides: Mapping[str, Any],
    varied: Mapping[str, Any],
    out: Path | None,
    setup: "Setup",
) -> list["Plan"]:
    """Return a plan for each study that the arguments ask for."""
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.preset.loading import load_variants
    from llm_lattice_tui.study.plan import plans_of

    plans = plans_of(load_variants(preset, overrides, varied), out, setup)
    output.tell(*dict.fromkeys(note for plan in plans for note in plan.source.opening_notes()))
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
        output.tell(*progress.remarks)


def _show_costs(plans: list["Plan"], as_json: bool) -> None:
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.report import costs
    from llm_lattice_tui.study.cost import estimate_cost
    from llm_lattice_tui.study.placing import foreseen

    found = [(plan, estimate_cost(plan)) for plan in foreseen(plans, output.tell)]
    if as_json:
        output.show_json({"studies": [costs.document(*each) for each in found]})
    else:
        output.show(costs.tables(found))
