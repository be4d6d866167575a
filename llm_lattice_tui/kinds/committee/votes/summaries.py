"""Columns of a vote log that a formula made from the others, as the maximum of each row."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from llm_lattice_tui.kinds.committee.votes.columns import NAMES_GOLD, NAMES_VOTE
from llm_lattice_tui.kinds.committee.votes.forms import FALSE, TRUE
from llm_lattice_tui.tables.delimited import tidy

# Each formula, with the words that name it in a heading.
_FORMULAS: dict[str, tuple[Callable[..., np.ndarray], str]] = {
    "maximum": (np.nanmax, "max|maximum|highest|any"),
    "minimum": (np.nanmin, "min|minimum|lowest|all"),
    "mean": (np.nanmean, "mean|avg|average"),
    "median": (np.nanmedian, "median"),
    "sum": (np.nansum, "sum|total"),
}
# A formula may fit by chance, unless the others disagree on so many rows.
DISPUTES = 15
# Nearly every agent departs from every formula within so many rows, which spares trying the rest.
FIRST_ROWS = 100
# How far a number may lie from itself when it is written with one decimal.
ONE_DECIMAL = 0.051


def summaries(frame: pl.DataFrame, headings: Mapping[str, str]) -> tuple[set[str], dict[str, str]]:
    """Return the columns whose name and cells both show a formula, and the cause for any other."""
    flags = dict.fromkeys(TRUE, "1") | dict.fromkeys(FALSE, "0")
    numbers = frame.select(pl.col([*headings]).replace(flags).cast(pl.Float64, strict=False))
    names = {
        at: tidy(heading)
        for at, heading in headings.items()
        if numbers[at].count() and not NAMES_GOLD.search(tidy(heading))
    }
    voters = [at for at in names if not NAMES_VOTE.search(names[at])]
    plain = [at for at in voters if not any(_says(names[at], what) for what in _FORMULAS)]
    certain, likely = set[str](), dict[str, str]()
    # A mean leaves out the other summaries, but not a model that is called `qwen-max`.
    for pool in [plain] if plain == voters else [plain, voters]:
        for at in voters:
            if len(others := [other for other in pool if other != at]) < 2:
                continue
            table = numbers.select(at, *others)
            for what in _fitting(table.head(FIRST_ROWS), [*_FORMULAS]):
                disputes = table.drop_nulls(at).filter(
                    pl.max_horizontal(others) != pl.min_horizontal(others)
                )
                is_named = _says(names[at], what)
                if len(disputes) >= (1 if is_named else DISPUTES) and _fitting(table, [what]):
                    likely.setdefault(at, f"always equals the {what} of the others")
                    if is_named and len(disputes) >= DISPUTES:
                        certain.add(at)
    return certain, likely


def _says(name: str, what: str) -> bool:
    return bool(re.search(rf"(^|[_.])({_FORMULAS[what][1]})($|[_.])", name))


def _fitting(table: pl.DataFrame, formulas: list[str]) -> list[str]:
    """Return the formulas that give the first column from the rest, rounded or not."""
    cells = table.to_numpy()
    known = np.isfinite(cells)
    cells = np.where(known, cells, np.nan)[known[:, 0] & known[:, 1:].any(axis=1)]
    if not len(cells):
        return formulas
    fitting = []
    for what in formulas:
        exact = _FORMULAS[what][0](cells[:, 1:], axis=1)
        # Spreadsheets round a half up, and Python to the even number.
        roundings = (exact, np.floor(exact + 0.5), np.round(exact))
        if any((np.abs(cells[:, 0] - each) <= ONE_DECIMAL).all() for each in roundings):
            fitting.append(what)
    return fitting
