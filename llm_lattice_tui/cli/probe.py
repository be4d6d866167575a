"""`probe`: the verdict on a model, without a study."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from llm_lattice_tui.cli import options
from llm_lattice_tui.cli.gate import NOT_MET
from llm_lattice_tui.cli.planning import pull_models
from llm_lattice_tui.errors import InputError

if TYPE_CHECKING:
    from llm_lattice_tui.agents.calls import CallCost
    from llm_lattice_tui.crowd.probing.probe import Probed


MORE = "Add --details for every plot and table."


def probe(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[MODEL]...",
            help="Models, or recordings (.json). By default the preset's, else all on the server.",
        ),
    ] = None,
    preset: options.PresetOption = None,
    temperatures: Annotated[
        list[float] | None,
        options.temperature("The sampling temperature. By default 0.2, 0.5 and 1. Repeatable."),
    ] = None,
    verify: Annotated[
        int | None, Option(metavar="N", help="Test the measured odds against N fresh replies.")
    ] = None,
    audit: Annotated[
        bool, Option("--audit", help="Also change what should not matter, and see if it does.")
    ] = False,
    save: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write a recording, which replays without a server."),
    ] = None,
    require: Annotated[
        str | None, Option(metavar="VERDICT", help="Exit 3 unless every case earns this verdict.")
    ] = None,
    models: Annotated[list[str] | None, Option("--model", hidden=True)] = None,
    functions: options.Functions = None,
    hosts: options.Hosts = None,
    settings: options.Set = None,
    in_flight: options.InFlight = options.IN_FLIGHT,
    max_calls: options.MaxCalls = None,
    fresh: options.Fresh = False,
    pull: options.Pull = False,
    dry_run: options.DryRun = False,
    details: options.Details = False,
    as_json: options.Json = False,
) -> None:
    """Does a model follow its peers, or repeat its own bias? Takes seconds."""
    from llm_lattice_tui.agents.source import afresh_notes
    from llm_lattice_tui.base.progress import Progress
    from llm_lattice_tui.base.text import suggestion
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.crowd.probing.cost import estimate_probe
    from llm_lattice_tui.crowd.probing.probe import (
        Checks,
        models_called,
        prepare_probes,
        run_probes,
    )
    from llm_lattice_tui.crowd.probing.report import document_of_probes
    from llm_lattice_tui.crowd.probing.targets import PATIENCE, targets_of
    from llm_lattice_tui.crowd.verdict import VERDICTS
    from llm_lattice_tui.llm.model import Access
    from llm_lattice_tui.preset.overrides import parse_overrides

    if require is not None and require not in VERDICTS:
        raise InputError(
            f"--require takes one of {', '.join(VERDICTS)}{suggestion(require, VERDICTS)}"
        )
    overrides = parse_overrides(settings or [])
    overrides |= {"run.temperatures": temperatures} if temperatures else {}
    access = Access(
        hosts or [], in_flight, PATIENCE, max_calls, fresh=fresh, gated=require is not None
    )
    checks = Checks(verify, audit, save)
    targets = targets_of(
        [*(names or ()), *(models or ())], preset, overrides, access, functions or ()
    )
    probes = prepare_probes(targets, access, checks)
    output.tell(*dict.fromkeys(note for each in probes for note in each.source.opening_notes()))
    if pull:
        pull_models(models_called(probes, access, checks), dry_run=dry_run)
    output.tell(*afresh_notes([model for each in probes for model in each.source.models]))
    if dry_run:
        _show_costs([(each, estimate_probe(each, access, checks)) for each in probes], as_json)
        return
    with output.showing(progress := Progress()):
        probes = run_probes(probes, access, checks, progress)
    if as_json:
        output.show_json({"models": [each.document() for each in probes]})
    else:
        closing = [*_next_steps(probes[0], preset, more_options=bool(hosts or settings)), MORE]
        output.show_report(document_of_probes(probes), closing, details=details)
    if save and probes[0].saved:
        output.tell_of_recording(save)
    for each in probes:
        if each.error:
            output.tell(f"error: {each.target.name}: {each.error}")
    if unmet := [each.target.name for each in probes if require and not each.earns(require)]:
        output.tell(f"Not {require} in every case: {', '.join(unmet)}")
    if unmet or any(verify and not each.error and not each.verified for each in probes):
        raise Exit(NOT_MET)
    if any(each.error for each in probes):
        raise Exit(1)


def _show_costs(found: list[tuple["Probed", "CallCost"]], as_json: bool) -> None:
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.crowd.probing.cost import probe_document, probe_tables

    if as_json:
        output.show_json({"models": [probe_document(*each) for each in found]})
    else:
        output.show(probe_tables(found))


def _next_steps(probed: "Probed", preset: str | None, *, more_options: bool) -> Iterator[str]:
    """Yield what to run next, given what the probe of the best model found."""
    from llm_lattice_tui.agents.policy_source import PolicySource
    from llm_lattice_tui.cli.output import next_step
    from llm_lattice_tui.preset.loading import bundled_presets

    model, same = probed.target.preset.agent.model, ", with your options" if more_options else ""
    if probed.unfinished or not probed.usable:
        return
    verdicts = {result.verdict.name for result in probed.usable}
    if not model:
        if preset in bundled_presets():
            yield next_step(f"To simulate a whole crowd{same}", "run", preset)
    elif preset and not isinstance(probed.source, PolicySource):
        yield next_step(f"To simulate a whole crowd{same}", "run", preset, "--model", model)
    elif probed.usable[0].TUNABLE and "cooperative" not in verdicts:
        own = ["--preset", preset] if preset else []
        yield next_step(f"To search for a better prompt{same}", "tune", model, *own)
    elif isinstance(probed.source, PolicySource) and not probed.verification:
        yield "Before you rely on this, add --verify 200 --audit to test it against new replies."
