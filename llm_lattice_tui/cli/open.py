import sys

from llm_lattice_tui.cli import options
from llm_lattice_tui.errors import InputError


def open_app(
    preset: options.Preset = "demo",
    model: options.Model = None,
    hosts: options.Hosts = None,
    settings: options.Set = None,
) -> None:
    """Open the app on a preset."""
    from llm_lattice_tui.files.overrides import parse_overrides
    from llm_lattice_tui.files.presets import load_preset
    from llm_lattice_tui.studies.watch import Watch
    from llm_lattice_tui.tui.app import LatticeApp

    watch = Watch(load_preset(preset, parse_overrides(settings or [], model)), hosts or [])
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise InputError("the app needs a terminal; without one, use `llm-lattice run PRESET`")
    app = LatticeApp(watch, hosts or [], model)
    app.run()
    sys.exit(app.return_code)
