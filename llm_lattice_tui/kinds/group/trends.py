"""`--scores`: the majority force of models against their scores on benchmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import printable, slug
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.group.analysis import GroupFocus
from llm_lattice_tui.kinds.group.scores import model_key, read_scores
from llm_lattice_tui.report.document import NONE, Document, Listing
from llm_lattice_tui.report.plot import Axis, Curve, Plot, drawable, floats, split
from llm_lattice_tui.stats.estimate import Caveat

# As the paper takes it.
DUNBAR = {"Dunbar's number": 200.0}
FORCE_CAPTION = "Each model's majority force β against its score, with a straight line fitted."
SIZE_CAPTION = "The size at which β falls to 1 against the score, with an exponential fitted."


@dataclass(frozen=True)
class Trend:
    """A fitted line. If `exponential`, it is a line through ln y."""

    models: int
    exponential: bool
    r: float | None = None
    p: float | None = None
    slope: float | None = None
    slope_err: float | None = None
    intercept: float | None = None

    def at(self, x: Floats) -> Floats:
        line = (self.slope or 0) * x + (self.intercept or 0)
        return np.exp(line) if self.exponential else line


def fit_trend(pairs: Sequence[tuple[float, float]], *, exponential: bool = False) -> Trend:
    x, y = np.array(pairs).reshape(-1, 2).T
    if len(x) < 3 or not (np.ptp(x) and np.ptp(y)):
        return Trend(len(x), exponential)
    from scipy.stats import linregress

    fit = linregress(x, np.log(y) if exponential else y)
    found = (fit.rvalue, fit.pvalue, fit.slope, fit.stderr, fit.intercept)
    return Trend(len(x), exponential, *map(float, found))


def against_scores(studies: Sequence[GroupFocus], path: Path) -> Document:
    """Return the trends of β and of the critical size along each column of a table of scores."""
    table = read_scores(path)
    columns = table.columns
    keys = [model_key(each.model) for each in studies]
    if len(set(keys)) < len(keys):
        raise InputError("--scores needs one study for each model, but some are of the same")
    if len({(each.size, each.temperature) for each in studies if each.force}) > 1:
        raise InputError("--scores needs β at one size and temperature; choose with --size and -T")
    listed = {key for scores in columns.values() for key in scores}
    absent = [each.model for each, key in zip(studies, keys, strict=True) if key not in listed]
    if len(absent) == len(studies):
        raise InputError(printable(f"{path}: none of these models is in it: {', '.join(absent)}"))
    rows, plots = [], {}
    for column, scores in columns.items():
        known = [
            (scores[key], each) for key, each in zip(keys, studies, strict=True) if key in scores
        ]
        betas = [(x, s.force.beta.value) for x, s in known if s.force and s.force.beta]
        sizes = [(x, s.groups.by_force(s.temperature)) for x, s in known]
        crossed = [(x, size.value) for x, size in sizes if size.value]
        bounds = [(x, float(size.lower)) for x, size in sizes if size.lower and not size.value]
        trends = {"beta": fit_trend(betas), "critical_size": fit_trend(crossed, exponential=True)}
        rows += [{"column": column, "of": name, **vars(trend)} for name, trend in trends.items()]
        dots, *line = _curves(betas, trends["beta"])
        _, errors = split([s.force.beta for _, s in known if s.force and s.force.beta])
        x, label = Axis(column), f"β at N = {studies[0].size}"
        y = Axis(label, marks={"β = 1": 1}, name="majority force")
        plots[f"force-{slug(column)}"] = Plot(
            [replace(dots, y_err=errors), *line], x, y, "Majority force", FORCE_CAPTION
        )
        curves = _curves(crossed, trends["critical_size"])
        curves.append(Curve("lower bounds, not fitted", *_columns(bounds), style="bounds"))
        y = Axis("N", log=True, marks=DUNBAR, name="critical size")
        plots[f"size-{slug(column)}"] = Plot(curves, x, y, "Critical size", SIZE_CAPTION)
    caveats = [Caveat("no-score", f"{path.name} lacks {', '.join(absent)}.")] if absent else []
    if table.left_out:
        names = ", ".join(f"{name} ({cause})" for name, cause in table.left_out.items())
        caveats.append(Caveat("ignored-column", printable(f"Left out of the scores: {names}.")))
    left_out = {
        "β": [s.model for s in studies if not (s.force and s.force.beta)],
        "the critical size": [
            f"{s.model} ({size})"
            for s in studies
            if not (size := s.groups.by_force(s.temperature)).value
        ],
    }
    for name, models in left_out.items():
        if models:
            caveats.append(
                Caveat("not-fitted", f"The trends of {name} leave out {', '.join(models)}.")
            )
    if any(row["r"] is None for row in rows):
        message = "A correlation needs three models with differing values; a bound does not count."
        caveats.append(Caveat("few-models", message))
    return Document([], [_listing(rows)], lambda: drawable(plots), caveats, {"scores": rows})


def _columns(pairs: Sequence[tuple[float, float]]) -> tuple[Any, Any]:
    return floats([x for x, _ in pairs]), floats([y for _, y in pairs])


def _curves(pairs: Sequence[tuple[float, float]], trend: Trend) -> list[Curve]:
    x, y = _columns(pairs)
    curves = [Curve("models", x, y, style="points")]
    if trend.r is not None:
        line = np.linspace(x.min(), x.max(), 20)
        curves.append(
            Curve(f"r = {trend.r:.2f}, p = {trend.p:.2g}", line, trend.at(line), style="fit")
        )
    return curves


def _listing(rows: list[dict[str, Any]]) -> Listing:
    def cells(row: dict[str, Any]) -> list[str]:
        about = [row["column"], "β" if row["of"] == "beta" else "critical size", str(row["models"])]
        if row["r"] is None:
            return [*about, NONE, NONE, NONE]
        line = f"{row['slope']:.3g}·x {row['intercept']:+.3g}"
        return [
            *about,
            f"{row['r']:.2f}",
            f"{row['p']:.2g}",
            f"exp({line})" if row["exponential"] else line,
        ]

    return Listing("Against the scores", ["x", "y", "models", "r", "p", "fit"], [*map(cells, rows)])
