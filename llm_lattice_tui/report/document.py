"""A report's contents, which the terminal, the figure files and the page each lay out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.analysis.group.consensus import Groups
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.fitting.group.fit import FittedGroups
from llm_lattice_tui.fitting.lattice.fit import Fitted
from llm_lattice_tui.fitting.result import Fit
from llm_lattice_tui.report import listings
from llm_lattice_tui.report.focus import Focus, GroupFocus
from llm_lattice_tui.report.group import listings as group_listings
from llm_lattice_tui.report.group import plots as group_plots
from llm_lattice_tui.report.group import scores
from llm_lattice_tui.report.lattice import plots
from llm_lattice_tui.report.listings import Listing
from llm_lattice_tui.report.methods import group_methods, methods
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.group.findings import GroupFindings
from llm_lattice_tui.studies.lattice.findings import LatticeFindings
from llm_lattice_tui.text import counted

FIGURE_NAMES = {*plots.PLOTS.makers, *group_plots.PLOTS.makers}
CAPTIONS = {"lattice": plots.PLOTS.captions, "group": group_plots.PLOTS.captions}
# More lattice studies than this go on in another table.
MAX_COLUMNS = 4

Plots = Callable[[], dict[str, Plot]]


@dataclass(frozen=True)
class Chapter:
    """One study, or the logs of one model."""

    label: str
    origin: str
    caveats: list[Caveat]
    sentences: list[str]
    # The first is what `run` prints. `brief` has them for one size, where they are long.
    listings: list[Listing]
    brief: list[Listing] = field(default_factory=list)
    plots: Plots = dict
    folder: Folder | None = None
    methods: Callable[[], str] = str
    # Why `auto` chose its mode.
    reason: str = ""


@dataclass(frozen=True)
class Document:
    """The chapters, and what sets them beside each other."""

    chapters: list[Chapter]
    listings: list[Listing] = field(default_factory=list)
    plots: Plots = dict
    caveats: list[Caveat] = field(default_factory=list)
    # Further keys of the JSON output.
    document: dict[str, Any] = field(default_factory=dict)


def _labels(folders: Sequence[Folder]) -> list[str]:
    """The plainest that tell them all apart."""
    names = [each.path.name for each in folders]
    choices = (
        *([names] if all("=" in name for name in names) else []),
        [each.preset.name for each in folders],
        [each.manifest.model for each in folders],
        names,
        [f"{each.path.parent.name}/{each.path.name}" for each in folders],
        [str(each.path) for each in folders],
    )
    return next((labels for labels in choices if len(set(labels)) == len(labels)), choices[-1])


def document_of(
    studies: Sequence[LatticeFindings | GroupFindings],
    size: int | None = None,
    temperature: float | None = None,
    score_file: Path | None = None,
) -> Document:
    chapters, lattices, groups = [], list[Focus](), list[GroupFocus]()
    for study, label in zip(studies, _labels([each.folder for each in studies]), strict=True):
        folder = study.folder
        mode, reason = folder.manifest.mode, folder.manifest.reason
        chapter = Chapter(label, listings.origin(folder), study.caveats, study.sentences, [])
        chapter = replace(chapter, folder=folder, reason=reason and f"auto chose {mode}: {reason}")
        if isinstance(study, LatticeFindings):
            lattices.append(Focus.on(study, label, size, temperature))
            chapters.append(_lattice_chapter(chapter, lattices[-1]))
        else:
            focus = GroupFocus.on(
                study.groups, label, folder.manifest.model, folder, size, temperature
            )
            groups.append(focus)
            drawn = partial(group_plots.PLOTS.draw, focus) if focus.force else chapter.plots
            text = partial(group_methods, folder)
            chapters.append(
                replace(chapter, listings=_group_listings(study.groups), plots=drawn, methods=text)
            )
    return _compared(chapters, lattices, groups, score_file)


def _group_listings(groups: Groups) -> list[Listing]:
    return [group_listings.consensus(groups), group_listings.forces(groups)]


def _lattice_chapter(chapter: Chapter, focus: Focus) -> Chapter:
    found = focus.findings

    def tables(size: int | None) -> list[Listing]:
        couplings = [each for each in found.couplings if size in (None, each.size)]
        fits = listings.couplings(couplings, found.fingerprints, found.pool)
        return [
            listings.points(found, size),
            fits,
            listings.entropy(found, size),
            listings.peaks(found),
        ]

    drawn = partial(plots.PLOTS.draw, focus) if found.points else chapter.plots
    text = partial(methods, found)
    return replace(
        chapter, listings=tables(None), brief=tables(focus.size), plots=drawn, methods=text
    )


def document_of_fits(fits: Sequence[Fit], pool: int, score_file: Path | None) -> Document:
    chapters, groups = [], []
    for each in fits:
        if isinstance(each, FittedGroups):
            groups.append(GroupFocus.on(each.groups, each.name, each.model or each.name, None))
            several = len({force.size for force in each.groups.forces}) > 1
            sentences = each.groups.sentences() if several else []
            tables = _group_listings(each.groups)[::-1]
            chapters.append(Chapter(each.name, "adoption curves", each.caveats, sentences, tables))
        elif isinstance(each, Fitted):
            flip = "no flip to undo" if each.flip == "none" else f"flip undone as {each.flip}"
            updates = [counted(sum(c.updates for c in each.couplings), "update")] * (pool == 1)
            about = " · ".join([counted(len(each.paths), "file"), *updates, flip])
            tables = [listings.couplings(each.couplings, {}, pool)]
            chapters.append(Chapter(each.name, about, each.caveats, [], tables))
    return _compared(chapters, [], groups, score_file)


def _compared(
    chapters: list[Chapter],
    lattices: list[Focus],
    groups: list[GroupFocus],
    score_file: Path | None,
) -> Document:
    tables, makers = list[Listing](), list[Plots]()
    if len(lattices) > 1:
        firsts = range(0, len(lattices), MAX_COLUMNS)
        tables += [listings.comparison(lattices[first : first + MAX_COLUMNS]) for first in firsts]
        makers.append(partial(plots.COMPARISONS.draw, lattices))
    if len(groups) > 1:
        groups = GroupFocus.aligned(groups)
        tables.append(group_listings.comparison(groups))
        makers.append(partial(group_plots.COMPARISONS.draw, groups))
    book = Document(chapters, tables, lambda: {k: v for make in makers for k, v in make().items()})
    if not score_file:
        return book
    if not groups:
        raise InputError("--scores is for groups, and none of these is a study of groups")
    scored = scores.against(groups, score_file)
    makers.append(lambda: scored.plots)
    document = {"scores": scored.rows}
    return replace(
        book, listings=[*tables, scored.listing], caveats=scored.caveats, document=document
    )
