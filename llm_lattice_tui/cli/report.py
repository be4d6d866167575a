"""`report`: the answer and the figures of results folders."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from llm_lattice_tui.cli import exports, options
from llm_lattice_tui.cli.gate import enforce_on_studies
from llm_lattice_tui.cli.target import next_steps, with_designs
from llm_lattice_tui.errors import InputError


def report(
    folders: Annotated[
        list[Path], Argument(metavar="DIR...", help="Results folders, or folders of them.")
    ],
    html: exports.Html = None,
    figures: exports.Figures = None,
    size: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The size to show in detail. By default the largest, or for groups the nearest "
            "to 50.",
        ),
    ] = None,
    temperature: Annotated[
        float | None,
        options.temperature(
            "The temperature to show in detail. By default the peak of χ, or for groups and "
            "committees the lowest."
        ),
    ] = None,
    picture_at: Annotated[
        list[float] | None,
        Option(
            metavar="T", help="With --figures: picture the crowd at this temperature. Repeatable."
        ),
    ] = None,
    fit_sizes: Annotated[
        str | None,
        Option(
            metavar="LIST",
            help="The sizes behind the exponents, as in 10,16,24. By default the even ones.",
        ),
    ] = None,
    pool: options.Pool = 1,
    scores: options.Scores = None,
    require: options.Require = None,
    target: options.Target = None,
    details: options.Details = False,
    as_json: options.Json = False,
) -> None:
    """Analyse results folders, also while they are being written."""
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.report.studies import document_of
    from llm_lattice_tui.study.folder import Folder, studies_in
    from llm_lattice_tui.study.gate import Requirement
    from llm_lattice_tui.study.kind import analyse
    from llm_lattice_tui.study.target import parse_target

    exports.require_page(html)
    requirements = [Requirement.parse(text) for text in require or ()]
    accuracy = None if target is None else parse_target(target)
    if picture_at and not figures:
        raise InputError("--picture-at chooses what --figures draws; add --figures DIR")
    sizes = None if fit_sizes is None else _sizes(fit_sizes)
    paths = dict.fromkeys(path for folder in folders for path in studies_in(folder))
    studies = with_designs([analyse(Folder(path), sizes, pool) for path in paths], accuracy)
    document = document_of(studies, size, temperature, scores, picture_at or ())
    if as_json:
        output.show_json({"studies": [each.document() for each in studies], **document.json})
    else:
        # These two change only what the full report shows.
        details = details or temperature is not None or pool > 1
        output.show_report(document, [exports.MORE, *next_steps(studies)], details=details)
        if details and next_steps(studies):
            output.show("", *next_steps(studies))
    exports.write(document, figures, html)
    enforce_on_studies(requirements, studies, stored=True)


def _sizes(text: str) -> list[int]:
    words = text.strip("[] ").replace(",", " ").split()
    if not all(word.isdecimal() for word in words) or len(set(words)) < 2:
        raise InputError(f"--fit-sizes needs two or more sizes, as in 10,16,24, but is {text!r}")
    return [int(word) for word in words]
