"""Adoption curves and consensus times of groups: tables, and the group paper's own files."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.importers import cells, logs
from llm_lattice_tui.importers.delimited import ROW, tidy
from llm_lattice_tui.importers.sheets import Sheet
from llm_lattice_tui.text import printable

COLUMNS = ("m", "p", "n_up", "n_down", "model", "size", "temperature")
# transition_prob_SIZE_T_MODEL[_k_z].txt and list_times_SIZE_T_M_MODEL[_MF].txt
_CURVE = re.compile(r"transition_prob_(\d{1,9})_(\d+\.?\d*)_([^_]+)(_.*)?\.txt")
_TIMES = re.compile(r"list_times_(\d{1,9})_(\d+\.?\d*)_[-\d.e]+_([^_]+)(_.*)?\.txt")
_TYPES: dict[str, Any] = {
    "model": pl.String,
    "size": pl.Int64,
    "temperature": pl.Float64,
    **dict.fromkeys(("m", "p", "time"), pl.Float64),
    **dict.fromkeys(("n_up", "n_down"), pl.Int64),
}


def paper_shapes(file_name: str) -> list[list[str]]:
    """Return the columns that one of the paper's files may have. Those files have no header."""
    if _CURVE.fullmatch(file_name):
        return [["m", "p"], ["m", "n_up", "n_down", "p"]]
    return [["time"]] if _TIMES.fullmatch(file_name) else []


def read_curve(sheet: Sheet, mapped: Mapping[str, str]) -> pl.DataFrame | None:
    """Return rows with the columns of _TYPES, null where absent, or None for a lattice log."""
    path = sheet.path
    given: dict[str, Any] = {}
    if named := _CURVE.fullmatch(path.name) or _TIMES.fullmatch(path.name):
        model = printable(named[3] + ("" if named[4] in (None, "_k_z", "_MF") else named[4]))
        given = {"size": int(named[1]), "temperature": float(named[2]), "model": model}
        found = {name: name for name in sheet.names if name in _TYPES}
    else:
        names = {name: tidy(mapped.get(name, name)) for name in (*COLUMNS, "k")}
        found = {ours: theirs for ours, theirs in names.items() if theirs in sheet.names}
        if "k" in found or "m" not in found:
            return None
        if missing := [ours for ours in mapped if ours not in found]:
            raise InputError(f"{path}: no column {mapped[missing[0]]} for --column {missing[0]}")
    if not ({"p", "time"} & found.keys() or {"n_up", "n_down"} <= found.keys()):
        raise InputError(f"{path}: an adoption curve needs m and p, or m, n_up and n_down")
    frame = _parse_rows(sheet, found, given)
    unused = [name for name in sheet.names if name and name not in found.values()]
    if unused and frame.select("model", "size", "temperature", "m").is_duplicated().any():
        message = (
            f"{path}: a value of m occurs twice, so this may be several curves. If the column "
            f"{unused[0]} tells them apart, say so, as in --column size={unused[0]}"
        )
        raise InputError(printable(message))
    return frame


def _parse_rows(sheet: Sheet, found: dict[str, str], given: dict[str, Any]) -> pl.DataFrame:
    """Return the `found` columns as values, with the others taken from `given` or left null."""
    frame = sheet.texts(found)
    readers = {"m": _between(-1, 1), "p": _between(0, 1), "time": _between(0, 1e18)}
    for name in found:
        read = readers.get(name) or logs.column_reader(name, frame)[0]
        frame = frame.with_columns(cells.parse_column(sheet, frame, name, read, _TYPES[name]))
    absent = {name: pl.lit(given.get(name), _TYPES[name]) for name in _TYPES if name not in found}
    frame = frame.with_columns(**absent)
    replies = pl.col("n_up") + pl.col("n_down")
    if len(bad := frame.filter(replies == 0)):
        raise sheet.error(bad[ROW][0], "n_up and n_down are both 0")
    if len(bad := frame.filter(pl.col("size") < 2)):
        raise sheet.error(bad[ROW][0], "a group has two agents at least")
    if frame.select(replies.cast(pl.Float64).sum()).item() > logs.MAX_UPDATES:
        raise InputError(
            f"{sheet.path}: the counts add up to more than the limit of {logs.MAX_UPDATES:.0e}"
        )
    # A file's own p comes first, as in the paper, where it also counts the unusable replies.
    p = pl.coalesce("p", pl.col("n_up") / replies)
    return frame.with_columns(p=p, time=pl.col("time") / pl.col("size")).select(list(_TYPES))


def _between(low: float, high: float) -> Callable[[str], float]:
    def read(cell: str) -> float:
        scale = 100 if cell.strip().endswith("%") else 1
        value = cells.number(cell.strip().removesuffix("%")) / scale
        if not low <= value <= high:
            raise ValueError(f"is not between {low:g} and {high:g}")
        return value

    return read
