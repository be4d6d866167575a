"""A report as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib.resources import files

from llm_lattice_tui.files.presets import to_toml
from llm_lattice_tui.report import listings
from llm_lattice_tui.report.figures import render
from llm_lattice_tui.report.focus import Focus
from llm_lattice_tui.report.listings import Listing
from llm_lattice_tui.report.methods import methods, provenance
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.report.plots import comparisons_of, plots_of
from llm_lattice_tui.text import printable


def _tag(name: str, text: str, style: str = "") -> str:
    """The one way in which text enters the page."""
    text = "\n".join(map(printable, text.split("\n")))
    return f"<{name}{f' class={style}' if style else ''}>{escape(text)}</{name}>"


def _row(cells: Iterable[str], kind: str = "td") -> str:
    return f"<tr>{''.join(_tag(kind, cell) for cell in cells)}</tr>"


def _table(listing: Listing) -> str:
    rows = [_row(listing.headings, "th"), *map(_row, listing.rows)]
    return f"<div class=wide><table class=numbers>{''.join(rows)}</table></div>"


def _facts(facts: Iterable[tuple[str, str]], style: str) -> str:
    return f"<dl class={style}>{''.join(_tag('dt', k) + _tag('dd', v) for k, v in facts)}</dl>"


def _folded(title: str, content: str) -> str:
    return f"<details>{_tag('summary', title)}{content}</details>"


def _figures(plots: Mapping[str, Plot]) -> str:
    images = (
        f'<img alt="{escape(plot.title)}" '
        f'src="data:image/svg+xml;base64,{b64encode(render(plot, "svg")[0]).decode()}">'
        for plot in plots.values()
    )
    return f"<div class=figures>{''.join(images)}</div>"


def _study(focus: Focus) -> Iterator[str]:
    findings = focus.findings
    headline, *rest = findings.conclusion.sentences
    yield _tag("h1", focus.label)
    yield _tag("p", listings.origin(findings), "origin")
    yield f"<div class=conclusion>{_tag('strong', headline)}{_tag('p', ' '.join(rest))}</div>"
    if findings.caveats:
        yield _tag("h2", "Warnings")
        yield _facts(((each.code, each.message) for each in findings.caveats), "warnings")
    yield _tag("h2", "Figures")
    yield _figures(plots_of(focus))
    yield _tag("h2", "Numbers")
    yield _table(listings.peaks(findings))
    couplings = listings.couplings(findings.couplings, findings.fingerprints, findings.pool)
    for listing in (listings.points(findings), couplings):
        yield _folded(listing.title, _table(listing))
    yield _tag("h2", "Methods")
    yield _tag("p", methods(findings), "methods")
    yield _tag("h2", "Provenance")
    yield _facts(provenance(findings).items(), "provenance")
    yield _folded("Preset", _tag("pre", to_toml(findings.folder.preset)))


def page(studies: Sequence[Focus]) -> str:
    body = []
    if len(studies) > 1:
        comparison = listings.comparison(studies)
        body += [
            _tag("h1", comparison.title),
            _table(comparison),
            _figures(comparisons_of(studies)),
        ]
    for focus in studies:
        body += _study(focus)
    return "\n".join(
        [
            "<!doctype html><html lang=en><head><meta charset=utf-8>",
            '<meta name=viewport content="width=device-width, initial-scale=1">',
            _tag("title", ", ".join(focus.label for focus in studies) + " · llm-lattice"),
            f"<style>{(files(__package__) / 'page.css').read_text('utf-8')}</style></head><body>",
            *body,
            "</body></html>\n",
        ]
    )
