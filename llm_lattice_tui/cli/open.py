"""`open`: the app, on a preset, on results or on a file of data."""

import sys
from typing import Annotated

from typer import Argument, Option

from llm_lattice_tui.cli import options
from llm_lattice_tui.errors import InputError

FIRST_PRESET = "demo"

SlowLink = Annotated[
    bool, Option("--slow-link", help="Draw less often, for a poor connection: under 30 kB/s.")
]


def open_app(
    target: Annotated[
        str,
        Argument(
            metavar="[PRESET|DIR|FILE]",
            help="A preset, a results folder, or a file of questions, a graph or a log.",
        ),
    ] = FIRST_PRESET,
    model: options.Model = None,
    function: options.Function = None,
    hosts: options.Hosts = None,
    settings: options.Set = None,
    slow_link: SlowLink = False,
) -> None:
    """Open the app on a preset, on results, or on your own file."""
    from llm_lattice_tui.app.garbage import Collector

    collector = Collector()  # before the heavy imports
    from llm_lattice_tui.app.frame import LatticeApp
    from llm_lattice_tui.app.opening import open_session
    from llm_lattice_tui.app.terminal import exit_with_the_terminal
    from llm_lattice_tui.base.paths import expanded
    from llm_lattice_tui.preset.loading import bundled_presets, is_data_file, load_preset
    from llm_lattice_tui.preset.overrides import parse_overrides
    from llm_lattice_tui.preset.vary import with_agents

    overrides, path = parse_overrides(settings or []), expanded(target)
    overrides, _ = with_agents(
        overrides, {}, [model] if model else [], [function] if function else []
    )
    # Results cannot be changed, so with changes a folder stands for the preset that made it.
    browse = path.is_dir() and not overrides and target not in bundled_presets()
    if file := path.absolute() if is_data_file(target) else None:
        if settings or function:
            raise InputError(
                f"{target} is no preset, so leave out --set and --function; the form that opens "
                "takes any key"
            )
        overrides = {}
    preset = load_preset(FIRST_PRESET if browse or file else target, overrides)
    session = open_session(preset, hosts or [])
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        instead = "report DIR" if browse else "run PRESET"
        if file:
            instead = "committee FILE`, `fit FILE` or `run PRESET"
        raise InputError(f"the app needs a terminal; without one, use `llm-lattice {instead}`")
    folder = path.resolve() if browse else None
    app = LatticeApp(
        session,
        hosts or [],
        model,
        folder=folder,
        file=file,
        slow_link=slow_link,
        welcome=target == FIRST_PRESET and not (model or function),
        collector=collector,
    )
    exit_with_the_terminal()
    app.run()
    sys.exit(app.return_code)
