"""`doctor`: what works on this machine, and what to do about the rest."""

import typer

from llm_lattice_tui.cli import options

MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "problem": ("✗", "red")}


def doctor(hosts: options.Hosts = None, as_json: options.Json = False) -> None:
    """Check the server, its models, the terminal and the folders."""
    from rich.table import Table
    from rich.text import Text

    from llm_lattice_tui.base.text import printable
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.cli.checkup import examine

    found = list(examine(hosts or []))
    if as_json:
        output.show_json({"checks": [vars(each) for each in found]})
    else:
        table = Table.grid(padding=(0, 1))
        for style in ("", "bold", ""):
            table.add_column(style=style, overflow="fold")
        for each in found:
            table.add_row(Text(*MARKS[each.level]), each.topic, Text(printable(each.message)))
        output.show(table)
    if any(each.level == "problem" for each in found):
        raise typer.Exit(1)
