from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from llm_lattice_tui.cli import options
from llm_lattice_tui.errors import InputError, write_failure


def report(
    folders: Annotated[
        list[Path], Argument(metavar="DIR...", help="Results folders, or folders of them.")
    ],
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write one self-contained page.")
    ] = None,
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each figure as PNG, PDF and CSV.")
    ] = None,
    size: Annotated[
        int | None, Option(metavar="N", help="The size to show in detail. By default the largest.")
    ] = None,
    temperature: Annotated[
        float | None,
        Option(
            "-T",
            "--temperature",
            metavar="T",
            help="The temperature to show in detail. By default the peak of χ.",
        ),
    ] = None,
    fit_sizes: Annotated[
        str | None,
        Option(metavar="LIST", help="The sizes behind γ/ν, as in 10,16,24. By default the even."),
    ] = None,
    pool: options.Pool = 1,
    scores: options.Scores = None,
    details: options.Details = False,
    as_json: options.Json = False,
) -> None:
    """Analyse results folders, also while they are being written."""
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.report.studies import document_of
    from llm_lattice_tui.store.folder import Folder, studies_in
    from llm_lattice_tui.studies.kinds import analyse
    from llm_lattice_tui.text import counted

    if html and html.exists() and html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html {html} exists and is no page; give a name that ends in .html")
    sizes = None if fit_sizes is None else _sizes(fit_sizes)
    paths = dict.fromkeys(path for folder in folders for path in studies_in(folder))
    studies = [analyse(Folder(path), sizes, pool) for path in paths]
    document = document_of(studies, size, temperature, scores)
    if as_json:
        output.show_json({"studies": [each.document() for each in studies], **document.json})
    else:
        closing = [
            "Add --details for every plot and table, or --html FILE for a page with them all."
        ]
        # These two change only what the full report shows.
        output.show_report(
            document, closing, details=details or temperature is not None or pool > 1
        )
    target = figures
    try:
        if figures:
            from llm_lattice_tui.report.render.figures import write_figures

            output.tell(f"Wrote {counted(write_figures(document, figures), 'figure')} to {figures}")
        if html:
            from llm_lattice_tui.report.render.html import page

            target = html
            html.parent.mkdir(parents=True, exist_ok=True)
            html.write_text(page(document), "utf-8")
            output.tell(f"Wrote {html}")
    except OSError as error:
        raise write_failure(error, target) from None


def _sizes(text: str) -> list[int]:
    words = text.strip("[] ").replace(",", " ").split()
    if not all(word.isdecimal() for word in words) or len(set(words)) < 2:
        raise InputError(f"--fit-sizes needs two or more sizes, as in 10,16,24, but is {text!r}")
    return [int(word) for word in words]
