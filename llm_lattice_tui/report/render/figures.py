"""Plots as figures for a paper, each with its data."""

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
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from llm_lattice_tui.report.document import Document
from llm_lattice_tui.report.kinds import KINDS
from llm_lattice_tui.report.plot import PALETTE, Curve, Plot
from llm_lattice_tui.text import printable, shortened, slug

FIGURE_NAMES = {name for kind in KINDS.values() for name in kind.plots.makers}
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "llm-lattice",
}
INCHES = (4.6, 3.3)
# Shapes tell the curves apart in print without colour.
MARKERS = "os^Dv<>"
MAX_MARKED = 40
# A longer name would squeeze the axes to nothing. The figure's CSV has it whole.
LONGEST_TEXT = 90
SYMBOLS = {
    "J̃": r"$\tilde{J}$",
    "h̃": r"$\tilde{h}$",
    "χ|m|": r"$\chi_{|m|}$",
    "χ_max": r"$\chi_\mathrm{max}$",
    "m̃": r"$\tilde{m}$",
    "T_c": r"$T_c$",
}


def _typeset(text: str) -> str:
    """Return the text with our symbols as mathematics, unless a backslash comes before them."""
    text = shortened(printable(text), LONGEST_TEXT).replace("$", r"\$")
    symbol = rf"(?<![\\\w])(?:{'|'.join(map(re.escape, SYMBOLS))})(?!\w)"
    return re.sub(symbol, lambda found: SYMBOLS[found[0]], text)


def _curve(axes: Axes, curve: Curve) -> Any:
    index = curve.colour or 0
    colour, marker = PALETTE[index % len(PALETTE)], MARKERS[index % len(MARKERS)]
    if curve.style == "bars":
        axes.fill_between(curve.x, curve.y, step="mid", color=colour, alpha=0.3, linewidth=0)
        return axes.step(curve.x, curve.y, where="mid", color=colour)[0]
    if curve.style == "bounds":
        return axes.plot(curve.x, curve.y, "^", color=colour, fillstyle="none", markersize=6)[0]
    if curve.style in ("points", "path"):
        for text, end in zip(curve.ends, (0, -1), strict=False):
            place, offset = (curve.x[end], curve.y[end]), (5, 5 if end == 0 else -10)
            axes.annotate(text, place, offset, textcoords="offset points", color=colour, size=7)
        shape = marker + ("-" if curve.style == "path" else "")
        return axes.errorbar(
            curve.x, curve.y, curve.y_err, curve.x_err, shape, color=colour, elinewidth=0.8
        )
    if curve.y_err is not None:
        low, high = curve.y - curve.y_err, curve.y + curve.y_err
        axes.fill_between(curve.x, low, high, color=colour, alpha=0.22, linewidth=0)
    marked = curve.style != "fit" and len(curve.x) <= MAX_MARKED
    line = "--" if curve.style == "fit" or curve.dashed else "-"
    return axes.plot(curve.x, curve.y, marker + line if marked else line, color=colour)[0]


def _figure(plot: Plot) -> Figure:
    figure = Figure(INCHES, layout="constrained")
    axes = figure.subplots()
    entries = [(_curve(axes, curve), curve.label) for curve in plot.curves]
    entries = [entry for entry in entries if entry[1]]
    for name, axis, line in (("x", plot.x, axes.axvline), ("y", plot.y, axes.axhline)):
        for label, position in axis.marks.items():
            entries.append((line(position, color="0.4", linestyle=":", linewidth=0.9), label))
        for value in axis.reach:
            axes.update_datalim([(value, value)], updatex=name == "x", updatey=name == "y")
        axes.autoscale_view()
        if axis.log:
            axes.set(**{f"{name}scale": "log"})
            ruler = getattr(axes, f"{name}axis")
            decades = np.ptp(np.log10(ruler.get_view_interval()))
            steps = (1,) if decades > 2.5 else (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 4, 6, 8)
            wide = ticker.LogLocator(subs=steps)
            ruler.set_major_locator(wide if decades > 0.35 else ticker.MaxNLocator(5))
            ruler.set_major_formatter("{x:g}")
            ruler.set_minor_formatter(ticker.NullFormatter())
        axes.set(**{f"{name}label": _typeset(axis.label), f"{name}lim": axis.limits})
    axes.set_title(_typeset(plot.title), loc="left")
    # Below the axes, where it can hide no data, and in reading order: matplotlib fills columns.
    across = max(1, min(5, 70 // (8 + max(len(label) for _, label in entries))))
    across = 2 if across > 2 and any(curve.style == "fit" for curve in plot.curves) else across
    handles, labels = zip(
        *(e for column in range(across) for e in entries[column::across]), strict=True
    )
    figure.legend(handles, [*map(_typeset, labels)], loc="outside lower center", ncols=across)
    return figure


def render(plot: Plot, *formats: str) -> list[bytes]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script the font lacks
        figure, files = _figure(plot), []
        for kind in formats:
            figure.savefig(buffer := io.BytesIO(), format=kind, dpi=300)
            files.append(buffer.getvalue())
    return files


def _as_text(text: str) -> str:
    """Return the text in a form that a spreadsheet will not run as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )


def _data(plot: Plot) -> Iterable[Sequence[object]]:
    yield "curve", "x", "x_err", "y", "y_err", "x_axis", "y_axis"
    for curve in plot.curves:
        blank = np.full(len(curve.x), np.nan)
        columns = [blank if c is None else c for c in (curve.x, curve.x_err, curve.y, curve.y_err)]
        for row in np.stack(columns, axis=1).tolist():
            cells = [cell if np.isfinite(cell) else None for cell in row]
            yield curve.label, *cells, plot.x.label, plot.y.label


def write_figures(document: Document, folder: Path) -> int:
    """Write the figures, in a folder for each study if there are several, and count them."""
    sets = {folder: document.plots()}
    for number, chapter in enumerate(document.chapters, start=1):
        name = slug(chapter.label)
        if len(document.chapters) == 1:
            sets[folder] |= chapter.plots()
        else:
            # Not that of a file here, nor another study's on a disk that ignores letter case.
            taken = {each.name.casefold() for each in sets if each != folder}
            while name.casefold() in taken or name.casefold().endswith((".csv", ".png", ".pdf")):
                name += f"-{number}"
            sets[folder / name] = chapter.plots()
    for home, plots in sets.items():
        home.mkdir(parents=True, exist_ok=True)
        if (folder / "warnings.csv").exists():
            # An earlier report's figure must not pass for one of this.
            for name, kind in product(FIGURE_NAMES - plots.keys(), ("png", "pdf", "csv")):
                (home / f"{name}.{kind}").unlink(missing_ok=True)
        for name, plot in plots.items():
            for kind, data in zip(("png", "pdf"), render(plot, "png", "pdf"), strict=True):
                (home / f"{name}.{kind}").write_bytes(data)
            _write_csv(home / f"{name}.csv", _data(plot))
    rows = [(c.label, each.code, each.message) for c in document.chapters for each in c.caveats]
    rows += [("", each.code, each.message) for each in document.caveats]
    _write_csv(folder / "warnings.csv", [("study", "code", "message"), *rows])
    return sum(map(len, sets.values()))
