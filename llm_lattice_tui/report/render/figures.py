"""Plots as figures for a paper, each with its data."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from llm_lattice_tui.base.text import printable, slug
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.report.document import Document, Sheets
from llm_lattice_tui.report.kind import REPORTS
from llm_lattice_tui.report.pictures import CROWD
from llm_lattice_tui.report.plot import Plot
from llm_lattice_tui.report.render.drawing import STYLE, figure_of
from llm_lattice_tui.report.render.ledger import Ledger
from llm_lattice_tui.report.scan.plots import PLOTS as SCAN_PLOTS

SUFFIXES = (".png", ".pdf", ".csv")
CAPTIONS, CAPTION_COLUMNS = "captions.csv", ["figure", "title", "caption"]
WARNINGS, WARNING_COLUMNS = "warnings.csv", ["study", "code", "message"]
SHEET_NAMES = {"decisions"}
FIGURE_NAMES = {name for kind in REPORTS.values() for name in kind.plots.makers}
FIGURE_NAMES |= {name for kind in REPORTS.values() for name in kind.fit_plots.makers}
FIGURE_NAMES |= {CROWD, *SCAN_PLOTS.makers}


class _Displayed(Figure):
    """A figure that a notebook shows, although pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=150)
        return buffer.getvalue()

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        # Ticks and fonts are made while saving, and so need the style then.
        with matplotlib.rc_context(STYLE):
            super().savefig(*args, **kwargs)


def styled_figure(plot: Plot) -> Figure:
    """Return a figure for the user to change and save, which looks as the exported one does."""
    with matplotlib.rc_context(STYLE):
        return figure_of(plot, _Displayed)


def render(plot: Plot, *formats: str) -> list[bytes]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script the font lacks
        figure, files = figure_of(plot), []
        for kind in formats:
            figure.savefig(buffer := io.BytesIO(), format=kind, dpi=300)
            files.append(buffer.getvalue())
            # The layout takes half of the time, and serves every format.
            figure.set_layout_engine("none")
    return files


def _as_text(text: str) -> str:
    """Return the text in a form that a spreadsheet will not run as a formula."""
    text = printable(text)
    if re.fullmatch(r"-\d+(\.\d+)?", text):
        return text  # a negative number, as a free answer may be
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(
        [_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode()


def _number(tick: str) -> float | str:
    """Return a tick as a number if it is one, since a text with a minus sign would be quoted."""
    return float(tick) if re.fullmatch(r"-\d+(\.\d+)?(e[-+]\d+)?", tick) else tick


def _data(plot: Plot) -> Iterable[Sequence[object]]:
    if pictures := plot.pictures:
        shown = {name: state for name, state in pictures.states.items() if state is not None}
        yield "picture", "row", *range(max(map(len, shown.values()), default=0))
        for name, state in shown.items():
            for number, labels in enumerate(state.tolist()):
                yield name.replace("\n", ", "), number, *labels
        return
    if heat := plot.heat:
        yield plot.x.label, plot.y.label, heat.label, f"{heat.label}_err"
        for (row, column), value in np.ndenumerate(heat.values):
            numbers = [
                float(n) if np.isfinite(n) else None for n in (value, heat.errors[row, column])
            ]
            yield _number(plot.x.ticks[column]), _number(plot.y.ticks[row]), *numbers
        return
    yield "curve", "x", "x_err", "y", "y_err", "x_axis", "y_axis"
    for curve in plot.curves:
        blank = np.full(len(curve.x), np.nan)
        columns = [blank if c is None else c for c in (curve.x, curve.x_err, curve.y, curve.y_err)]
        for row in np.stack(columns, axis=1).tolist():
            cells = [cell if np.isfinite(cell) else None for cell in row]
            if plot.x.ticks and cells[0] is not None:
                # Curves stand a little beside their category, which is what counts.
                cells[0] = plot.x.ticks.get(round(cells[0]), round(cells[0]))
            yield curve.label, *cells, plot.x.label, plot.y.label


def write_figures(document: Document, folder: Path) -> int:
    """Write the figures, in a folder for each study if there are several, and count them."""
    sets, sheets = {folder: document.plots()}, dict[Path, Sheets]()
    for number, chapter in enumerate(document.chapters, start=1):
        name = slug(chapter.label)
        if len(document.chapters) == 1:
            sets[folder] |= chapter.plots() | chapter.pictures()
            sheets[folder] = chapter.sheets()
        else:
            # Not that of a file here, nor another study's on a disk that ignores letter case.
            taken = {each.name.casefold() for each in sets if each != folder}
            while name.casefold() in taken or name.casefold().endswith((".csv", ".png", ".pdf")):
                name += f"-{number}"
            sets[folder / name] = chapter.plots() | chapter.pictures()
            sheets[folder / name] = chapter.sheets()
    ledgers = {home: Ledger(home) for home in sets}
    for home, plots in sets.items():
        names = [name + suffix for name, suffix in product(plots, SUFFIXES)]
        names += [CAPTIONS] if plots else []
        names += [f"{name}.csv" for name in sheets.get(home, ())]
        names += [WARNINGS] if home == folder else []
        for name in filter(ledgers[home].is_foreign, names):
            raise InputError(
                printable(f"{home / name} would be replaced, but is not as an export left it; ")
                + "move it away, or give --figures another folder"
            )
    for home, plots in sets.items():
        _write_set(home, plots, ledgers[home])
        _write_sheets(home, sheets.get(home, {}), ledgers[home])
    rows = [(c.label, each.code, each.message) for c in document.chapters for each in c.caveats]
    rows += [("", each.code, each.message) for each in document.caveats]
    ledgers[folder].write(WARNINGS, _csv([WARNING_COLUMNS, *rows]))
    return sum(map(len, sets.values()))


def _write_sheets(home: Path, sheets: Sheets, ledger: Ledger) -> None:
    # An earlier report's decisions must not pass for those of this one.
    for name in SHEET_NAMES - sheets.keys():
        if ledger.holds(f"{name}.csv"):
            (home / f"{name}.csv").unlink()
    for name, rows in sheets.items():
        # The mark tells a spreadsheet that the user's texts are in UTF-8.
        ledger.write(f"{name}.csv", codecs.BOM_UTF8 + _csv(rows))


def _write_set(home: Path, plots: dict[str, Plot], ledger: Ledger) -> None:
    home.mkdir(parents=True, exist_ok=True)
    # An earlier report's figure must not pass for one of this.
    for name, suffix in product(FIGURE_NAMES - plots.keys(), SUFFIXES):
        if ledger.holds(name + suffix):
            (home / (name + suffix)).unlink()
    for name, plot in plots.items():
        files = [*render(plot, "png", "pdf"), _csv(_data(plot))]
        for suffix, data in zip(SUFFIXES, files, strict=True):
            ledger.write(name + suffix, data)
    captions = [(name, plot.title, plot.caption) for name, plot in plots.items()]
    if captions or ledger.holds(CAPTIONS):
        ledger.write(CAPTIONS, _csv([CAPTION_COLUMNS, *captions]))
