from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from llm_lattice_tui.cli import options
from llm_lattice_tui.errors import InputError


def probe(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[MODEL]...",
            help="Models, or recordings (.json). By default the preset's agent, else all.",
        ),
    ] = None,
    preset: options.PresetOption = None,
    temperatures: Annotated[
        list[float] | None,
        Option("-T", "--temperature", metavar="T", help="Repeatable. By default 0.2, 0.5 and 1."),
    ] = None,
    verify: Annotated[
        int | None, Option(metavar="N", help="Test the policy against N fresh replies.")
    ] = None,
    audit: Annotated[
        bool, Option("--audit", help="Also change what should not matter, and see if it does.")
    ] = False,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write a recording.")] = None,
    require: Annotated[
        str | None, Option(metavar="VERDICT", help="Exit 3 unless every case earns this verdict.")
    ] = None,
    models: Annotated[list[str] | None, Option("--model", hidden=True)] = None,
    hosts: options.Hosts = None,
    settings: options.Set = None,
    in_flight: options.InFlight = options.IN_FLIGHT,
    as_json: options.Json = False,
) -> None:
    """Does a model follow its peers, or repeat its own bias? Takes seconds."""
    from llm_lattice_tui.analysis.lattice.fingerprint import VERDICTS
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.llm.model import Access
    from llm_lattice_tui.preset.overrides import parse_overrides
    from llm_lattice_tui.probing.probe import Checks, prepare_probes, run_probes
    from llm_lattice_tui.probing.targets import PATIENCE, targets_of
    from llm_lattice_tui.progress import Progress
    from llm_lattice_tui.report.probes import document_of_probes
    from llm_lattice_tui.report.render.terminal import full_report
    from llm_lattice_tui.text import suggestion

    if require is not None and require not in VERDICTS:
        raise InputError(
            f"--require takes one of {', '.join(VERDICTS)}{suggestion(require, VERDICTS)}"
        )
    overrides = parse_overrides(settings or [])
    overrides |= {"run.temperatures": temperatures} if temperatures else {}
    access, checks = Access(hosts or [], in_flight, PATIENCE), Checks(verify, audit, save)
    targets = targets_of([*(names or ()), *(models or ())], preset, overrides, access)
    probes = prepare_probes(targets, access, checks)
    with output.showing(progress := Progress()):
        probes = run_probes(probes, access, checks, progress)
    if as_json:
        output.show_json({"models": [each.document() for each in probes]})
    else:
        output.show(full_report(document_of_probes(probes), output.width()))
    if save and probes[0].saved:
        output.tell(f"Wrote {save}. Replay it with --set agent.recording={save}")
    for each in probes:
        if each.error:
            output.tell(f"error: {each.target.name}: {each.error}")
    if unmet := [each.target.name for each in probes if require and not each.earns(require)]:
        output.tell(f"Not {require} in every case: {', '.join(unmet)}")
    if unmet or any(verify and not each.error and not each.verified for each in probes):
        raise Exit(3)
    if any(each.error for each in probes):
        raise Exit(1)
