"""`presets`: the bundled presets, or one of them in full."""

from typing import Annotated

import typer

from llm_lattice_tui.cli import options


def presets(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Print this one, to copy and edit.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List the bundled presets, or print one."""
    from rich.table import Table

    from llm_lattice_tui.base.disk import read_text
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.preset.loading import catalogue, find_preset, load_preset
    from llm_lattice_tui.preset.toml_text import MAX_BYTES

    if name and as_json:
        output.show_json(load_preset(name).resolved())
    elif name:
        print(read_text(find_preset(name), MAX_BYTES), end="")
    elif as_json:
        output.show_json({"presets": [entry._asdict() for entry in catalogue()]})
    else:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="bold", no_wrap=True)
        table.add_column(style="dim", no_wrap=True)
        for entry in catalogue():
            table.add_row(*entry)
        output.show(table, "\nTo change one: llm-lattice presets NAME > mine.toml")
