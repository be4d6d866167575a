"""Paths as the commands print them."""

from contextlib import suppress
from pathlib import Path

from llm_lattice_tui.text import printable


def shown_path(path: Path | str) -> str:
    """Return the path from the working folder if it lies inside that, and else whole."""
    with suppress(ValueError, OSError):  # it lies outside, or the working folder is gone
        path = Path(path).relative_to(Path.cwd())
    # A command would take a leading dash for an option.
    return printable(f"./{path}" if str(path).startswith("-") else str(path))
