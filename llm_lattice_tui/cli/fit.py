from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from llm_lattice_tui.cli import options


def fit(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Logs in CSV, TSV, JSON (Lines) or Parquet.")
    ],
    flip: Annotated[
        str | None,
        Option(metavar="PROTOCOL", help="What sector −1 means: relabel (default), reply or none."),
    ] = None,
    pool: options.Pool = 1,
    column: Annotated[
        list[str] | None,
        Option(metavar="NAME=THEIRS", help="The file's name for a column. Repeatable."),
    ] = None,
    scores: options.Scores = None,
    details: options.Details = False,
    as_json: options.Json = False,
) -> None:
    """Fit J̃ and h̃ to anyone's update log or β to a curve, or score a log of agents' votes."""
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.fitting.files import fit_logs
    from llm_lattice_tui.preset.overrides import split_assignment
    from llm_lattice_tui.report.studies import document_of_fits

    columns = dict(split_assignment(each, "--column") for each in column or [])
    fits = fit_logs(files, flip, pool, columns)
    document = document_of_fits(fits, pool, scores)
    if as_json:
        output.show_json({"studies": [each.document() for each in fits], **document.json})
    else:
        output.show_report(document, [output.MORE], details=details)
