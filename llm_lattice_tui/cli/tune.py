"""`tune`: the search for a prompt under which agents cooperate."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from llm_lattice_tui.cli import options
from llm_lattice_tui.cli.planning import pull_models
from llm_lattice_tui.errors import LatticeError


def tune(
    model: Annotated[str, Argument(metavar="MODEL", help="The model, as the server names it.")],
    preset: options.PresetOption = None,
    temperature: Annotated[
        float, options.temperature("The sampling temperature at which prompts are compared.")
    ] = 0.5,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=ARRAY", help="Your own values for a key of the prompt. Repeatable."),
    ] = None,
    max_calls: Annotated[int, Option(metavar="N", min=1, help="The budget of model calls.")] = 800,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="The preset to write. By default MODEL-tuned.toml."),
    ] = None,
    hosts: options.Hosts = None,
    settings: options.Set = None,
    in_flight: options.InFlight = options.IN_FLIGHT,
    pull: options.Pull = False,
    as_json: options.Json = False,
) -> None:
    """Search for a wording of the prompt under which the agents cooperate."""
    from llm_lattice_tui.agents.prompt_caveats import unfilled_placeholders
    from llm_lattice_tui.agents.source import open_model
    from llm_lattice_tui.base.progress import Progress
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.crowd.probing.targets import PATIENCE, PLAIN
    from llm_lattice_tui.kinds.lattice.tune import tune as search
    from llm_lattice_tui.kinds.lattice.tune import tuned_path, write_tuned
    from llm_lattice_tui.kinds.lattice.tune_report import document_of_tuning
    from llm_lattice_tui.kinds.lattice.wordings import Wordings
    from llm_lattice_tui.llm.model import Access
    from llm_lattice_tui.preset.loading import build_preset
    from llm_lattice_tui.preset.overrides import parse_overrides
    from llm_lattice_tui.preset.vary import parse_vary
    from llm_lattice_tui.report.render.terminal import full_report

    overrides = parse_overrides(settings or [], model)
    wordings = Wordings.of(preset or PLAIN, overrides, parse_vary(vary or []))
    at = build_preset(wordings.base.resolved(), {"run.temperatures": temperature}, "-T")
    path, access = tuned_path(model, out), Access(hosts or [], in_flight, PATIENCE)
    for caveat in unfilled_placeholders(wordings.base):
        output.tell(f"warning: {caveat.message}")
    if pull:
        pull_models([open_model(wordings.base, access)])
    with output.showing(progress := Progress()):
        tuning = search(wordings, at.run.temperatures[0], max_calls, access, progress)
    document = document_of_tuning(tuning)
    if not as_json:
        output.show(full_report(document, output.width()))
    if tuning.winner:
        write_tuned(tuning, path)
        output.tell(output.next_step(f"Wrote {path}. To watch it", "open", path))
    if as_json:
        written = str(path.absolute()) if tuning.winner else None
        output.show_json(tuning.document() | document.json | {"preset": written})
    if tuning.error:
        raise LatticeError(tuning.error)
