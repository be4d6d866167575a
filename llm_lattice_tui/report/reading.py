"""A report to page through: one plot or table at a time, at a size and temperature that turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.jobs.browse import Version
from llm_lattice_tui.report.document import Document, document_of
from llm_lattice_tui.report.focus import Focus, GroupFocus
from llm_lattice_tui.report.listings import Listing
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.group.findings import GroupFindings
from llm_lattice_tui.studies.kinds import analyse
from llm_lattice_tui.studies.lattice.findings import LatticeFindings

Study = LatticeFindings | GroupFindings
# Overlaid lattices show all their temperatures at once, and so have none.
Place = tuple[int, float | None]

PAGE, FIGURES = "report.html", "figures"


@dataclass(frozen=True)
class Reading:
    book: Document
    system: str
    plots: dict[str, Plot]
    listings: list[Listing]
    # Those at which every study has finished runs, and the one that is shown.
    places: list[Place]
    place: Place | None


@lru_cache(32)
def _analysed(version: Version) -> Study:
    return analyse(Folder(version.path))


def _places(study: Study, *, overlaid: bool) -> set[Place]:
    if isinstance(study, LatticeFindings):
        return {(each.size, None if overlaid else each.temperature) for each in study.points}
    return {(each.size, each.temperature) for each in study.groups.forces if each.size}


def _default(study: Study, size: int | None) -> tuple[int | None, float | None]:
    if isinstance(study, LatticeFindings):
        focus = Focus.on(study, "", size)
        return focus.size, focus.temperature
    group = GroupFocus.on(study.groups, "", "", None, size)
    return group.size, group.temperature


def _nearest(places: list[Place], study: Study, size: int | None, at: float | None) -> Place:
    wanted = size or _default(study, None)[0] or 0
    size = min((each for each, _ in places), key=lambda each: abs(each - wanted))
    goal = (_default(study, size)[1] or 0) if at is None else at
    return min((p for p in places if p[0] == size), key=lambda p: abs((p[1] or 0) - goal))


def read(versions: Sequence[Version], size: int | None, temperature: float | None) -> Reading:
    """At the nearest place that has runs; by default where `report` shows its details."""
    studies = [*map(_analysed, versions)]
    if len({each.folder.preset.kind for each in studies}) > 1:
        raise InputError("A lattice and a group have no plot in common, so cannot be overlaid.")
    overlaid = len(studies) > 1
    begun = [(each, held) for each in studies if (held := _places(each, overlaid=overlaid))]
    places = sorted(set.intersection(*(held for _, held in begun))) if begun else []
    place = _nearest(places, begun[0][0], size, temperature) if places else None
    book = document_of(studies, *(place or (None, None)))
    first = book.chapters[0]
    plots = book.plots() if overlaid else first.plots()
    listings = book.listings if overlaid else first.brief or first.listings
    listings = [each for each in listings if each.rows]
    return Reading(book, studies[0].folder.preset.kind, plots, listings, places, place)


def export(book: Document, folder: Path) -> int:
    """The page and the figures, into a folder that holds nothing. Gives the number of figures."""
    from llm_lattice_tui.report.render.figures import write_figures
    from llm_lattice_tui.report.render.html import page

    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is in use; name a new folder, or an empty one")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PAGE).write_text(page(book), "utf-8")
        return write_figures(book, folder / FIGURES)
    except OSError as error:
        raise LatticeError(f"cannot write {error.filename or folder}: {error.strerror}") from None
