"""`fit`: the figures of other people's logs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from llm_lattice_tui.cli import exports, options
from llm_lattice_tui.cli.gate import enforce

# A short report names so many of the files that it left out.
NAMED_FILES = 3


def fit(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="Logs in CSV, TSV, JSON (Lines), Excel or Parquet, those of Inspect AI and "
            "lm-evaluation-harness, or folders of them.",
        ),
    ],
    flip: Annotated[
        str | None,
        Option(
            metavar="PROTOCOL",
            help="How a lattice log's sector −1 was flipped: relabel, reply or none. "
            "By default relabel.",
        ),
    ] = None,
    pool: options.Pool = 1,
    columns: options.Columns = None,
    blank: Annotated[
        str | None,
        Option(
            metavar="MEANING",
            help="What an empty answer in a vote log means: wrong or unasked. "
            "It is needed where that changes the result.",
        ),
    ] = None,
    abstain: Annotated[
        list[str] | None,
        Option(
            metavar="ANSWER",
            help="An answer that casts no vote, besides the usual ones. Repeatable.",
        ),
    ] = None,
    temperature: Annotated[
        float | None, options.temperature("The temperature of a log that states none.")
    ] = None,
    samples: Annotated[
        int | None,
        Option(metavar="N", help="The replies behind each chance of a curve that has no counts."),
    ] = None,
    memory: Annotated[
        int | None,
        Option(metavar="N", help="The meetings that a game's agents remembered. By default 5."),
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option("--label", metavar="WORD", help="A word of a game, in their order. Repeatable."),
    ] = None,
    save: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write a recording, whose agents answer as the log's did."),
    ] = None,
    require: options.Require = None,
    scores: options.Scores = None,
    html: exports.Html = None,
    figures: exports.Figures = None,
    details: options.Details = False,
    as_json: options.Json = False,
) -> None:
    """Analyse anyone's logs: a lattice's updates, a group's curves, a game's play, or votes."""
    from llm_lattice_tui.agents.prompt_caveats import log_caveats, took_no_temperature
    from llm_lattice_tui.base.progress import Progress
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.jobs.fitting import fit_logs
    from llm_lattice_tui.preset.overrides import split_assignment
    from llm_lattice_tui.report.studies import document_of_fits
    from llm_lattice_tui.study.fits import FitOptions
    from llm_lattice_tui.study.gate import PANEL_FIGURES, Requirement
    from llm_lattice_tui.study.saving import require_room, save_recording

    exports.require_page(html)
    if save:
        require_room(save)
    requirements = [Requirement.parse(text, PANEL_FIGURES) for text in require or ()]
    names = dict(split_assignment(each, "--column") for each in columns or [])
    said = FitOptions(
        flip, pool, names, blank, abstain or None, temperature, samples, memory, labels or None
    )
    with output.showing(progress := Progress()):
        found = fit_logs(files, said, progress)
    recording = found.recording() if save else None
    gated = found.gated() if requirements else []
    document = document_of_fits(found, pool, scores)
    if as_json:
        studies = [each.document() for each in found.fits]
        output.show_json({"studies": studies, "left_out": found.left_out_rows(), **document.json})
        for caveat in found.caveats():
            output.tell(caveat.message)
    else:
        named = [f"Left out: {each.brief}" for each in found.left_out[:NAMED_FILES]]
        output.show_report(document, [*named, exports.MORE], details=details)
    if save and recording:
        save_recording(recording, save)
        for caveat in log_caveats(recording.provenance):
            output.tell(caveat.message)
        if took_no_temperature(recording.provenance):
            output.tell("The log states no temperature. If you know it, add it with -T.")
        output.tell_of_recording(save)
    exports.write(document, figures, html)
    enforce(requirements, gated)
