"""Adoption curves and consensus times of groups: tables, and the group paper's own files."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from llm_lattice_tui.base.text import listed, printable, shortened
from llm_lattice_tui.crowd import logs
from llm_lattice_tui.crowd.logs import of_curve
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.tables import cells
from llm_lattice_tui.tables.delimited import ROW, tidy
from llm_lattice_tui.tables.sheets import OtherTable, Sheet

COUNTS = ("n", "n_up", "n_down", "n_invalid")
CURVE_COLUMNS = ("m", "p", *COUNTS, "model", "topic", "size", "temperature")
# The names in the group authors' later study.
LATER_NAMES = {"m": "m0", "p": "probability", "n_up": "count_a", "n_down": "count_b"}
# How far a chance that is written with three decimals lies from its share of the replies.
ROUNDING = 0.00051
# A file that states its replies is trusted with two decimals.
STATED_ROUNDING = 0.0051
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("model", "topic"), pl.String),
    "size": pl.Int64,
    "temperature": pl.Float64,
    **dict.fromkeys(("m", "p", "time"), pl.Float64),
    **dict.fromkeys(COUNTS, pl.Int64),
}


@dataclass(frozen=True)
class CurveFile:
    # The columns of _TYPES, null where the file lacks them.
    rows: pl.DataFrame
    # A sentence that names the rows without replies, which were left out.
    empty_rows: str | None


def read_curve(
    sheet: Sheet, mapped: Mapping[str, str], samples: int | None = None
) -> CurveFile | None:
    """Return the curves or times in a table, or None for a lattice log.

    `samples` is the number of replies behind each chance, for a table without counts.
    """
    path = sheet.path
    later = {ours: theirs for ours, theirs in LATER_NAMES.items() if theirs in sheet.names}
    if named := of_curve(path, later="m" in later):
        found = later | {name: name for name in sheet.names if name in _TYPES}
    else:
        names = {name: tidy(mapped.get(name, name)) for name in (*CURVE_COLUMNS, "k")}
        found = later | {ours: theirs for ours, theirs in names.items() if theirs in sheet.names}
        is_lattice = "k" in found or mapped.keys() & logs.PLACES or logs.PLACES[0] in sheet.names
        if is_lattice or "m" not in found:
            return None
        if missing := [ours for ours in mapped if names.get(ours) not in sheet.names]:
            raise InputError(f"{path}: no column {mapped[missing[0]]} for --column {missing[0]}")
    # --column may have given n another meaning.
    if [*found.values()].count(found.get("n", "")) > 1 or _n_adds_nothing(sheet, found):
        found.pop("n", None)
    answers = "p" in found or ("n_up" in found and found.keys() & {"n", "n_down"})
    if not ("time" in found or ("m" in found and answers)):
        error = InputError if named else OtherTable
        hint = ", in a header or on its first line" if named else ""
        raise error(f"{path}: an adoption curve needs m and p, or m, n_up and n_down{hint}")
    if "n" in found and not (named or "size" in found or "n" in mapped):
        _refuse_size_as_n(sheet, found)
    read = _parse_rows(sheet, found, vars(named) if named else {}, samples)
    unused = [name for name in sheet.names if name and name not in found.values()]
    place = read.rows.select("model", "topic", "size", "temperature", "m")
    if unused and "m" not in later and place.is_duplicated().any():
        raise sheet.error(
            None,
            f"a value of m occurs twice, so this may be several curves. If the column {unused[0]} "
            f"tells them apart, say so, as in --column size={unused[0]}",
        )
    return read


def _n_adds_nothing(sheet: Sheet, found: dict[str, str]) -> bool:
    """Return whether a table has n and both counts, and n cannot tell of unusable replies."""
    names = ("n", "n_up", "n_down")
    if not found.keys() >= set(names):
        return False
    frame = sheet.texts({name: found[name] for name in names})
    with suppress(InputError):  # a column of that name may hold anything else
        n, up, down = (
            cells.parse_column(sheet, frame, c, *logs.column_reader(c, frame)) for c in names
        )
        rest = frame.select(rest=n - up - down)["rest"]
        return "n_invalid" in found or (rest < 0).any() or not (rest > 0).any()
    return True


def _refuse_size_as_n(sheet: Sheet, found: dict[str, str]) -> None:
    """Refuse a column n that may hold sizes: each of its values recurs, or it parts curves."""
    frame, name = sheet.texts(found), found["n"]
    place = frame.select(found.keys() & {"model", "topic", "temperature", "m"})
    if frame["n"].is_duplicated().all() or place.is_duplicated().any():
        raise sheet.error(
            None,
            f"the column {name} could count the replies or the agents; say which, with "
            f"--column n={name} or --column size={name}",
        )


def _parse_rows(
    sheet: Sheet, found: dict[str, str], given: dict[str, Any], samples: int | None
) -> CurveFile:
    """Return the `found` columns as values, with the others taken from `given` or left null."""
    frame = sheet.texts(found)
    readers: dict[str, Callable[[str], Any]] = {
        "m": _between(-1, 1),
        "p": _between(0, 1),
        "time": _between(0, 1e18),
        "topic": cells.text,
    }

    def parsed(names: set[str]) -> pl.DataFrame:
        return frame.with_columns(
            cells.parse_column(
                sheet, frame, name, readers.get(name) or logs.column_reader(name, frame)[0], kind
            )
            for name, kind in _TYPES.items()
            if name in names
        )

    absent = {name: pl.lit(given.get(name), _TYPES[name]) for name in _TYPES if name not in found}
    frame = parsed(found.keys() - {"p"}).with_columns(**absent)
    if (frame["n_invalid"] > 0).any() and not found.keys() >= {"n_up", "n_down"}:
        raise sheet.error(None, "beside n_invalid, give the replies of each label: n_up and n_down")
    if found.keys() >= {"n", "n_up", "n_down"}:
        frame = frame.with_columns(n_invalid=pl.col("n") - pl.col("n_up") - pl.col("n_down"))
    elif "n" in found and "n_up" in found:
        if len(bad := frame.filter(pl.col("n_up") > pl.col("n"))):
            raise sheet.error(bad[ROW][0], "n_up is larger than n")
        frame = frame.with_columns(n_down=pl.col("n") - pl.col("n_up"))
    replies = pl.coalesce(pl.col("n_up") + pl.col("n_down"), "n")
    is_empty = replies.eq_missing(0) & (pl.col("n_invalid").fill_null(0) < logs.ALL_UNUSABLE)
    empty, frame = frame.filter(is_empty)[ROW], frame.filter(~is_empty)
    if "p" in found:
        # Without usable replies, p is whatever the program wrote for 0/0.
        frame = frame.with_columns(
            p=pl.when(replies.eq_missing(0)).then(pl.lit("0")).otherwise("p")
        )
    frame = parsed(found.keys() & {"p"})
    if frame.is_empty():
        raise sheet.error(None, f"there are no rows {'with replies' if len(empty) else 'to fit'}")
    if "p" in found and (frame["n_up"].has_nulls() or frame["n_down"].has_nulls()):
        if "n" in found:
            frame = _with_counts(sheet, frame, STATED_ROUNDING, f"the column {found['n']}")
        elif samples:
            frame = _with_counts(sheet, frame.with_columns(n=samples), ROUNDING, "--samples")
    elif "p" in found and frame["n_invalid"].has_nulls():
        frame = _with_unusable_from_p(frame)
    frame = frame.with_columns(pl.col("n_invalid").fill_null(0))
    if len(bad := frame.filter(pl.col("size") < 2)):
        raise sheet.error(bad[ROW][0], "a group has two agents at least")
    if (
        frame.select((replies + pl.col("n_invalid")).cast(pl.Float64).sum()).item()
        > logs.MAX_UPDATES
    ):
        raise InputError(
            f"{sheet.path}: the counts add up to more than the limit of {logs.MAX_UPDATES:.0e}"
        )
    remark = None
    if len(empty):
        lines = f"{sheet.unit}{'s' if len(empty) > 1 else ''} {listed(map(str, empty))}"
        remark = printable(f"{sheet.path.name}, {shortened(lines, 60)}: no replies, so left out.")
    # A file's own p comes first, as in the paper, where it also counts the unusable replies.
    p = pl.coalesce("p", pl.col("n_up") / replies)
    frame = frame.with_columns(p=p, time=pl.col("time") / pl.col("size"))
    return CurveFile(frame.select(list(_TYPES)), remark)


def _with_unusable_from_p(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with the unusable replies, where p shows that there were more replies."""
    p, n_up, usable = pl.col("p"), pl.col("n_up"), pl.col("n_up") + pl.col("n_down")
    shown = pl.when(n_up / usable - p > STATED_ROUNDING, p > 0).then(n_up / p)
    # A p of 0 does not tell, so such a row is taken to have had as many replies as the others.
    asked = pl.when(p == 0).then(shown.median()).otherwise(shown).clip(0, logs.MAX_UPDATES)
    return frame.with_columns(n_invalid=(asked.round().cast(pl.Int64) - usable).clip(0))


def _with_counts(sheet: Sheet, frame: pl.DataFrame, rounding: float, origin: str) -> pl.DataFrame:
    """Return the rows with the counts that give each p out of n replies, which `origin` gave."""
    p, n = pl.col("p"), pl.col("n").cast(pl.Int64)
    n_up = (p * n).round().cast(pl.Int64)
    if len(bad := frame.filter((p - n_up / n).abs() > rounding)):
        cause = f"p = {bad['p'][0]:g} is no share of {bad['n'][0]:,} replies; check {origin}"
        raise sheet.error(bad[ROW][0], cause)
    return frame.with_columns(n=n, n_up=n_up, n_down=n - n_up)


def _between(low: float, high: float) -> Callable[[str], float]:
    def read(cell: str) -> float:
        scale = 100 if cell.strip().endswith("%") else 1
        value = cells.number(cell.strip().removesuffix("%")) / scale
        if not low <= value <= high:
            raise ValueError(f"is not between {low:g} and {high:g}")
        return value

    return read
