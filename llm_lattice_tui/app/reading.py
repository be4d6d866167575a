"""A report to page through: one plot or table at a time, at a size and temperature that turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.jobs.browse import Version
from llm_lattice_tui.report.document import Document, Listing
from llm_lattice_tui.report.kind import REPORTS, Place
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.report.scan.focus import ScanFocus
from llm_lattice_tui.report.scan.plots import PLOTS as SCAN_PLOTS
from llm_lattice_tui.report.studies import document_of, document_of_fits
from llm_lattice_tui.study.findings import Findings, aimed_at
from llm_lattice_tui.study.fits import Fits
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.kind import analyse
from llm_lattice_tui.study.scans import scan_of

PAGE, FIGURES = "report.html", "figures"


@dataclass(frozen=True)
class FolderReading:
    document: Document
    # The letter for a size. A log has none.
    symbol: str
    plots: dict[str, Plot]
    # The title and the sentence of each plot that this kind can have, in the order of showing.
    captions: dict[str, tuple[str, str]]
    listings: list[Listing]
    # The places at which every study has finished runs, and the one that is shown.
    places: list[Place]
    place: Place | None


@lru_cache(256)
def _analysed(version: Version) -> Findings:
    return analyse(Folder(version.path))


@lru_cache(16)
def _aimed(versions: tuple[Version, ...], target: float | None) -> list[Findings]:
    return aimed_at([*map(_analysed, versions)], target)


def save_designs(versions: Sequence[Version], target: float) -> list[str]:
    """Save the designs that reach a target, and return the lines that tell what was found."""
    studies, lines = _aimed(tuple(versions), target), []
    for study in studies:
        name = f"{study.folder.preset.name}: " if len(studies) > 1 else ""
        lines.append(name + study.answer.sentences[0])
        try:
            lines += study.with_saved_design().next_steps
        except InputError as error:
            lines.append(f"The design is not saved: {error}")
    return lines


def _nearest(places: list[Place], study: Findings, size: int | None, at: float | None) -> Place:
    kind = REPORTS[study.folder.preset.kind]
    wanted = size or kind.focus(study, "", None, None).size or 0
    size = min((each for each, _ in places), key=lambda each: abs(each - wanted))
    goal = (kind.focus(study, "", size, None).temperature or 0) if at is None else at
    return min((p for p in places if p[0] == size), key=lambda p: abs((p[1] or 0) - goal))


def read(
    versions: Sequence[Version],
    size: int | None,
    temperature: float | None,
    target: float | None = None,
) -> FolderReading:
    """Return the report at the nearest place that has runs, by default where `report` shows it."""
    studies = _aimed(tuple(versions), target)
    preset, overlaid = studies[0].folder.preset, len(studies) > 1
    if others := {each.folder.preset.kind for each in studies} - {preset.kind}:
        one, other = sorted([preset.kind, others.pop()], key=list(REPORTS).index)
        raise InputError(f"A {one} and a {other} have no plot in common, so cannot be overlaid.")
    kind = REPORTS[preset.kind]
    # A scan is shown at one temperature, where other overlaid plots show all at once.
    scan = scan_of(studies)
    at_once = overlaid and not scan
    begun = [(each, held) for each in studies if (held := kind.places(each, overlaid=at_once))]
    places = sorted(set.intersection(*(held for _, held in begun))) if begun else []
    if scan and temperature is None and (focus := ScanFocus.on(scan, size, None)):
        size, temperature = focus.size, focus.temperature
    place = _nearest(places, begun[0][0], size, temperature) if places else None
    document = document_of(studies, *(place or (None, None)))
    first = document.chapters[0]
    plots = document.plots() if overlaid else first.plots()
    tables = document.listings if overlaid else first.brief
    if document.scan and document.scan.summary:
        tables = [document.scan.summary, *document.scan.listings, *tables]
    captions = SCAN_PLOTS.captions | kind.plots.captions
    listings = [each for each in tables if each.rows]
    return FolderReading(document, preset.section.symbol, plots, captions, listings, places, place)


def read_fits(found: Fits) -> FolderReading:
    """Return the report of `fit`, which has no size or temperature to turn."""
    document = document_of_fits(found, 1, None)
    plots, tables = document.plots(), [*document.listings]
    for chapter in document.chapters:
        prefix = f"{chapter.label}: " if len(document.chapters) > 1 else ""
        plots |= {prefix + name: plot for name, plot in chapter.plots().items()}
        own = [*filter(None, [chapter.summary]), *chapter.listings]
        tables += [replace(each, title=prefix + (each.title or "Summary")) for each in own]
    titles = {
        name: title
        for kind in REPORTS.values()
        for name, (title, _) in kind.fit_plots.captions.items()
    }
    captions = {}
    for key, plot in plots.items():
        label, colon, name = key.rpartition(": ")
        captions[key] = (label + colon + titles.get(name, plot.title), plot.caption)
    listings = [each for each in tables if each.rows]
    return FolderReading(document, "", plots, captions, listings, [], None)


def export(document: Document, folder: Path) -> int:
    """Write the page and the figures into an empty folder, and return the number of figures."""
    from llm_lattice_tui.report.render.figures import write_figures
    from llm_lattice_tui.report.render.html import page

    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is in use; name a new folder, or an empty one")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PAGE).write_text(page(document), "utf-8")
        return write_figures(document, folder / FIGURES)
    except OSError as error:
        raise LatticeError(f"cannot write {error.filename or folder}: {error.strerror}") from None
