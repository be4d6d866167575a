"""A report as one HTML page that needs no other file."""

import shlex
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from llm_lattice_tui.base.checksums import is_sealed, sealed
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.preset.loading import to_toml
from llm_lattice_tui.report.document import Chapter, Document, Listing
from llm_lattice_tui.report.methods import provenance
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.report.render.figures import render
from llm_lattice_tui.stats.estimate import Caveat

FOLDED_ROWS = 15
# The page of a scan of more studies than this leaves out each study's own figures.
DRAWN_STUDIES = 3
# A page of ours starts so, and its title ends so.
OPENING, SIGNATURE = "<!doctype html><html lang=en><head><meta charset=utf-8>", " · llm-lattice"
HEAD_BYTES = 2**20
ENDING, SEAL = "</body></html>\n", "<!-- {} -->\n"


def is_own_page(path: Path) -> bool:
    """Return whether the file is a page that llm-lattice wrote, and that nobody has edited."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        if not (head.startswith(OPENING.encode()) and f"{SIGNATURE}</title>".encode() in head):
            return False
        text = (head + file.read()).decode(errors="replace")
    return is_sealed(text, SEAL)


def _tag(name: str, text: str, style: str = "") -> str:
    """Return an element with this text, escaped. All text enters the page here."""
    text = "\n".join(map(printable, text.split("\n")))
    return f"<{name}{f' class={style}' if style else ''}>{escape(text)}</{name}>"


def _row(cells: Iterable[str], kind: str = "td") -> str:
    return f"<tr>{''.join(_tag(kind, cell) for cell in cells)}</tr>"


def _table(listing: Listing) -> str:
    rows = [_row(listing.headings, "th"), *map(_row, listing.rows)]
    key = _tag("p", listing.key, "origin") if listing.key else ""
    return f"<div class=wide><table class=numbers>{''.join(rows)}</table></div>{key}"


def _facts(facts: Iterable[tuple[str, str]], style: str) -> str:
    return f"<dl class={style}>{''.join(_tag('dt', k) + _tag('dd', v) for k, v in facts)}</dl>"


def _folded(title: str, content: str, *, shut: bool = True) -> str:
    return f"<details{'' if shut else ' open'}>{_tag('summary', title)}{content}</details>"


def _figures(plots: Mapping[str, Plot]) -> str:
    images = (
        f'<img alt="{escape(printable(plot.title))}" '
        f'src="data:image/svg+xml;base64,{b64encode(render(plot, "svg")[0]).decode()}">'
        for plot in plots.values()
    )
    return f"<div class=figures>{''.join(images)}</div>"


def _warnings(caveats: Sequence[Caveat]) -> Iterator[str]:
    if caveats:
        yield _tag("h2", "Warnings")
        yield _facts(((each.code, each.message) for each in caveats), "warnings")


def _opening(chapter: Chapter) -> Iterator[str]:
    headline, *rest = chapter.answer
    yield _tag("h1", chapter.label)
    yield _tag("p", chapter.origin, "origin")
    yield f"<div class=conclusion>{_tag('strong', headline)}{_tag('p', ' '.join(rest))}</div>"
    if chapter.summary and chapter.summary.rows:
        yield _tag("h2", chapter.summary.title) + _table(chapter.summary)
    if chapter.aside:
        yield _table(chapter.aside)
    if further := chapter.notes + chapter.details:
        yield _tag("p", " ".join(further))
    yield from _warnings(chapter.caveats)


def _numbers(listings: Sequence[Listing]) -> Iterator[str]:
    for listing in (each for each in listings if each.rows):
        yield _folded(listing.title, _table(listing), shut=len(listing.rows) > FOLDED_ROWS)


def _study(chapter: Chapter, *, figures: bool) -> Iterator[str]:
    yield from _opening(chapter)
    if figures:
        yield _tag("h2", "Figures")
        yield _figures(chapter.plots())
    elif chapter.folder:
        name = shlex.quote(chapter.folder.path.name)
        yield _tag(
            "p", f"For this study's figures: llm-lattice report {name} --html FILE", "origin"
        )
    yield _tag("h2", "Numbers")
    yield from _numbers(chapter.listings)
    if folder := chapter.folder:
        yield _tag("h2", "Methods")
        yield _tag("p", chapter.methods(), "methods")
        yield _tag("h2", "Provenance")
        yield _facts(provenance(folder).items(), "provenance")
        yield _folded("Preset", _tag("pre", to_toml(folder.preset)))


def fragment(chapter: Chapter) -> str:
    """Return a chapter's answer, its small table and its warnings, for a notebook to show."""
    headline, *rest = chapter.answer or [""]
    parts = [
        f"<p>{_tag('b', chapter.label)} {_tag('small', chapter.origin)}</p>",
        f"<p>{_tag('strong', headline)} {_tag('span', ' '.join(rest + chapter.notes))}</p>",
        _table(chapter.summary) if chapter.summary and chapter.summary.rows else "",
        _table(chapter.aside) if chapter.aside else "",
        _facts(((each.code, each.message) for each in chapter.caveats), "warnings"),
    ]
    # These classes stop a notebook from typesetting what stands between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def page(document: Document) -> str:
    body = [f"<div class=conclusion>{_tag('strong', each)}</div>" for each in document.headline]
    plots = dict(document.plots())
    if document.opening_plots:
        opening = {name: plots.pop(name) for name in document.opening_plots if name in plots}
        body += [_tag("h1", "The verdicts"), *(_tag("p", each) for each in document.answer)]
        body.append(_figures(opening))
    figures = _figures(plots)
    if scan := document.scan:
        body += [*_opening(scan), _tag("h2", "Figures"), figures, *_numbers(scan.listings)]
    if document.listings or (document.answer and not document.opening_plots):
        body += [
            _tag("h1", "Side by side"),
            *(_tag("p", sentence) for sentence in document.answer if not document.opening_plots),
            *map(_table, document.listings),
            "" if scan else figures,
        ]
    body += _warnings(document.caveats)
    # Drawing is nearly all of a page's time, and a scan's own figures show what differs.
    long_scan = "scans" in document.json and len(document.chapters) > DRAWN_STUDIES
    for chapter in document.chapters:
        body += _study(chapter, figures=not long_scan)
    title = scan.label if scan else ", ".join(each.label for each in document.chapters)
    text = "\n".join(
        [
            OPENING,
            '<meta name=viewport content="width=device-width, initial-scale=1">',
            _tag("title", title + SIGNATURE),
            f"<style>{(files(__package__) / 'page.css').read_text('utf-8')}</style></head><body>",
            *body,
            ENDING,
        ]
    )
    return sealed(text, SEAL)
