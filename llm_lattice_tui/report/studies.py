"""The reports on results folders and on fits, of any kinds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from llm_lattice_tui.agents.prompt_caveats import took_no_temperature
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.report.document import Chapter, Document, Listing
from llm_lattice_tui.report.kind import REPORTS, Focus
from llm_lattice_tui.report.methods import choice_of_auto
from llm_lattice_tui.report.pictures import pictures_of
from llm_lattice_tui.report.plot import PALETTE
from llm_lattice_tui.report.scan.chapter import document_of_parts, document_of_scan
from llm_lattice_tui.study.findings import Findings
from llm_lattice_tui.study.fits import Fits
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.scans import Scan, scan_of

# The studies of a long scan whose own curves are overlaid.
OVERLAID = 5


def document_of(
    studies: Sequence[Findings],
    size: int | None = None,
    temperature: float | None = None,
    score_file: Path | None = None,
    pictured: Sequence[float] = (),
) -> Document:
    """Return a chapter for each study, and the comparisons of those of one kind.

    `pictured` has the temperatures for the pictures of the crowd.
    """
    document, by_kind = Document([]), dict[str, list[Focus]]()
    for study, label in zip(studies, _labels([each.folder for each in studies]), strict=True):
        name = study.folder.preset.kind
        focus = REPORTS[name].focus(study, label, size, temperature)
        by_kind.setdefault(name, []).append(focus)
        pictures = partial(pictures_of, study, focus, pictured)
        document.chapters.append(replace(_chapter(study, focus), pictures=pictures))
    if scan := scan_of(studies):
        document = document.joined(document_of_scan(scan, size, temperature))
    else:
        document = document.joined(document_of_parts(studies))
    for name in REPORTS:
        if own := by_kind.get(name):
            kind = REPORTS[name]
            compared = kind.compare(own, score_file)
            if scan and scan.keys[0].numeric and len(own) > len(PALETTE) and not score_file:
                compared = replace(compared, plots=kind.compare(_some(own, scan), None).plots)
            document = document.joined(compared)
    if _are_models([each.folder for each in studies]):
        document = document.joined(_verdicts(studies))
    return _scored(document, score_file)


def _are_models(folders: Sequence[Folder]) -> bool:
    """Return whether these are studies of one kind with verdicts, of several models."""
    kinds = {each.preset.kind for each in folders}
    if len(folders) < 2 or len(kinds) > 1 or not REPORTS[kinds.pop()].model_plots:
        return False
    # The same rule with other parameters is a scan of those.
    agents = {each.preset.agent.rule or each.manifest.model for each in folders}
    return len(agents) == len(folders) or (len(agents) > 1 and len(folders) <= len(PALETTE))


def _verdicts(studies: Sequence[Findings]) -> Document:
    """Return each model's verdict under its name, and the plots that set them side by side."""
    kind, sentences = REPORTS[studies[0].folder.preset.kind], []
    for study, label in zip(studies, _labels([each.folder for each in studies]), strict=True):
        sentences.append(f"{label}: {kind.verdict_line(study) or 'there is no verdict yet'}.")
    return Document([], answer=sentences, opening_plots=kind.model_plots)


def _some(studies: Sequence[Focus], scan: Scan) -> list[Focus]:
    """Return a few studies, evenly spread along the scan, whose curves can be told apart."""
    order = sorted(range(len(studies)), key=lambda n: scan.settings[n][scan.keys[0].name])
    return [studies[order[round(n * (len(order) - 1) / (OVERLAID - 1))]] for n in range(OVERLAID)]


def document_of_fits(found: Fits, pool: int, score_file: Path | None) -> Document:
    """Return the report on the fits of each kind, and on the files that were left out."""
    document = Document([])
    for kind in REPORTS:
        if fits := [each for each in found.fits if each.kind == kind]:
            document = document.joined(REPORTS[kind].fits(fits, pool, score_file))
    if found.left_out:
        rows = [[each.message] for each in found.left_out]
        listing = Listing("Left out", [""], rows, prose=True, detail=True)
        document = document.joined(Document([], [listing]))
    document = document.joined(Document([], caveats=found.caveats()))
    return _scored(document, score_file)


def _scored(document: Document, score_file: Path | None) -> Document:
    if score_file and "scores" not in document.json:
        raise InputError("--scores is for groups, and none of these is a study of groups")
    return document


def _chapter(study: Findings, focus: Focus) -> Chapter:
    folder, manifest = study.folder, study.folder.manifest
    kind = REPORTS[folder.preset.kind]
    chapter = Chapter(
        focus.label,
        _origin(folder),
        study.caveats,
        study.answer.sentences,
        kind.listings(focus),
        brief=kind.listings(focus, brief=True),
        plots=partial(kind.plots.draw, focus) if kind.places(study) else dict,
        folder=folder,
        summary=kind.summary(study, focus),
        notes=study.notes,
        details=study.details,
        methods=lambda: " ".join(kind.methods(study)),
        reason=choice_of_auto(manifest.mode, manifest.reason),
        aside=kind.aside(focus),
        sheets=partial(kind.sheets, focus),
    )
    # In a mixed crowd, T = 1 does act on the members who take it.
    models = manifest.provenance.get("members", {}).values() or [manifest.provenance]
    return chapter.at_own_temperature() if all(map(took_no_temperature, models)) else chapter


def _origin(folder: Folder) -> str:
    """Return where the answers came from, in one line."""
    manifest = folder.manifest
    mode = f" ({manifest.mode})" if manifest.mode and manifest.mode != "live" else ""
    asks = any(each.agent.model or each.agent.function for each in folder.preset.members())
    calls = [folder.preset.calls_in_words(manifest.calls)] if asks else []
    return " · ".join([manifest.model, manifest.source + mode, *calls])


def _labels(folders: Sequence[Folder]) -> list[str]:
    """Return the plainest names that tell all the studies apart."""
    names = [each.path.name for each in folders]
    choices = (
        *([[each.manifest.model for each in folders]] if _are_models(folders) else []),
        *([names] if all("=" in name for name in names) else []),
        [each.preset.name for each in folders],
        [each.manifest.model for each in folders],
        names,
        [f"{each.path.parent.name}/{each.path.name}" for each in folders],
        [str(each.path) for each in folders],
    )
    return next((labels for labels in choices if len(set(labels)) == len(labels)), choices[-1])
