"""The options that write a report's figures and page, for `report` and `fit`."""

from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from llm_lattice_tui.errors import InputError, write_failure

if TYPE_CHECKING:
    from llm_lattice_tui.report.document import Document


Html = Annotated[Path | None, Option(metavar="FILE", help="Also write one self-contained page.")]
Figures = Annotated[
    Path | None, Option(metavar="DIR", help="Also write each figure as PNG, PDF and CSV.")
]
MORE = "Add --details for every plot and table, or --html FILE for a page with them all."


def require_page(html: Path | None) -> None:
    """Refuse to write the page over anything but an earlier page, or an empty file."""
    if not (html and lexists(html)):
        return
    from llm_lattice_tui.report.render.html import is_own_page

    try:
        if html.is_file() and (not html.stat().st_size or is_own_page(html)):
            return
    except OSError as error:
        raise InputError(f"--html {html}: {error.strerror}; give another name") from None
    raise InputError(
        f"--html {html} exists and is no page of llm-lattice's, or may have been edited; "
        "delete it, or give another name"
    )


def write(document: "Document", figures: Path | None, html: Path | None) -> None:
    """Write whichever of the figures and the page were asked for, and say so."""
    from llm_lattice_tui.base.text import counted
    from llm_lattice_tui.cli import output

    target = figures
    try:
        if figures:
            from llm_lattice_tui.report.render.figures import write_figures

            output.tell(f"Wrote {counted(write_figures(document, figures), 'figure')} to {figures}")
            for name in dict.fromkeys(name for each in document.chapters for name in each.sheets()):
                output.tell(f"Wrote {name}.csv there too")
        if html:
            from llm_lattice_tui.report.render.html import page

            target = html
            require_page(html)  # again, since a figure may have just taken the name
            html.parent.mkdir(parents=True, exist_ok=True)
            html.write_text(page(document), "utf-8")
            output.tell(f"Wrote {html}")
    except OSError as error:
        raise write_failure(error, target) from None
